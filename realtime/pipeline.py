"""The one loop: frames -> foreground -> corners -> vehicles -> eigen-vehicles -> crossings."""

import itertools
from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from realtime.counting.counter import Counter
from realtime.counting.sightings import Sightings
from realtime.counting.strips import StripRecorder
from realtime.eigen.model import Model
from realtime.records import Array, Crossing, Frame, Scene, Stages, Step, View
from realtime.settings import Site
from realtime.vision.background import Background
from realtime.vision.corners import HISTORY, Corners, to_xy
from realtime.vision.grouping import Grouper
from realtime.vision.shots import Shot
from realtime.vision.zone import Zone

# Frames closer together than this add cost and no accuracy: 25 a second become 12.5, 30 become 15.
LEAST_PERIOD_S = 0.062
# The background is the median of pictures from the first seconds, which are held back meanwhile.
PRIMING_S = 20.0
LIVE_PRIMING_S = 6.0
PRIMING_SAMPLES = 33
PRIMING_PIXELS = 24_000_000  # bounds the memory that they take
# Corners are grouped once in this many pictures, with the hindsight of LAG more.
MOMENT_PICTURES = 4
LAG = 10
# A crossing is reported within this time, unless the vehicle waits on the line.
SETTLING_S = 3.0


class Pipeline:
    """Counts one source. Give it every frame; call `finish` at a gap and at the end."""

    def __init__(
        self, site: Site, model: Model, *, live: bool = False, first_vehicle: int = 1
    ) -> None:
        self._site, self._model = site, model
        self._priming_s = LIVE_PRIMING_S if live else PRIMING_S
        self._numbers = itertools.count(first_vehicle)
        self._zone: Zone | None = None
        self._held: list[Shot] = []
        self._watch: Watch | None = None
        self._latest_s = -np.inf

    def update(self, frame: Frame, view: View | None = None) -> list[Step]:
        if frame.offset_s - self._latest_s < LEAST_PERIOD_S:
            return []
        self._latest_s = frame.offset_s
        self._zone = self._zone or Zone(self._site.lines, frame.picture.size)
        shot = Shot(frame, self._zone, view)
        if self._watch:
            return self._watch.update(shot)
        shot.shrink(keep_detail=len(self._held) % MOMENT_PICTURES == 0)
        self._held.append(shot)
        pixels = len(self._held) * self._zone.size[0] * self._zone.size[1]
        primed = (
            shot.offset_s - self._held[0].offset_s >= self._priming_s or pixels > PRIMING_PIXELS
        )
        return self._start() if primed else []

    def finish(self) -> list[Step]:
        steps = self._start() if self._held else []
        if self._watch:
            steps += self._watch.finish()
        self._watch = self._zone = None
        self._latest_s = -np.inf
        return steps

    def _start(self) -> list[Step]:
        assert self._zone
        held, self._held = deque(self._held), []
        picks = np.linspace(0, len(held) - 1, PRIMING_SAMPLES).round().astype(int)
        background = Background([held[pick].working() for pick in picks])
        self._watch = Watch(self._site, self._model, self._zone, background, self._numbers)
        steps = []
        while held:
            steps += self._watch.update(held.popleft())
        return steps


class Watch:
    """One unbroken stretch of video with a known background."""

    def __init__(
        self, site: Site, model: Model, zone: Zone, background: Background, numbers: Iterator[int]
    ) -> None:
        self._zone, self._background = zone, background
        self._corners = Corners(zone)
        self._grouper = Grouper()
        self._counter = Counter(site, model, zone, self._corners, numbers)
        self._sightings = Sightings(model, zone, self._corners, self._counter.passings)
        self._strips = StripRecorder(site.lines, zone) if site.pictures.keep else None
        self._undecided: deque[Shot] = deque()
        self._moments: deque[Shot] = deque(maxlen=5)

    def update(self, shot: Shot) -> list[Step]:
        foreground = self._background.subtract(shot.working())
        self._corners.update(shot.offset_s, foreground)
        self._background.learn(shot.offset_s, foreground, self._corners.on_vehicles_xy())
        shot.number, shot.shift_xy = self._corners.now, foreground.shift_xy
        if shot.number % MOMENT_PICTURES == 0:
            self._moments.append(shot)
        self._undecided.append(shot)
        return [self._decide(self._undecided.popleft())] if len(self._undecided) > LAG else []

    def finish(self) -> list[Step]:
        steps = [self._decide(shot) for shot in self._undecided]
        end_s = steps[-1].offset_s
        return [*steps, Step(end_s, end_s, strips=self._strips.finish() if self._strips else ())]

    def _decide(self, shot: Shot) -> Step:
        crossings: list[Crossing] = []
        if shot.number % MOMENT_PICTURES == 0:
            groups = self._grouper.groups(self._corners, shot.number)
            crossings = self._counter.update(groups, shot.number + MOMENT_PICTURES, self._moments)
            if shot.view:
                self._sightings.regroup(groups, shot)
        strips = self._strips.update(shot.offset_s, shot.working()) if self._strips else ()
        scene = self._scene(shot) if shot.view else None
        return Step(shot.offset_s, shot.offset_s - SETTLING_S, tuple(crossings), strips, scene)

    def _scene(self, shot: Shot) -> Scene:
        stages = None
        if shot.view == "stages":
            places, numbers = self._sightings.corner_groups(shot.number)
            mask = cv2.erode(self._corners.blobs[shot.number % HISTORY], None)
            stages = Stages(shot.working(), self._background.bgr, mask, to_xy(places), numbers)
        return Scene(shot.display(), self._zone.region, self._sightings.at(shot.number), stages)
