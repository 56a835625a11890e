"""Which corners move together: the vehicles of one moment."""

from typing import NamedTuple

import numpy as np

from realtime.records import Array
from realtime.vision import cues, rule
from realtime.vision.corners import Corners, to_xy
from realtime.vision.merging import merge
from realtime.vision.perspective import Perspective

# Corners are grouped once in this many pictures, when it is known where they went in the next few.
MOMENT_PICTURES = 4
HINDSIGHT_PICTURES = 10
LEAST_CORNERS = 3
Q = dict(least=0.0, solid=0.4, clip=4, bias=0, same=1, apart=0)


class Group(NamedTuple):
    """The corners of one vehicle at one moment."""

    picture: int
    slots: Array
    places: Array
    steps: Array
    box_xyxy: Array
    wheels: complex
    solid: float
    walking: float

    def followed(self, corners: Corners, picture: int) -> Array:
        """Which of its corners have a place in another picture."""
        # A slot whose corner was found after this moment has been reused.
        found_by = min(picture, self.picture + cues.NEAR_MOMENT)
        return (corners.first[self.slots] <= found_by) & (picture <= corners.last[self.slots])

    def box_in(self, corners: Corners, picture: int, least_share: float) -> Array | None:
        """Its box in another picture, moved and scaled as its corners were; None if too few last."""
        followed = self.followed(corners, picture)
        count = np.count_nonzero(followed)
        if count < max(2, least_share * len(followed)):
            return None
        before, after = self.places[followed], corners.at(picture, self.slots[followed])
        start, end = before.sum() / count, after.sum() / count
        growth = (abs(after - end).sum() + count) / (abs(before - start).sum() + count)
        moved = (self.box_xyxy.reshape(2, 2) - [start.real, start.imag]) * growth
        return (moved + np.array([end.real, end.imag])).ravel()


class Grouper:
    def __init__(self) -> None:
        self._perspective = Perspective()
        self._born = np.full(4096, -1)
        self._label = np.full(4096, -1)

    def groups(self, corners: Corners, moment: int, road_grey: Array) -> list[Group]:
        movers = cues.movers_at(corners, moment)
        count = len(movers.slots)
        if count < LEAST_CORNERS:
            return []
        seen = cues.gather(corners, movers, moment, road_grey, self._perspective)
        opinion = rule.consider(seen, to_xy(movers.places))
        return self.split(corners, moment, movers, seen, opinion)

    def split(self, corners, moment, movers, seen, opinion):
        count = len(movers.slots)
        solid = opinion.solid > Q["solid"]
        paired = seen.usable & solid & solid[seen.partners]
        i, j = np.nonzero(paired)[1], seen.partners[paired]
        affinity = np.clip(opinion.affinity[paired], -Q["clip"], Q["clip"]) + Q["bias"]
        before = np.where(
            self._born[movers.slots] == corners.first[movers.slots], self._label[movers.slots], -1
        )
        known = (before[i] >= 0) & (before[j] >= 0)
        affinity += known * np.where(before[i] == before[j], Q["same"], -Q["apart"])
        labels = merge(count, i, j, affinity, Q["least"])
        self._born[:] = -1
        self._born[movers.slots] = corners.first[movers.slots]
        self._label[movers.slots] = np.where(np.bincount(labels)[labels] >= 4, labels, -1)
        found = []
        for label in np.flatnonzero(np.bincount(labels) >= LEAST_CORNERS):
            member = np.flatnonzero(labels == label)
            boxes = opinion.boxes_xyxy[member]
            # A corner knows best the sides that are near it.
            trust = 1 / (abs(boxes - np.tile(to_xy(movers.places[member]), 2)) + 6) ** 2
            box = (boxes * trust).sum(0) / trust.sum(0)
            found.append(
                Group(
                    moment,
                    movers.slots[member],
                    movers.places[member],
                    movers.steps[member],
                    box,
                    complex(opinion.wheels[member].mean()),
                    float(opinion.solid[member].mean()),
                    float(opinion.walking[member].mean()),
                )
            )
        return found
