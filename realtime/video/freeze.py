"""Tell a frozen picture from a road on which nothing happens.

Stillness alone proves nothing: an encoder repeats a quiet scene exactly. What gives a freeze away
is how it began. Either the noise that was always there has gone, or the traffic stopped dead.
"""

from collections import deque
from itertools import pairwise

import cv2
import numpy as np

from realtime.records import Array

# Grey levels. Encoding a frozen picture afresh at a keyframe changes it by less than this.
MOTION_LEVELS = 24
# The shares of pixels that change at all from one look to the next, in a dead and a noisy picture.
DEAD_SHARE = 0.015
NOISY_SHARE = 0.3
# Keyframes stir a frozen picture, but not for this many looks in a row.
LOOKS_TO_REVIVE = 3
# The looks before a stillness that are remembered, and the fewest from which to judge.
LOOKS_KEPT = 40
FEWEST_LOOKS = 6
CONFIRM_S = 3.0
# Daylight and exposure change a real picture within this time, however well it is compressed.
LONGEST_STILL_S = 1800.0
# One vehicle may be seen to stop sharply. Two, apart and at the same instant, are not.
STOPPED_VEHICLES = 2
VEHICLE_PIXELS = 8
APART_PIXELS = 7
# A vehicle that brakes hardly moves in its last second; one at speed changes this share of itself.
AT_SPEED_SHARE = 0.4


def changed_share(difference: Array) -> float:
    return cv2.countNonZero(difference) / difference.size


def is_dead(one: Array, other: Array) -> bool:
    return changed_share(cv2.absdiff(one, other)) < DEAD_SHARE


def has_motion(one: Array, other: Array) -> bool:
    return cv2.norm(one, other, cv2.NORM_INF) > MOTION_LEVELS


class FreezeWatch:
    def __init__(self) -> None:
        self._recent: deque[Array] = deque(maxlen=LOOKS_KEPT)
        self._before: list[Array] = []  # the looks that led up to the stillness, and its first
        self._since_s: float | None = None
        self._last_s = 0.0
        self._stirring = 0
        self._frozen: bool | None = None

    def update(self, offset_s: float, grey: Array) -> float | None:
        """The offset at which the picture froze, if it is frozen."""
        if self._recent:
            last = self._recent[-1]
            dead = is_dead(last, grey)
            self._stirring = 0 if dead else self._stirring + 1
            first = last if self._since_s is None else self._before[-1]
            if self._stirring >= LOOKS_TO_REVIVE or has_motion(first, grey):
                self._since_s = None
            elif self._since_s is None and dead:
                self._since_s, self._before, self._frozen = self._last_s, list(self._recent), None
        self._recent.append(grey)
        self._last_s = offset_s
        if (
            self._since_s is None
            or offset_s - self._since_s < CONFIRM_S
            or (self._stirring and not self._frozen)
        ):
            return None
        if self._frozen is None:
            self._frozen = _noise_ceased(self._before) or _stopped_dead(self._before)
        self._frozen |= offset_s - self._since_s >= LONGEST_STILL_S
        return self._since_s if self._frozen else None


def _noise_ceased(looks: list[Array]) -> bool:
    # The last two intervals hold the freeze itself, and the encoder settling after it.
    shares = [changed_share(cv2.absdiff(*pair)) for pair in pairwise(looks[:-2])]
    return len(shares) >= FEWEST_LOOKS and min(shares) >= NOISY_SHARE


def _stopped_dead(looks: list[Array]) -> bool:
    if len(looks) >= 2 and not has_motion(*looks[-2:]):
        looks = looks[:-1]  # the encoder was settling
    if len(looks) < FEWEST_LOOKS or not has_motion(*looks[-2:]):
        return False
    still = looks[-1]
    moved = (cv2.absdiff(still, looks[-3]) > MOTION_LEVELS).astype(np.uint8)
    road = np.sort(looks, axis=0)[len(looks) // 2]
    standing = (cv2.absdiff(still, road) > MOTION_LEVELS).astype(np.uint8)
    joined = cv2.dilate(standing, np.ones((APART_PIXELS, APART_PIXELS), np.uint8))
    labels = cv2.connectedComponents(joined)[1][standing > 0]
    sizes = np.bincount(labels)
    at_speed = np.bincount(labels, moved[standing > 0]) >= AT_SPEED_SHARE * sizes
    return bool((at_speed & (sizes >= VEHICLE_PIXELS)).sum() >= STOPPED_VEHICLES)
