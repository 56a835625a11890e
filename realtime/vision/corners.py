"""Corners on the foreground, followed from picture to picture, with a few seconds of history."""

import cv2
import numpy as np

from realtime.records import Array
from realtime.vision.background import Foreground
from realtime.vision.zone import Zone

# Pictures of history: the evidence on which corners are grouped into vehicles.
HISTORY = 32
# A corner keeps its slot until it has left the history.
SLOTS = 4096
# Corners followed at once, per pixel of zone; bounds the cost of a jam.
MOST_CORNERS_PER_PIXEL = 0.008
SPACING_PX = 4
# FAST's contrast threshold, in grey levels. Low, for dark cars in shade.
CORNER_CONTRAST = 8
MOST_NEW_CORNERS = 60
FLOW_WINDOW_PX = 9
# Followed back, a true match returns to within this of its start, plus a share of its step.
RETURN_PX = 1.0
RETURN_SHARE = 0.05
# A new corner starts at the speed of one this near, or fast traffic would outrun the search.
NEIGHBOUR_PX = 25
# A corner that has come this far is on something that drives.
TRAVELLED_PX = 8
# One that has not, after this long, is on the road or a ghost and gives up its place.
SLOWEST_PX_PER_S = 2.0
LONGEST_STEP_S = 0.4
CELL_PX = 16
# A vehicle that stands this long is parked, and may sink into the background.
PARKED_S = 600.0

