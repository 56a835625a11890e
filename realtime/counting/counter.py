"""Groups of corners to typed crossings."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from realtime.counting.car_size import CarSize
from realtime.counting.passing import Passage, Passings, Vehicle
from realtime.eigen.model import PEDESTRIAN, Model
from realtime.records import Array, Crossing
from realtime.settings import Site
from realtime.vision.corners import Corners
from realtime.vision.grouping import Group, outline
from realtime.vision.shots import Shot
from realtime.vision.zone import Zone

CROPS_PER_VEHICLE = 4
# A crop is cut only where this share of the vehicle's corners were being followed.
LEAST_FOLLOWED = 0.5
CROP_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 88)
C = dict(hook=None)


class Counter:
    def __init__(
        self, site: Site, model: Model, zone: Zone, corners: Corners, numbers: Iterator[int]
    ) -> None:
        self._site, self._model, self._zone, self._corners = site, model, zone, corners
        self._numbers = numbers
        self.passings = Passings(zone, corners)
        self._car_sizes = [CarSize() for _ in site.lines]

    def update(
        self, groups: list[Group], next_moment: int, shots: Sequence[Shot]
    ) -> list[Crossing]:
        """`shots` are those round the groups' moment from which crops may be cut."""
        crossings = (self._count(p, shots) for p in self.passings.update(groups, next_moment))
        return [crossing for crossing in crossings if crossing]

    def _count(self, passage: Passage, shots: Sequence[Shot]) -> Crossing | None:
        crops = self._crops(passage.group, shots)
        probabilities = self._model.probabilities(crops)
        left, top, right, bottom = passage.group.box_xyxy
        area = (right - left) * (bottom - top)
        car_size = self._car_sizes[passage.line]
        car_area = car_size.area(passage.along)
        relative_size = float(area / car_area) if car_area else None
        verdict = self._model.vote(probabilities, relative_size)
        if C["hook"]:
            C["hook"](self, passage, verdict, relative_size, probabilities, crops)
        if verdict.vehicle_class == PEDESTRIAN or len(passage.group.slots) < 5:
            return None
        by_looks = dict(zip(self._model.classes, probabilities.mean(0), strict=True))
        car_size.learn(passage.along, area, by_looks.get("car", 1.0))
        vehicle = passage.vehicle or Vehicle(next(self._numbers), *verdict[:2])
        self.passings.assign(passage, vehicle)

        line = self._site.lines[passage.line]
        first, second = np.array(line.points)
        x, y = (first + passage.along * (second - first)).tolist()
        lane = next((lane.name for lane in line.lanes if passage.along <= lane.until), None)
        kept = crops if self._site.pictures.keep else []
        return Crossing(
            passage.offset_s, vehicle.number, line.name, passage.direction, vehicle.vehicle_class,
            vehicle.confidence, x, y, lane, None, None, relative_size,
            tuple(cv2.imencode(".jpg", crop, CROP_JPEG)[1].tobytes() for crop in kept),
        )  # fmt: skip

    def _crops(self, group: Group, shots: Sequence[Shot]) -> list[Array]:
        """The vehicle at its moment and at those nearest to it, while it is wholly in view."""
        corners, crops = self._corners, []
        for shot in sorted(shots, key=lambda shot: abs(shot.number - group.picture)):
            followed = (corners.first[group.slots] <= shot.number) & (
                shot.number <= corners.last[group.slots]
            )
            if shot.number == group.picture:
                crops.append(shot.crop(group.box_xyxy))
            elif followed.mean() >= LEAST_FOLLOWED:
                box = carried(
                    group.box_xyxy,
                    group.places[followed],
                    corners.at(shot.number, group.slots[followed]),
                )
                if (box[:2] > -2).all() and (box[2:] < np.add(self._zone.size, 2)).all():
                    crops.append(shot.crop(box))
        return crops[:CROPS_PER_VEHICLE]


def carried(box_xyxy: Array, before: Array, after: Array) -> Array:
    """A box moved and scaled as its corners were."""
    start, end = before.mean(), after.mean()
    growth = (abs(after - end).sum() + 1) / (abs(before - start).sum() + 1)
    return (
        (box_xyxy.reshape(2, 2) - [start.real, start.imag]) * growth + [end.real, end.imag]
    ).ravel()
