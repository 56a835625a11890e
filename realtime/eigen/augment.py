"""Spoil a well-cut crop in the ways that a motion segmenter and a poor camera do."""

import cv2
import numpy as np

from realtime.records import Array

# Standard deviations. Each side of a box errs on its own, as a share of the box.
SIDE_ERROR = 0.07
TILT_DEGREES = 5.0
LOG_GAMMA = 0.25
# Now and then a shadow or a neighbour drags one side far out.
DRAGGED_SHARE = 0.25
DRAGGED_MOST = 0.35
COARSE_SHARE = 0.35
COARSE_PX = (14, 40)  # the square root of the area of a distant vehicle's crop
DIM_SHARE = 0.25
DIM_GAIN = (0.3, 0.9)


def spoil(crop_bgr: Array, random: np.random.Generator) -> Array:
    crop = _recut(crop_bgr, random)
    if random.random() < 0.5:
        crop = cv2.flip(crop, 1)
    shrink = random.uniform(*COARSE_PX) / np.sqrt(crop.shape[0] * crop.shape[1])
    if random.random() < COARSE_SHARE and shrink < 1:
        size = [max(1, round(side * shrink)) for side in crop.shape[1::-1]]
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    gain = random.uniform(*DIM_GAIN) if random.random() < DIM_SHARE else 1
    tones = 255 * gain * np.linspace(0, 1, 256) ** np.exp(random.normal(0, LOG_GAMMA))
    return np.asarray(cv2.LUT(crop, tones.astype(np.uint8)))


def _recut(crop: Array, random: np.random.Generator) -> Array:
    height, width = crop.shape[:2]
    outward = random.normal(0, SIDE_ERROR, 4)
    if random.random() < DRAGGED_SHARE:
        outward[random.integers(4)] += random.uniform(0, DRAGGED_MOST)
    left, top, right, bottom = outward * (width, height, width, height)
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, TILT_DEGREES), 1)
    warp[:, 2] += left, top
    size = max(1, round(width + left + right)), max(1, round(height + top + bottom))
    # The margin is mostly road, so repeating it outward makes more road.
    return cv2.warpAffine(crop, warp, size, borderMode=cv2.BORDER_REPLICATE)
