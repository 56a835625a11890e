"""A frame as the counter keeps it for the seconds in which it may still be needed."""

import cv2
import numpy as np

from realtime.records import Array, Frame, Picture, Size, View
from realtime.vision.zone import Zone

# Crops are cut from a copy of the zone up to this many times its working size.
DETAIL = 2.0
# The picture that people see: wide enough for legible labels, small enough to encode quickly.
DISPLAY_WIDTH_PX = (960, 1920)
CROP_MARGIN = 0.1
# A glance, to see whether anything stirs, is this many times smaller than the working picture.
GLANCE_SHRINK = 4


class Shot:
    def __init__(self, frame: Frame, zone: Zone, view: View | None) -> None:
        self.offset_s = frame.offset_s
        self.view = view
        self.number: int | None = None  # among the pictures processed; None if passed over
        self.shift_xy = np.zeros(2)
        self._zone = zone
        self._picture: Picture | None = frame.picture
        self._working: Array | None = None
        self._detail: Array | None = None
        self._display_jpeg: Array | None = None

    def working(self) -> Array:
        if self._working is None:
            self._working = self._of_zone(self._zone.size)
        return self._working

    def glance(self) -> Array:
        size = self._zone.size[0] // GLANCE_SHRINK, self._zone.size[1] // GLANCE_SHRINK
        if self._picture is None:
            return cv2.resize(self.working(), size, interpolation=cv2.INTER_AREA)
        return self._of_zone(size)

    def detail(self) -> Array:
        if self._detail is None:
            scale = min(DETAIL, 1 / self._zone.enlargement)
            if scale < 1.2 or self._picture is None:
                return self.working()
            width, height = self._zone.size
            self._detail = self._of_zone((round(width * scale), round(height * scale)))
        return self._detail

    def display(self) -> Array:
        if self._picture is None:
            assert self._display_jpeg is not None
            return np.asarray(cv2.imdecode(self._display_jpeg, cv2.IMREAD_COLOR))
        width, height = self._picture.size
        scale = np.clip(max(width, height), *DISPLAY_WIDTH_PX) / max(width, height)
        return self._picture.bgr((round(width * scale / 2) * 2, round(height * scale / 2) * 2))

    def shrink(self, keep_detail: bool) -> None:
        """Let go of the full picture: seconds of them would fill the memory."""
        self.working()
        if keep_detail:
            self.detail()
        if self.view:
            self._display_jpeg = cv2.imencode(".jpg", self.display())[1]
        self._picture = None

    def crop(self, box_xyxy: Array) -> Array:
        """A vehicle with a margin round it, given its box in the working picture."""
        detail = self.detail()
        limit = np.array(detail.shape[1::-1])
        box = (box_xyxy.reshape(2, 2) + self.shift_xy + 0.5) * limit / self._zone.size
        margin = CROP_MARGIN * (box[1] - box[0])
        left, top = np.clip(box[0] - margin, 0, limit - 2).astype(int)
        right, bottom = np.maximum(np.ceil(box[1] + margin), [left + 2, top + 2]).astype(int)
        return detail[top:bottom, left:right]

    def _of_zone(self, size: Size) -> Array:
        assert self._picture is not None
        return self._picture.bgr(size, self._zone.region)
