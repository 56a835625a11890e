"""Put the times of a manual count, as people type them, on a survey's clock.

Where a spelling has two readings, the one that meets the survey is taken. If both do, we ask.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil import parser, tz

from realtime.errors import UserError
from realtime.survey.clock import HOUR_S

NO_DATE = datetime(1900, 1, 1)
EXCEL_EPOCH = datetime(1899, 12, 30)
EXCEL_DAYS = range(25_000, 75_000)  # a cell that lost its date format: the years 1968 to 2105
NUMERIC_DATE = re.compile(r"(?<![\d:.])(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d{2})(?![\d:])\.?")
LONGEST_INTERVAL_S = HOUR_S  # without an end; an interval that starts this early may still overlap
SHORT_CLIP_S = 900


class Typed(NamedTuple):
    row: int
    text: str


def _unreadable(typed: Typed, example: str) -> UserError:
    return UserError(f"row {typed.row}: '{typed.text[:40]}' is not a time; write it as {example}")


def offsets(times: Sequence[Typed], length_s: float, *, per_vehicle: bool) -> list[float]:
    """Seconds, m:ss or h:mm:ss from the first frame. Intervals may also be h:mm."""
    parts = []
    for typed in times:
        text = typed.text.replace(",", ".").removesuffix("s").strip()
        if not re.fullmatch(r"\d{1,9}(:[0-5]?\d){0,2}(\.\d+)?", text):
            raise _unreadable(
                typed,
                "seconds or h:mm:ss from the first frame; "
                "for dates and times of day, count the recording with --start",
            )
        parts.append([float(part) for part in text.split(":")])
    pairs = [part for part in parts if len(part) == 2]
    if pairs and not per_vehicle:
        fits = max(hours * HOUR_S + minutes * 60 for hours, minutes in pairs) <= length_s + 900
        if fits or (length_s > SHORT_CLIP_S and any(minutes for _, minutes in pairs)):
            for pair in pairs:
                pair.append(0)
    return [sum(value * 60**power for power, value in enumerate(reversed(p))) for p in parts]


def clock_times(times: Sequence[Typed], zone: ZoneInfo, extent: tuple[float, float]) -> list[float]:
    readings, fault = [], None
    numeric = any(NUMERIC_DATE.search(typed.text) for typed in times)
    for day_first in (True, False) if numeric else (True,):
        parse = cache(_parser(zone, day_first))
        try:
            moments = [_read(typed, parse) for typed in times]
        except UserError as error:
            fault = fault or error
            continue
        readings += _with_dates(moments, zone, extent)
    if not readings and fault:
        raise fault
    meeting = [reading for reading in readings if _meets(reading, extent)] or readings[:1]
    for other in meeting[1:]:
        for typed, one, another in zip(times, meeting[0], other, strict=True):
            if one != another:
                raise UserError(
                    f"row {typed.row}: '{typed.text}' could be on {one:%d %B} or {another:%d %B}; "
                    f"give dates as {one:%Y-%m-%d}, in a 'date' column or with the time"
                )
    for typed, moment in zip(times, meeting[0], strict=True):
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise UserError(
                f"row {typed.row}: the clocks changed at '{typed.text}'; "
                f"add the UTC offset, as in {moment.isoformat()}"
            )
    return [moment.timestamp() for moment in meeting[0]]


def _read(typed: Typed, parse: Callable[[str], datetime]) -> datetime:
    try:
        return parse(typed.text)
    except (ValueError, OverflowError):
        raise _unreadable(typed, "08:15 or 2026-05-04 08:15") from None


def _parser(zone: ZoneInfo, day_first: bool) -> Callable[[str], datetime]:
    seasons = [datetime(2025, month, 1, tzinfo=zone) for month in (1, 7)]
    known_zones = {season.tzname(): season.utcoffset() for season in seasons}

    def zone_named(name: str | None, offset_s: int | None) -> tzinfo | None:
        if offset_s is None and name is not None and name not in known_zones:
            raise ValueError(name)
        offset = known_zones.get(name) if offset_s is None else offset_s
        return None if offset is None else tz.tzoffset(name, offset)

    def year_first(found: re.Match[str]) -> str:
        first, second, year = map(int, found.groups())
        day, month = (first, second) if day_first else (second, first)
        return f"{date(year if year > 99 else 2000 + year, month, day)} "

    def parse(text: str) -> datetime:
        if re.fullmatch(r"\d{5}([.,]\d+)?", text) and int(text[:5]) in EXCEL_DAYS:
            return EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        text = NUMERIC_DATE.sub(year_first, text)
        text = re.sub(r"(^|\s)(\d{1,2})[.h]?(\d\d)(?=( ?[ap]m)?$)", _hours_and_minutes, text)
        text, midnight = re.subn(r"(?<![\d:])24:00(:00)?", "00:00", text)
        if not re.search(r"\d:\d|\d ?[ap]\.?m|\dT\d", text, re.IGNORECASE):
            raise ValueError(text)
        moment = parser.parse(text, NO_DATE, tzinfos=zone_named)  # type: ignore[arg-type]
        if moment.year == NO_DATE.year and moment.date() != NO_DATE.date():
            raise ValueError(text)  # a day without its year
        return moment + timedelta(days=midnight)

    return parse


def _hours_and_minutes(found: re.Match[str]) -> str:
    """0815, 8.15 or 8h15. After a month's name, four digits are a year."""
    return found[0] if ":" in found.string else f"{found[1]}{found[2]}:{found[3]}"


def _with_dates(
    moments: Sequence[datetime], zone: ZoneInfo, extent: tuple[float, float]
) -> list[list[datetime]]:
    """A bare time is on the day of the time before it; the first may be on any day of the survey."""

    def starting_on(day: date) -> list[datetime]:
        dated: list[datetime] = []
        for moment in moments:
            moment = moment.replace(tzinfo=moment.tzinfo or zone)
            if moment.year == NO_DATE.year:
                near = dated[-1].date() if dated else day
                moment = datetime.combine(near, moment.timetz()) + timedelta(days=moment.day - 1)
                # From the evening back to the small hours is the next day. Any other step back
                # is a second list, such as the other direction's.
                if dated and (dated[-1] - moment) > timedelta(hours=20):
                    moment += timedelta(days=1)
                elif dated and moment.date() > day and moment.time() == dated[0].time():
                    moment = dated[0]
            dated.append(moment)
        return dated

    first, last = (datetime.fromtimestamp(time, zone).date() for time in extent)
    if moments[0].year != NO_DATE.year:
        return [starting_on(first)]
    # Two days that fit are enough to ask which is meant.
    days = [first + timedelta(days=later) for later in (0, 1, 2, -1)]
    return [starting_on(day) for day in days if day <= last]


def _meets(moments: Sequence[datetime], extent: tuple[float, float]) -> bool:
    return min(moments).timestamp() < extent[1] and (
        max(moments).timestamp() > extent[0] - LONGEST_INTERVAL_S
    )
