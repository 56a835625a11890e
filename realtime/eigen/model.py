"""A trained model: crops -> eigen-vehicle coefficients -> SVM -> a vote over the track."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from realtime.eigen import features
from realtime.eigen.parts import EigenVehicles, Svm, Traffic, softmax
from realtime.errors import UserError
from realtime.records import UNKNOWN, Array

FORMAT = 1
BACKGROUND = "background"
PEDESTRIAN = "pedestrian"

# Crops of one track share their errors: n of them are worth n / (1 + this * (n - 1)) separate ones.
CROP_CORRELATION = 0.7
# A pedestrian is not counted, and a rider looks much like one, so doubt goes to the vehicle.
SURE_PEDESTRIAN = 0.9
# Under this probability, the likeliest class is a guess.
LEAST_CONFIDENCE = 0.3


class Verdict(NamedTuple):
    vehicle_class: str
    confidence: float
    vehicle_probability: float  # that it is anything but background


@dataclass(frozen=True, eq=False)
class Model:
    classes: tuple[str, ...]
    eigen: EigenVehicles
    svm: Svm
    traffic: Traffic

    def points(self, crops_bgr: Sequence[Array]) -> Array:
        """Where the crops lie in the space of the SVM's kernel."""
        return np.asarray(self.eigen.coefficients(features.describe(crops_bgr)) @ self.svm.metric)

    def probabilities(self, crops_bgr: Sequence[Array]) -> Array:
        """(crops, classes), from looks alone. A crop is a box with a 10% margin, at any size."""
        return softmax(self.svm.scores(self.points(crops_bgr)))

    def vote(self, probabilities: Array, relative_size: float | None) -> Verdict:
        """Type one vehicle from its crops' probabilities and its box area over a car's."""
        crops = len(probabilities)
        if not crops:
            return Verdict(UNKNOWN, 0.0, 1.0)
        looks = np.log(np.maximum(probabilities, 1e-12), dtype=float).sum(axis=0)
        looks /= 1 + CROP_CORRELATION * (crops - 1)
        scores = looks + self.traffic.scores(relative_size)
        real = np.array(self.classes) != BACKGROUND
        vehicle_probability = float(softmax(scores)[real].sum())
        chances = softmax(np.where(real, scores, -np.inf))
        best, second = np.argsort(-chances)[:2]
        if self.classes[best] == PEDESTRIAN and chances[best] < SURE_PEDESTRIAN and real[second]:
            chances[second] += chances[best] / 2
            best = second
        name = self.classes[best] if chances[best] >= LEAST_CONFIDENCE else UNKNOWN
        return Verdict(name, float(chances[best]), vehicle_probability)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models that could type a vehicle differently."""
        digest = hashlib.sha256(repr(self.classes).encode())
        for array in self.svm.weights, self.svm.bias, *vars(self.traffic).values():
            digest.update(array.astype(np.float32).tobytes())
        return digest.hexdigest()[:16]

    def save(self, path: Path | str) -> None:
        arrays: dict[str, Any] = {"format": FORMAT, "classes": self.classes}
        for part in PARTS:
            for name, array in vars(getattr(self, part)).items():
                arrays[f"{part}.{name}"] = array.astype("f2" if name == "basis" else "f4")
        # Written aside first, so that a full disk cannot spoil the model already there.
        draft = Path(f"{path}.part")
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez(file, **arrays)
            draft.replace(path)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}; choose another") from error

    @staticmethod
    def load(path: Path | str) -> "Model":
        try:
            with np.load(path, allow_pickle=False) as file:
                if file["format"] > FORMAT:
                    raise UserError(f"the model {path} is of a newer format; upgrade eigentraffic")
                parts = {
                    part: kind(*(file[f"{part}.{f.name}"].astype("f4") for f in fields(kind)))
                    for part, kind in PARTS.items()
                }
                return Model(tuple(file["classes"].tolist()), **parts)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise UserError(f"{path} is damaged or is not a model; train it again") from error


PARTS: dict[str, Any] = {"eigen": EigenVehicles, "svm": Svm, "traffic": Traffic}
