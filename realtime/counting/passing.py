"""Decide when a group of corners has passed a line: once, and once only."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from realtime.records import Array, Direction
from realtime.vision.corners import HISTORY, SLOTS, Corners
from realtime.vision.grouping import MOMENT_PICTURES, Group
from realtime.vision.zone import Zone

# A crossing is never dated earlier than this before the moment at which it is decided.
LONGEST_HINDSIGHT_S = 2.5
R = dict(
    half=0.5,
    solid=0.8,
    crossed=2,
    tagged=0.3,
    travel=8,
    wheels=0.02,
    inherit=0.4,
    spend=1,
    fade=0.4,
    walk=0.9,
    share=0.0,
)
# The steepest slant, in line lengths along per line length across, at which paths are extended.
STEEPEST_SLANT = 3.0


class Passage(NamedTuple):
    group: Group
    line: int
    direction: Direction
    offset_s: float
    along: float  # where the middle of the vehicle crossed, as a share of the line
    wheels_along: float
    wheels_s: float
    corner_times_s: dict[tuple[int, int], float]  # by slot and first picture


class Passings:
    """Corners remember the lines that their vehicle has passed, and its number."""

    def __init__(self, zone: Zone, corners: Corners) -> None:
        self._corners = corners
        ends = zone.lines_xy @ [1, 1j]
        self._starts, self._spans = ends[:, :1], ends[:, 1:] - ends[:, :1]
        self._to_beyond = abs(self._spans) / self._spans
        # By slot: which corner the rest describes; 0 for no vehicle; 1 forward, -1 backward.
        self._born = np.full(SLOTS, -1)
        self.vehicles = np.zeros(SLOTS, int)
        self._passed = np.zeros((len(ends), SLOTS), np.int8)

    def vehicle_of(self, slots: Array) -> int:
        """The number under which these corners were counted, or 0."""
        numbers = self.vehicles[slots[self._born[slots] == self._corners.first[slots]]]
        if not numbers.any():
            return 0
        number, votes = Counter(numbers[numbers > 0].tolist()).most_common(1)[0]
        return number if votes >= R["inherit"] * len(numbers) else 0

    def update(self, group: Group) -> list[Passage]:
        self._hand_down(group.slots)
        corners, slots = self._corners, group.slots
        origins = self._beyond(corners.birthplace[slots])
        latest = self._beyond(corners.at(corners.last[slots], slots))
        crossed = origins * latest < 0
        passages = []
        for line in np.flatnonzero(crossed.sum(1) >= R["crossed"]).tolist():
            progress = (latest[line] - origins[line])[crossed[line]].mean()
            way = 1 if progress > 0 else -1
            if abs(progress) >= R["travel"] and self._is_new(group, line, way, crossed[line]):
                self._passed[line, slots] = way
                passages.append(self._passage(group, line, way, slots[crossed[line]]))
        return [p for p in passages if -R["wheels"] <= p.wheels_along <= 1 + R["wheels"]]

    def _hand_down(self, slots: Array) -> None:
        """Corners come and go, so new ones take over what their group's older ones know."""
        new = self._born[slots] != self._corners.first[slots]
        young, old = slots[new], slots[~new]
        if len(young):
            self.vehicles[young] = self.vehicle_of(old)
            votes = self._passed[:, old].sum(1, keepdims=True)
            self._passed[:, young] = np.sign(votes) * (abs(votes) > R["inherit"] * len(old))
            self._born[young] = self._corners.first[young]

    def _beyond(self, places: Array) -> Array:
        """(lines, places): pixels past each line in its forward direction."""
        return ((places - self._starts) * self._to_beyond).imag

    def _is_new(self, group: Group, line: int, way: int, crossed: Array) -> bool:
        """Whether the group is passing now, and has not been counted before."""
        slots, count = group.slots, len(group.slots)
        past = self._beyond(group.places)[line] * way > 0
        passed = self._passed[line, slots] * way
        if np.count_nonzero(passed > 0) > R["tagged"] * count:
            # The tail of a long vehicle must not be counted if it comes adrift later.
            if R["spend"]:
                self._passed[line, slots[past]] = way
            return False
        # Rolling back over the line is no crossing; turning round and coming back is.
        if np.count_nonzero(passed < 0) > R["tagged"] * count and crossed.sum() < count / 2:
            return False
        if (group.steps.sum() * self._to_beyond[line, 0]).imag * way <= 0:
            return False
        if (
            group.solid < R["solid"]
            or group.walking > R["walk"]
            or crossed.sum() < R["share"] * count
        ):
            return False
        # Half of it is over, unless it is about to leave the picture or be hidden.
        lasting = self._corners.last[slots[crossed]] >= group.picture + MOMENT_PICTURES / 2
        return bool(
            past.sum() >= R["half"] * count
            or lasting.sum() < max(R["crossed"], R["fade"] * len(lasting))
        )

    def _passage(self, group: Group, line: int, way: int, crossed_slots: Array) -> Passage:
        corners = self._corners
        times_s = self._crossing_times(crossed_slots, line, way)
        moment_s = corners.offsets_s[group.picture % HISTORY]
        offset_s = max(np.sort(times_s)[len(times_s) // 2], moment_s - LONGEST_HINDSIGHT_S)
        left, top, right, bottom = group.box_xyxy
        middle = complex(left + right, top + bottom) / 2
        points = (np.array([middle, group.wheels]) - self._starts[line]) / self._spans[line]
        step = group.steps.mean() / self._spans[line, 0]
        slant = np.clip(step.real / step.imag, -STEEPEST_SLANT, STEEPEST_SLANT)
        along, wheels_along = (points.real - points.imag * slant).tolist()
        picture_s = moment_s - corners.offsets_s[(group.picture - 1) % HISTORY]
        names = zip(crossed_slots.tolist(), corners.first[crossed_slots].tolist(), strict=True)
        return Passage(
            group,
            line,
            "forward" if way > 0 else "backward",
            float(offset_s),
            min(max(along, 0.0), 1.0),
            wheels_along,
            float(moment_s - points[1].imag / step.imag * picture_s),
            dict(zip(names, times_s.tolist(), strict=True)),
        )

    def _crossing_times(self, slots: Array, line: int, way: int) -> Array:
        corners = self._corners
        pictures = np.arange(max(corners.now - HISTORY + 1, 0), corners.now + 1)
        known = np.clip(pictures[:, None], corners.first[slots], corners.last[slots])
        places = corners.at(known, slots)
        beyond = ((places - self._starts[line]) * self._to_beyond[line]).imag * way
        after, each = np.maximum((beyond > 0).argmax(0), 1), np.arange(len(slots))
        late, early = beyond[after, each], beyond[after - 1, each]
        when = pictures[after] - np.clip(late / np.maximum(late - early, 1e-9), 0, 1)
        return np.interp(when, pictures, corners.offsets_s[pictures % HISTORY])
