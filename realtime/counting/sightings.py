"""Boxes and classes for people to look at. Nothing here affects a count."""

from dataclasses import dataclass

import numpy as np

from realtime.counting.counter import carried
from realtime.counting.passing import Passings
from realtime.eigen.model import PEDESTRIAN, Model
from realtime.records import Array, Box, Sighting
from realtime.vision.corners import Corners
from realtime.vision.grouping import Group
from realtime.vision.shots import Shot
from realtime.vision.zone import Zone

# A vehicle's label is voted from this many of its latest crops.
VOTES = 5
LEAST_CORNERS = 5
LEAST_FOLLOWED = 3


@dataclass
class Followed:
    group: Group
    probabilities: Array


class Sightings:
    def __init__(self, model: Model, zone: Zone, corners: Corners, passings: Passings) -> None:
        self._model, self._zone, self._corners, self._passings = model, zone, corners, passings
        self._followed: list[Followed] = []

    def regroup(self, groups: list[Group], shot: Shot) -> None:
        groups = [group for group in groups if len(group.slots) >= LEAST_CORNERS]
        looks = self._model.probabilities([shot.crop(g.box_xyxy) for g in groups]) if groups else []
        earlier = [
            (f, set(f.group.slots[self._still_followed(f.group, shot.number)]))
            for f in self._followed
        ]
        self._followed = []
        for group, look in zip(groups, looks, strict=True):
            slots = set(group.slots)
            best = max(earlier, key=lambda pair: len(pair[1] & slots), default=None)
            same = best and len(best[1] & slots) > len(slots) / 3
            votes = np.vstack([look, best[0].probabilities]) if best and same else look[None]
            self._followed.append(Followed(group, votes[:VOTES]))
        # A waiting vehicle is in no moving group, and keeps its box.
        moving = {slot for group in groups for slot in group.slots}
        for followed, slots in earlier:
            if len(slots - moving) >= max(
                LEAST_CORNERS, 0.7 * len(slots), len(followed.group.slots) / 3
            ):
                self._followed.append(followed)

    def at(self, picture: int) -> tuple[Sighting, ...]:
        sightings = []
        for followed in self._followed:
            group = followed.group
            alive = self._still_followed(group, picture)
            if alive.sum() < LEAST_FOLLOWED:
                continue
            box = carried(
                group.box_xyxy, group.places[alive], self._corners.at(picture, group.slots[alive])
            )
            place = Box(*self._zone.to_fractions(box.reshape(2, 2)).ravel().tolist())
            if vehicle := self._passings.vehicle_of(group.slots[alive]):
                sightings.append(Sighting(place, vehicle.vehicle_class, vehicle.confidence, True))
                continue
            verdict = self._model.vote(followed.probabilities, None)
            if verdict.vehicle_class != PEDESTRIAN and verdict.vehicle_probability > 0.5:
                sightings.append(Sighting(place, verdict.vehicle_class, verdict.confidence, False))
        return tuple(sightings)

    def corner_groups(self, picture: int) -> tuple[Array, Array]:
        """The places of all corners in a picture, and the number of each one's group or -1."""
        slots = np.flatnonzero((self._corners.first <= picture) & (picture <= self._corners.last))
        numbers = np.full(len(slots), -1)
        for followed in self._followed:
            group = followed.group
            numbers[np.isin(slots, group.slots[self._still_followed(group, picture)])] = (
                group.slots.min()
            )
        return self._corners.at(picture, slots), numbers

    def _still_followed(self, group: Group, picture: int) -> Array:
        # A slot found later than its group's moment now holds another corner.
        first, last = self._corners.first[group.slots], self._corners.last[group.slots]
        return (first <= min(picture, group.picture + 2)) & (picture <= last)
