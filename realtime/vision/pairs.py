"""The evidence on whether two corners are on one vehicle."""

from typing import NamedTuple

import numpy as np

from realtime.records import Array
from realtime.vision.corners import HISTORY, Corners, pixel_index

# A corner takes part in a moment if it was followed within this many pictures of it.
NEAR_MOMENT = 2
LEAST_STEPS = 2
LEAST_TRAVEL_PX = 4.0
# Each corner is compared with its nearest neighbours and with ever fewer of the farther ones.
NEIGHBOUR_RANKS = np.array([1, 2, 3, 5, 7, 10, 14, 19, 26, 35, 47, 63, 85, 115])
FARTHEST_PX = 110
# When, within the time that both were followed, and where, between the two, they are sampled.
WHEN = np.linspace(0, 1, 5, dtype=np.float32)[:, None]
BETWEEN = np.linspace(0.15, 0.85, 5, dtype=np.float32)[:, None, None]
# The share of its evidence that the perspective fit keeps from one moment to the next.
PERSPECTIVE_MEMORY = 0.995


class Movers(NamedTuple):
    """The corners that are moving at one moment."""

    slots: Array
    first: Array  # the pictures between which each one's places are known
    last: Array
    places: Array
    steps: Array  # pixels a picture, around the moment


def movers_at(corners: Corners, moment: int) -> Movers:
    slots = np.flatnonzero(
        (corners.last >= moment - NEAR_MOMENT) & (corners.first <= moment + NEAR_MOMENT)
    )
    first = np.maximum(corners.first[slots], corners.now - HISTORY + 1)
    last = corners.last[slots]
    travel = abs(corners.at(last, slots) - corners.at(first, slots))
    moving = (last - first >= LEAST_STEPS) & (travel >= LEAST_TRAVEL_PX)
    slots, first, last = slots[moving], first[moving], last[moving]
    nearest = np.minimum(np.maximum(first, moment), last)
    before, after = np.maximum(nearest - 3, first), np.minimum(nearest + 3, last)
    steps = (corners.at(after, slots) - corners.at(before, slots)) / (after - before).astype("f4")
    places = corners.at(nearest, slots) + steps * (moment - nearest).astype("f4")
    return Movers(slots, first, last, places, steps)


def neighbours(movers: Movers) -> tuple[Array, Array]:
    """Indices of the pairs worth comparing, the one higher in the picture first."""
    count = len(movers.slots)
    x, y = movers.places.real, movers.places.imag
    squared = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
    # Sorting distance and index packed in one integer is far quicker than argsort.
    ranked = np.sort(squared.astype(np.int32) << 12 | np.arange(count, dtype=np.int32), axis=1)
    chosen = ranked[:, NEIGHBOUR_RANKS[NEIGHBOUR_RANKS < count] if count > 15 else slice(1, None)]
    i, rank = np.nonzero(chosen >> 12 < FARTHEST_PX**2)
    j = chosen[i, rank] & 4095
    first, last = movers.first, movers.last
    together = np.minimum(last[i], last[j]) - np.maximum(first[i], first[j]) >= LEAST_STEPS
    i, j = i[together], j[together]
    swap = y[i] > y[j]
    return np.where(swap, j, i), np.where(swap, i, j)


class Perspective:
    """How the gap between two points of one vehicle changes as it travels, learned at the site."""

    def __init__(self) -> None:
        self._normal = np.zeros((4, 4))
        self._moment = np.zeros((4, 2))
        self._fit = np.zeros((4, 2), np.float32)

    def unexplained(self, gap: Array, travel: Array, change: Array, likely_rigid: Array) -> Array:
        terms = np.stack(
            [
                gap.real * travel.real,
                gap.real * travel.imag,
                gap.imag * travel.real,
                gap.imag * travel.imag,
            ],
            1,
        )
        known, seen = terms[likely_rigid], change[likely_rigid]
        scale = 1 / (abs(travel[likely_rigid]) + 10)
        seen_xy = seen[:, None].view(np.float32)
        for _ in range(1 if self._normal.trace() > 3e4 else 3):
            miss = abs(seen - (known @ self._fit).view(np.complex64)[:, 0])
            weighted = known.T * (scale / (0.3 + miss))
            normal = PERSPECTIVE_MEMORY * self._normal + weighted @ known
            moment = PERSPECTIVE_MEMORY * self._moment + weighted @ seen_xy
            self._fit = np.linalg.solve(normal + 300 * np.eye(4), moment).astype(np.float32)
        self._normal, self._moment = normal, moment
        return change - (terms @ self._fit).view(np.complex64)[:, 0]