FLOW = {"criteria": (3, 8, 0.05), "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}


class Corners:
    """Arrays are indexed by slot; those with history by `picture % HISTORY` first."""

    def __init__(self, zone: Zone) -> None:
        width, height = zone.size
        self.now = -1  # the latest picture's number
        self.offsets_s = np.zeros(HISTORY)
        self.greys = np.zeros((HISTORY, height, width), np.uint8)
        self.differences = np.zeros_like(self.greys)
        self.blobs = np.zeros_like(self.greys)
        self.blob_boxes = np.zeros((HISTORY, 256, 4), np.int16)
        # Places are complex, x + iy, so that a distance is abs() and a gather is one index.
        self.places = np.zeros((HISTORY, SLOTS), np.complex64)
        self.first = np.zeros(SLOTS, int)  # the picture in which each was found
        self.last = np.full(SLOTS, -HISTORY - 1)
        self.birthplace = np.zeros(SLOTS, np.complex64)
        self.travelled = np.zeros(SLOTS, bool)
        self.live = np.zeros(0, np.intp)
        self._velocity = np.zeros(SLOTS, np.complex64)  # pixels a second
        self._rest = np.zeros(SLOTS, np.complex64)
        self._rest_since_s = np.zeros(SLOTS)
        self._seeding = zone.seeding
        self._most = int(MOST_CORNERS_PER_PIXEL * width * height)
        self._usual_velocity = np.zeros((height // CELL_PX + 1, width // CELL_PX + 1), np.complex64)
        self.last_motion = -HISTORY

    def update(self, offset_s: float, foreground: Foreground) -> None:
        before = self.now % HISTORY
        self.now += 1
        row = self.now % HISTORY
        self.offsets_s[row] = offset_s
        self.greys[row] = foreground.grey
        self.differences[row] = foreground.difference
        self.blobs[row] = cv2.dilate(foreground.blobs, None)
        self.blob_boxes[row] = foreground.blob_boxes
        if len(self.live):
            self._follow(before, row)
            self._retire_idlers(row)
        self._seed(row, foreground)

    def on_vehicles_xy(self) -> Array:
        return to_xy(self.places[self.now % HISTORY, self.live[self.travelled[self.live]]])

    def at(self, pictures: Array | int, slots: Array) -> Array:
        """Places in the given pictures, which must lie in each corner's life and the history."""
        return self.places.take(pictures % HISTORY * SLOTS + slots)

    def _follow(self, before: int, row: int) -> None:
        elapsed_s = np.float32(min(self.offsets_s[row] - self.offsets_s[before], LONGEST_STEP_S))
        start = self.places[before, self.live]
        expected = self._velocity[self.live] * elapsed_s
        end, kept = _flow(self.greys[before], self.greys[row], start, start + expected)
        height, width = self.greys.shape[1:]
        kept &= (end.real >= 0) & (end.real < width - 1) & (end.imag >= 0) & (end.imag < height - 1)
        kept[kept] = self.blobs[row].take(pixel_index(end[kept], width)) > 0
        step = end - start
        allowed = RETURN_PX + RETURN_SHARE * abs(step)
        # A corner that went where it was expected to needs no second opinion.
        doubtful = np.flatnonzero(kept & (abs(step - expected) > P["doubt"] * allowed))
        if len(doubtful):
            there = end[doubtful]
            back, found = _flow(
                self.greys[row], self.greys[before], there, there - expected[doubtful]
            )
            kept[doubtful] = found & (abs(back - start[doubtful]) < allowed[doubtful])
        self.live = self.live[kept]
        self.places[row, self.live] = end[kept]
        self._velocity[self.live] = step[kept] / elapsed_s
        self.last[self.live] = self.now

    def _retire_idlers(self, row: int) -> None:
        places = self.places[row, self.live]
        away = abs(places - self._rest[self.live])
        moved = away > TRAVELLED_PX
        movers = self.live[moved]
        seasoned = movers[self.now - self.first[movers] > 2]
        self._usual_velocity[_cells(self.places[row, seasoned])] = self._velocity[seasoned]
        self.travelled[movers] = True
        self._rest[movers] = places[moved]
        self._rest_since_s[movers] = self.offsets_s[row]
        if len(movers):
            self.last_motion = self.now
        patience_s = np.where(self.travelled[self.live], PARKED_S, (away + 0.5) / SLOWEST_PX_PER_S)
        self.live = self.live[self.offsets_s[row] - self._rest_since_s[self.live] < patience_s]

    def _seed(self, row: int, foreground: Foreground) -> None:
        room = min(self._most - len(self.live), P["new"])
        if room <= 0 or self.now % P["every"]:
            return
        width = foreground.grey.shape[1]
        others = self.places[row, self.live]
        taken = np.zeros_like(foreground.grey)
        taken.put(pixel_index(others, width), 255)
        taken = cv2.dilate(taken, np.ones((2 * P["sp"] - 1,) * 2, np.uint8))
        free = cv2.subtract(cv2.min(foreground.blobs, self._seeding), taken)
        change = cv2.absdiff(foreground.grey, self.greys[(self.now - 2) % HISTORY])
        free = cv2.min(free, cv2.compare(cv2.dilate(change, None), P["chg"], cv2.CMP_GT))
        x, y, w, h = cv2.boundingRect(free)
        if min(w, h) < 3:
            return
        x, y = max(x - 2, 0), max(y - 2, 0)
        window = np.s_[y : y + h + 4, x : x + w + 4]
        found, strength = cv2.goodFeaturesToTrackWithQuality(
            foreground.grey[window], room, P["q"], P["sp"], free[window]
        )
        if found is None:
            return
        found = found[strength.ravel() > P["abs"]]
        slots = np.flatnonzero(self.last < self.now - HISTORY)[: len(found)]
        places = found.view(np.complex64).ravel()[: len(slots)] + np.complex64(x + 1j * y)
        self._velocity[slots] = self._usual_velocity[_cells(places)] * P["usual"]
        guides = self.live[self.travelled[self.live]] if P["trav"] else self.live
        if len(guides) and len(slots):
            distance = abs(places[:, None] - self.places[row, guides])
            near = distance.min(1) < NEIGHBOUR_PX
            self._velocity[slots[near]] = self._velocity[guides[distance.argmin(1)[near]]]
        self.places[row, slots] = self.birthplace[slots] = self._rest[slots] = places
        self.first[slots] = self.last[slots] = self.now
        self.travelled[slots] = False
        self._rest_since_s[slots] = self.offsets_s[row]
        self.live = np.concatenate([self.live, slots])


P = dict(
    lv=3, every=2, sp=4, q=0.01, win=8, doubt=0.7, chg=8, abs=0.0002, usual=1, trav=1, new=60, it=8
)


def _cells(places: Array) -> tuple[Array, Array]:
    return places.imag.astype(int) // CELL_PX, places.real.astype(int) // CELL_PX


def to_xy(places: Array) -> Array:
    return np.ascontiguousarray(places, np.complex64)[..., None].view(np.float32)


def pixel_index(places: Array, width: int) -> Array:
    """Indices into a flattened picture."""
    return (places.imag + 0.5).astype(np.int32) * width + (places.real + 0.5).astype(np.int32)


def _flow(before: Array, after: Array, start: Array, guess: Array) -> tuple[Array, Array]:
    window = (P["win"], P["win"])
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, to_xy(start), to_xy(guess), winSize=window, maxLevel=P["lv"], **FLOW
    )
    return end.view(np.complex64).ravel(), found.ravel() > 0
