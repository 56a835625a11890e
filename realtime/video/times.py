"""Dates and times as people type them, and as cameras put them in names and metadata.

Each function gives every reading that the text allows, so that none is chosen silently.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from realtime.errors import UserError

EXAMPLE = "as in --start '2024-05-06 08:30'"
# An earlier date is that of a clock that was never set, or is no date at all.
EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)
# A smaller number of seconds since 1970 (2011) is more likely a serial number.
EARLIEST_EPOCH_S = 1.3e9

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>20\d\d)"
_MONTH_NAME = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*"
_CLOCK = (
    r"(?:[-_ .,]{0,3}|T|[ _]at[ _])"
    r"(?P<hour>\d\d|(?<!\d)\d(?=[-_.:h]))(?P<mark>[-_.:h ]?)(?P<minute>\d\d)"
    r"(?:(?:(?P=mark)|m)(?P<second>\d\d)s?(?:\.?(?P<milli>\d{3})\d{0,3})?)?(?!\d)"
    r"(?:\s?(?P<half>[ap])m(?![a-z]))?"
    r"(?P<zone>Z(?![a-z])|[-_ ]?(?:UTC|GMT)(?![-+a-z])|(?:UTC|GMT)?[-+][01]\d:?(?:00|30|45)(?!\d))?"
)
NAME_PATTERNS = [
    rf"(?<!\d){date}{_CLOCK}"
    for date in (
        rf"{_YEAR}[-_. ]?(?P<month>\d\d)[-_. ]?(?P<day>\d\d)",
        rf"{_YEAR}[-_.](?P<month>\d\d?)[-_.](?P<day>\d\d?)(?!\d)",
        rf"{_YEAR}[-_. ]?{_MONTH_NAME}[-_. ]?(?P<day>\d\d)",
        rf"(?P<day>\d\d?)[-_. ]?{_MONTH_NAME}[-_. ]?{_YEAR}",
        rf"{_MONTH_NAME}[-_. ]?(?P<day>\d\d?)[-_., ]+{_YEAR}",
        rf"(?P<day>\d\d?)(?P<either>[-_.])(?P<month>\d\d?)[-_.]{_YEAR}",
        rf"(?P<day>\d\d)(?P<either>)(?P<month>\d\d){_YEAR}",
    )
]


class NameTime(NamedTuple):
    # Naive unless the name has a zone. None where that order of day and month is no date.
    day_first: datetime | None
    month_first: datetime | None
    precision_s: float
    rest: str  # the name without the time
    bare_digits: bool  # four digits after the date, which might be a counter


def fixed(moment: datetime) -> datetime:
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()), fold=0)


def instants(clock: datetime, zone: tzinfo) -> list[datetime]:
    """When clocks showed this: twice as they go back, never as they go forward."""
    if clock.tzinfo:
        return [fixed(clock)]
    both = {fixed(clock.replace(tzinfo=zone, fold=fold)) for fold in (0, 1)}
    return sorted(each for each in both if each.astimezone(zone).replace(tzinfo=None) == clock)


def typed_time(text: str, zone: ZoneInfo) -> datetime:
    clock, zone_name = _typed_clock(text)
    readings = instants(clock, zone)
    if zone_name and readings:
        readings = [each for each in readings if each.astimezone(zone).tzname() == zone_name]
        if not readings:
            raise UserError(
                f"{zone_name} in the start time {text!r} is not the time in {zone} on that day; "
                "give the UTC offset, as in '2024-05-06 08:30+01:00'"
            )
    if not readings:
        raise UserError(
            f"the start time {text!r} never came in {zone}, as the clocks went forward; "
            "give the time that they showed, or add the UTC offset"
        )
    if len(readings) > 1:
        choices = " or ".join(each.isoformat() for each in readings)
        raise UserError(f"the start time {text!r} came twice in {zone}; write {choices}")
    return readings[0]


def _typed_clock(text: str) -> tuple[datetime, str | None]:
    from dateutil import parser  # slow to import, and most runs have no --start

    # dateutil reads UTC+1 as an hour behind, and 8.30 as a number.
    tidy = re.sub(r"(?i)\s*(UTC|GMT)\s*(?=[-+]\d)", " ", text.strip()).replace("_", " ")
    tidy = re.sub(r"(?<=[\sT])(\d\d?)[.h](\d\d)\.(\d\d)(?![\d.])", r"\1:\2:\3", tidy)
    tidy = re.sub(r"(?<=[\sT])(\d\d?)[.h](\d\d)(?![\d.m])", r"\1:\2", tidy)
    tidy = re.sub(r"(?<=\d{4}-\d\d-\d\d[\sT])(\d\d)-(\d\d)-(\d\d)", r"\1:\2:\3", tidy)
    tidy = re.sub(r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 ", tidy)
    names: list[str | None] = [None]

    def zone_for(name: str | None, offset_s: int | None) -> tzinfo | None:
        if offset_s is not None:
            return timezone(timedelta(seconds=offset_s))
        names.append(name)
        return None

    def read(day_first: bool, default: datetime) -> datetime:
        return parser.parse(tidy, default=default, dayfirst=day_first, tzinfos=zone_for)

    try:
        clock = read(False, datetime(2000, 1, 1, 0))
        clock.utcoffset()  # raises for an impossible offset
        # With a two-digit year and no month name, any of the three numbers could be the year.
        spelt = str(clock.year) in tidy or re.search(rf"(?i)\d[- ]?{MONTHS[clock.month - 1]}", tidy)
        complete = spelt and clock == read(False, datetime(2004, 3, 2, 1))
        year_first = re.match(rf"\D*{clock.year}|.*\b{clock.year}[-/.]\d\d?[-/.]\d", tidy)
        other = clock if year_first else read(True, datetime(2000, 1, 1))
    except (ValueError, OverflowError):
        raise UserError(f"cannot read the start time {text!r}; write it {EXAMPLE}") from None
    if not complete or clock.year < 1970:
        raise UserError(f"the start time {text!r} needs a full date and a time, {EXAMPLE}")
    if other != clock:
        raise UserError(
            f"the start time {text!r} could be in {other:%B} or {clock:%B}; "
            f"write '{other:%Y-%m-%d %H:%M}' or '{clock:%Y-%m-%d %H:%M}'"
        )
    return clock, names[-1]


def name_time(path: Path) -> NameTime | None:
    name = path.stem
    if re.match(r"\d\d([-_.])\d\d\1\d\d(?!\d)", name) and not _time_in(name):
        name = f"{path.parent.name} {name}"  # recorders that keep a folder for each day
    if found := _time_in(name):
        return found
    for digits in re.finditer(r"(?<![^\W_])\d{10}(\d{3})?(?![^\W_])", name):
        seconds = int(digits[0]) / (1000 if digits[1] else 1)
        if EARLIEST_EPOCH_S < seconds < datetime.now(UTC).timestamp():
            moment = datetime.fromtimestamp(seconds, UTC)
            return NameTime(moment, moment, 1, name.replace(digits[0], ""), False)
    return None


def _time_in(name: str) -> NameTime | None:
    if not re.search(r"20\d\d", name):
        return None  # spares most runs compiling the patterns
    for pattern in NAME_PATTERNS:
        for match in re.finditer(pattern, name, re.IGNORECASE):
            month = match["month"].lower()
            day, month = (
                int(match["day"]),
                MONTHS.index(month) + 1 if month in MONTHS else int(month),
            )
            day_first = _clock(match, month, day)
            month_first = _clock(match, day, month) if "either" in match.groupdict() else day_first
            if day_first or month_first:
                rest = name[: match.start()] + name[match.end() :]
                bare = not (match["second"] or match["mark"] or "T" in match[0])
                return NameTime(day_first, month_first, 1 if match["second"] else 60, rest, bare)
    return None


def _clock(match: re.Match[str], month: int, day: int) -> datetime | None:
    hour, zone = int(match["hour"]), (match["zone"] or "").upper()
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    # Outside ISO 8601, "0830-0900" is a span of time, not nine hours behind UTC.
    if zone[-1:].isdigit() and zone[0] == "-" and not (match["second"] and "T" in match[0]):
        zone = ""
    with suppress(ValueError):
        clock = datetime(
            *(int(match["year"]), month, day, hour, int(match["minute"])),
            second=int(match["second"] or 0),
            microsecond=int(match["milli"] or 0) * 1000,
        )
        if zone[-1:].isdigit():
            return clock.replace(tzinfo=datetime.strptime(zone.lstrip("UTCGM"), "%z").tzinfo)
        # Pixel phones name their files in UTC.
        return clock.replace(tzinfo=UTC) if zone or match.string.startswith("PXL_") else clock
    return None


def metadata_time(metadata: Mapping[str, str], duration_s: float) -> datetime | None:
    for key in ("com.apple.quicktime.creationdate", "creation_time"):
        with suppress(KeyError, ValueError):
            clock = datetime.fromisoformat(metadata[key])
            if "com.android.version" in metadata:  # Android writes when the recording ended
                clock -= timedelta(seconds=duration_s)
            if clock.replace(tzinfo=UTC) >= EARLIEST:
                return clock
    return None
