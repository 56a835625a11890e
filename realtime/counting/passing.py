"""Decide when a group of corners has passed a line, once and once only."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from realtime.records import Array, Direction
from realtime.vision.corners import HISTORY, SLOTS, Corners
from realtime.vision.grouping import Group
from realtime.vision.zone import Zone

R = dict(crossed=3, tagged=0.3, travel=8, wheels=0.02, inherit=0.4, spend=1)


@dataclass
class Vehicle:
    number: int
    vehicle_class: str
    confidence: float
    passages: list["Passage"] = field(default_factory=list)


class Passage(NamedTuple):
    group: Group
    line: int
    direction: Direction
    offset_s: float
    along: float  # where its wheels crossed, as a share of the line
    vehicle: Vehicle | None  # known if it was counted at another line
    crossed: int


class Passings:
    def __init__(self, zone: Zone, corners: Corners) -> None:
        self._corners = corners
        ends = zone.lines_xy @ [1, 1j]
        self._starts, self._spans = ends[:, :1], ends[:, 1:] - ends[:, :1]
        self._lengths = abs(self._spans)
        # By slot: which corner the rest describes, its vehicle, and the lines it is done with.
        self._born = np.full(SLOTS, -1)
        self._vehicle = np.full(SLOTS, None, object)
        self._done = np.zeros((len(ends), SLOTS), np.int8)

    def vehicle_of(self, slots: Array) -> Vehicle | None:
        known = [
            v for v in self._vehicle[slots[self._born[slots] == self._corners.first[slots]]] if v
        ]
        if len(known) < R["inherit"] * len(slots) or not known:
            return None
        numbers = [vehicle.number for vehicle in known]
        return known[numbers.index(max(set(numbers), key=numbers.count))]

    def update(self, groups: list[Group], next_moment: int) -> list[Passage]:
        passages = []
        for group in groups:
            vehicle = self._hand_down(group)
            passages += self._passages(group, vehicle, next_moment)
        return passages

    def assign(self, passage: Passage, vehicle: Vehicle) -> None:
        self._vehicle[passage.group.slots] = vehicle
        vehicle.passages.append(passage._replace(vehicle=None))

    def _hand_down(self, group: Group) -> Vehicle | None:
        """Corners come and go, so new ones take over what their group's older ones know."""
        new = self._born[group.slots] != self._corners.first[group.slots]
        young, old = group.slots[new], group.slots[~new]
        vehicle = self.vehicle_of(old)
        self._born[young] = self._corners.first[young]
        self._vehicle[young] = vehicle
        self._done[:, young] = np.sign(
            np.trunc(self._done[:, old].sum(1, keepdims=True) / (R["inherit"] * len(old) + 1e-6))
        )
        return vehicle

    def _in_line_terms(self, places: Array) -> Array:
        """(lines, places): real is the share along each line, imaginary the pixels beyond it."""
        relative = (places - self._starts) / self._spans
        return relative.real + 1j * relative.imag * self._lengths

    def _passages(self, group: Group, vehicle: Vehicle | None, next_moment: int) -> list[Passage]:
        corners, slots = self._corners, group.slots
        last = corners.last[slots]
        origins = self._in_line_terms(corners.birthplace[slots]).imag
        latest = self._in_line_terms(corners.at(last, slots)).imag
        crossed = origins * latest < 0
        found = []
        for line in np.flatnonzero(crossed.sum(1) >= R["crossed"]):
            progress = (latest[line] - origins[line])[crossed[line]].mean()
            if abs(progress) < R["travel"]:
                continue
            sign = 1 if progress > 0 else -1
            here = self._in_line_terms(group.places)[line]
            fading = (crossed[line] & (last >= next_moment - 2)).sum() < max(
                R["crossed"], 0.4 * crossed[line].sum()
            )
            if (here.imag * sign > 0).mean() < 0.5 and not fading:
                continue
            done = self._done[line, slots]
            if (done == sign).mean() > R["tagged"]:
                if R["spend"]:
                    self._done[line, slots[here.imag * sign > 0]] = sign
                continue
            if (done == -sign).mean() > R["tagged"] and crossed[line].mean() < 0.5:
                continue
            speed = (group.steps / self._spans[line]).imag * self._lengths[line]
            if speed.mean() * sign < 0.05:
                continue
            along = self._wheels_along(group, line)
            if not -R["wheels"] <= along <= 1 + R["wheels"]:
                continue
            self._done[line, slots] = sign
            direction: Direction = "forward" if sign > 0 else "backward"
            known = vehicle
            if vehicle and any(
                p.line == line and p.direction == direction for p in vehicle.passages
            ):
                known = None
            offset_s = self._crossing_time(slots[crossed[line]], line, sign)
            found.append(
                Passage(
                    group,
                    int(line),
                    direction,
                    offset_s,
                    min(max(along, 0), 1),
                    known,
                    int(crossed[line].sum()),
                )
            )
        return found

    def _wheels_along(self, group: Group, line: int) -> float:
        """Where the wheels cross: a tall vehicle's body leans over its neighbour's lane."""
        lowest = np.argsort(group.places.imag)[-max(3, len(group.slots) // R.get("low", 3)) :]
        place = (group.places[lowest].mean() - self._starts[line, 0]) / self._spans[line, 0]
        step = group.steps[lowest].mean() / self._spans[line, 0]
        slant = np.clip(step.real / (step.imag + 1e-9), -3, 3)
        return float(place.real - place.imag * slant)

    def _crossing_time(self, slots: Array, line: int, sign: int) -> float:
        """The middle one of the times at which the corners crossed."""
        corners = self._corners
        pictures = np.arange(max(corners.now - HISTORY + 1, 0), corners.now + 1)
        known = np.clip(pictures[:, None], corners.first[slots], corners.last[slots])
        beyond = ((corners.at(known, slots) - self._starts[line]) / self._spans[line]).imag * sign
        after = np.maximum((beyond > 0).argmax(0), 1)
        each = np.arange(len(slots))
        late, early = beyond[after, each], beyond[after - 1, each]
        when = after - np.clip(late / np.maximum(late - early, 1e-9), 0, 1)
        middle = np.sort(when)[len(when) // 2]
        return float(
            np.interp(middle, pictures - pictures[0], corners.offsets_s[pictures % HISTORY])
        )
