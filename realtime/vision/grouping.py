"""Which corners move together: the vehicles of one moment."""

from typing import NamedTuple

import numpy as np

from realtime.records import Array
from realtime.vision import pairs
from realtime.vision.corners import HISTORY, Corners, pixel_index
from realtime.vision.merging import merge

LEAST_CORNERS = 3
# Corners stop short of a vehicle's outline: its box may grow this far towards its blob's.
OUTLINE_PX = 2
OUTLINE_SHARE = 0.12

Q = dict(least=0.0)


class Group(NamedTuple):
    """The corners of one vehicle at one moment."""

    picture: int
    slots: Array
    places: Array
    steps: Array
    box_xyxy: Array


class Grouper:
    def __init__(self) -> None:
        self._perspective = pairs.Perspective()

    def groups(self, corners: Corners, moment: int) -> list[Group]:
        movers = pairs.movers_at(corners, moment)
        if len(movers.slots) < LEAST_CORNERS:
            return []
        i, j = pairs.neighbours(movers)
        if not len(i):
            return []
        cues = pairs.evidence(corners, movers, i, j, self._perspective)
        labels = merge(
            len(movers.slots), i, j, self.affinity(cues, corners, movers, i, j, moment), Q["least"]
        )
        found = []
        for label in np.flatnonzero(np.bincount(labels) >= LEAST_CORNERS):
            member = labels == label
            places = movers.places[member]
            box = outline(corners, moment, places)
            found.append(Group(moment, movers.slots[member], places, movers.steps[member], box))
        return found

    def affinity(self, cues, *rest):
        return np.clip(6.6 * cues[0] - 1.7 * cues[1] - 9.2 - 3 * (cues[4] > 4.3), -4, 4)


def outline(corners: Corners, picture: int, places: Array) -> Array:
    """The box of the vehicle whose corners are at these places."""
    row = picture % HISTORY
    low = np.array([places.real.min(), places.imag.min()])
    high = np.array([places.real.max(), places.imag.max()])
    blobs = corners.blobs[row].take(pixel_index(places, corners.blobs.shape[2]), mode="clip")
    boxes = corners.blob_boxes[row, blobs[blobs > 0]]
    if len(boxes):
        slack = OUTLINE_PX + OUTLINE_SHARE * (high - low)
        low = np.clip(boxes[:, :2].min(0), low - slack, low)
        high = np.clip((boxes[:, :2] + boxes[:, 2:]).max(0) - 1, high, high + slack)
    return np.concatenate([low - 0.5, high + 0.5])
