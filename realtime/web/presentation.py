"""Carry changed names, interval, unit and privacy into a survey that is already counted."""

import msgspec
from msgspec.structs import replace

from realtime.settings import Site
from realtime.survey.review import Review


def present_as(survey: Review, site: Site) -> None:
    """What decides the counts, or their times, stays as it was counted."""
    with survey.transaction(write=True):
        before = survey.site
        ways = {(line.name, line.points): line.directions for line in site.lines}
        after = replace(
            before,
            lines=tuple(
                replace(line, directions=ways.get((line.name, line.points), line.directions))
                for line in before.lines
            ),
            name=site.name,
            interval_minutes=site.interval_minutes,
            speed_unit=site.speed_unit,
            pictures=site.pictures,
        )
        if after != before:
            survey.db.execute("UPDATE site SET settings = ?", [msgspec.json.encode(after).decode()])
            survey.changed()
    survey.expire_pictures()
