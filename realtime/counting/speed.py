"""Speed and length, where the site is calibrated.

A corner above the road seems to cover more ground than its vehicle does, the more the higher it
is. So a vehicle's speed is that of its slowest corners: those at the wheels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from realtime.records import Array, Size
from realtime.settings import RoadRectangle
from realtime.vision.corners import HISTORY, Corners, to_xy
from realtime.vision.grouping import Group
from realtime.vision.zone import Zone

KMH_PER_M_S = 3.6
# The very slowest corners are those that snagged on the road for a picture or two.
LOW_CORNER_QUANTILE = 0.1
S = dict(q=0.1, reach=8, steps=4, wob=0.04)
LEAST_CORNERS = 3
# Below walking pace a corner's speed says nothing of its height, so there is no length.
LEAST_M_S_FOR_LENGTH = 1.5
# The share of corners at each end of a vehicle that may be strays.
END_QUANTILE = 0.02


class Measures(NamedTuple):
    speed_kmh: float | None = None
    length_m: float | None = None


class RoadPlane:
    """The road in metres, from four points of it."""

    def __init__(self, rectangle: RoadRectangle, zone: Zone) -> None:
        width, length = rectangle.width_m, rectangle.length_m
        metres = np.array([(0, 0), (width, 0), (width, length), (0, length)], np.float32)
        points = np.array(rectangle.points)
        self._to_road = cv2.getPerspectiveTransform(zone.to_pixels(points).astype("f4"), metres)
        self._below_camera = _below_camera(metres, points, zone.picture_size)

    def measure(self, corners: Corners, group: Group) -> Measures:
        first = np.maximum(corners.first[group.slots], group.picture - S["reach"])
        last = np.minimum(corners.last[group.slots], group.picture + S["reach"])
        seasoned = last - first >= min(S["steps"], np.median(last - first))
        pictures = np.stack([first, (first + last) // 2, last])[:, seasoned]
        trail = self._on_road(corners.at(pictures, group.slots[seasoned]))
        times_s = corners.offsets_s[pictures % HISTORY]
        velocity = (trail[2] - trail[0]) / (times_s[2] - times_s[0])
        wobble = abs(trail[1] - trail[0] - velocity * (times_s[1] - times_s[0])) / abs(
            trail[2] - trail[0]
        )
        heading = np.exp(1j * np.angle(velocity.sum()))
        wobble += abs((velocity / heading).imag) / abs(velocity) / 2
        steady = wobble <= max(S["wob"], np.median(wobble))
        if steady.sum() < LEAST_CORNERS:
            return Measures()
        speeds = abs(velocity[steady])
        speed = float(np.quantile(speeds, S["q"]))
        if speed < LEAST_M_S_FOR_LENGTH:
            return Measures(speed * KMH_PER_M_S)
        # Each corner is truly nearer the camera by as much as it seems too fast.
        seen = self._on_road(group.places[seasoned][steady]) - self._below_camera
        ahead = (seen * np.minimum(speed / speeds, 1) / heading).real
        length = np.ptp(np.quantile(ahead, [END_QUANTILE, 1 - END_QUANTILE]))
        return Measures(speed * KMH_PER_M_S, float(length))

    def _on_road(self, places: Array) -> Array:
        metres = cv2.perspectiveTransform(to_xy(places).reshape(1, -1, 2), self._to_road)
        return metres.view(np.complex64).reshape(places.shape)


def between_lines(distance_m: float, earlier_s: dict, later_s: dict) -> float | None:
    """km/h, given when each corner that was followed all the way crossed each line."""
    transits_s = [later_s[corner] - earlier_s[corner] for corner in earlier_s.keys() & later_s]
    if len(transits_s) < LEAST_CORNERS:
        return None
    return distance_m / float(np.quantile(transits_s, 1 - S["q"])) * KMH_PER_M_S


def _below_camera(metres: Array, points: Array, picture_size: Size) -> complex:
    """The spot on the road under the camera, if the lens is centred on the picture."""
    centred = (points - 0.5) * picture_size / max(picture_size)
    seen = cv2.getPerspectiveTransform(metres, centred.astype("f4"))
    across, along = seen[:, 0], seen[:, 1]
    # The right focal length makes the road's two axes square to each other and equally long.
    flat = np.array([2 * across[:2] @ along[:2], across[:2] @ across[:2] - along[:2] @ along[:2]])
    deep = np.array([2 * across[2] * along[2], across[2] ** 2 - along[2] ** 2])
    focal = np.sqrt(np.clip(-(flat @ deep) / (deep @ deep + 1e-18), 0.1, 100))
    axes = seen / [[focal], [focal], [1]]
    return complex(*np.linalg.lstsq(axes[:, :2], -axes[:, 2], rcond=None)[0])