def evidence(
    corners: Corners, movers: Movers, i: Array, j: Array, perspective: Perspective
) -> Array:
    """(cues, pairs) float32."""
    height, width = corners.greys.shape[1:]
    first = np.maximum(movers.first[i], movers.first[j])
    span = np.minimum(movers.last[i], movers.last[j]) - first
    pictures = first + (span * WHEN + 0.5).astype(int)
    upper, lower = corners.at(pictures, movers.slots[i]), corners.at(pictures, movers.slots[j])
    rows = (pictures % HISTORY).astype(np.int32)
    plane = rows * (height * width)
    upper_pixel, lower_pixel = plane + pixel_index(upper, width), plane + pixel_index(lower, width)
    upper_blob, lower_blob = corners.blobs.take(upper_pixel), corners.blobs.take(lower_pixel)
    same_blob = (upper_blob == lower_blob).sum(0, dtype=np.float32) / len(WHEN)

    gaps = lower - upper
    gap = gaps.sum(0) / len(WHEN)
    distance = abs(gap) + 1
    upper_travel, lower_travel = upper[-1] - upper[0], lower[-1] - lower[0]
    travel = (upper_travel + lower_travel) / 2
    way = abs(travel) + 3
    heading = np.conj(travel) / (abs(travel) + 1e-3)
    change = gaps[-1] - gaps[0]
    slip = perspective.unexplained(
        gap, travel, change, (same_blob == 1) & (distance < 30) & (abs(change) < 0.4 * way)
    )
    stretch = change * np.conj(gap) / distance
    wobble = abs(gaps[1:-1] - gaps[0] - change * WHEN[1:-1]).max(0)

    between = plane[::2] + pixel_index(upper[::2] + gaps[::2] * BETWEEN, width)
    between_difference = np.minimum(corners.differences.take(between), 40).astype(np.float32)
    on_blob = corners.blobs.take(between) > 0
    between_grey = corners.greys.take(between).astype(np.float32)
    flicker = between_grey.max(1) - between_grey.min(1)
    shade = between_grey[:, 1]
    upper_grey, lower_grey = corners.greys.take(upper_pixel[2]), corners.greys.take(lower_pixel[2])
    sizes = corners.blob_boxes.reshape(-1, 4)
    upper_size, lower_size = (
        sizes[rows[2] * 256 + upper_blob[2]],
        sizes[rows[2] * 256 + lower_blob[2]],
    )
    narrow, tall = np.minimum(upper_size[:, 2:], lower_size[:, 2:]).T.astype(np.float32) + 4
    aligned, slide = gap * heading, slip * heading
    cues = [
        same_blob,
        np.log(abs(slip) / way + 0.01),
        np.log(abs(change) / way + 0.01),
        np.log(abs(slip) + 0.2),
        np.log(distance),
        np.log(way),
        np.log(span, dtype=np.float32),
        np.log(abs(gap.real) + 3),
        np.log(abs(gap.imag) + 3),
        np.log(abs(aligned.real) + 3),
        np.log(abs(aligned.imag) + 3),
        heading.imag,
        abs(heading.real),
        np.arcsinh(30 * slide.real / way),
        np.log(abs(slide.imag) / way + 0.01),
        np.arcsinh(30 * (change * heading).real / way),
        np.arcsinh(10 * stretch.real / distance),
        np.arcsinh(10 * ((change - slip) * np.conj(gap)).real / distance**2),
        np.log(abs(stretch.imag) / way + 0.01),
        np.log(wobble + 0.2),
        between_difference.mean((0, 1)),
        between_difference.sum(1).min(0),
        on_blob.sum((0, 1), dtype=np.float32),
        np.log(flicker.sum(0) + 10),
        np.log(flicker.max(0) + 3),
        np.log((shade.min(0) + 15) / (np.minimum(upper_grey, lower_grey) + np.float32(15))),
        np.log((upper_grey + np.float32(15)) / (lower_grey + np.float32(15))),
        np.log(narrow),
        np.log(tall),
        np.log(
            np.minimum(movers.last[i] - movers.first[i], movers.last[j] - movers.first[j]),
            dtype=np.float32,
        ),
    ]
    return np.array(cues, np.float32)
