"""The learned parts of a model, in the order that they are applied."""

from dataclasses import dataclass

import numpy as np

from realtime.records import Array

# Degrees of freedom of the sizes' Student t. Its heavy tails stop a box that took in a shadow or
# a neighbour from overruling a clear picture.
SIZE_TAILS = 4


def softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def likeness(points: Array, support: Array, support_squares: Array | None = None) -> Array:
    """The RBF kernel exp(-|point - support|^2), as (points, support)."""
    if support_squares is None:
        support_squares = np.einsum("ij,ij->i", support, support)
    kernel = (2 * points) @ support.T
    kernel -= support_squares
    kernel -= np.einsum("ij,ij->i", points, points)[:, None]
    return np.asarray(np.exp(kernel, out=kernel))


@dataclass(frozen=True)
class EigenVehicles:
    mean: Array  # (length of x,)
    basis: Array  # (length of x, k), an eigen-vehicle in each column
    energy: Array  # (k,), each one's share of the training crops' variance

    def coefficients(self, x: Array) -> Array:
        return np.asarray((x - self.mean) @ self.basis)

    def rebuild(self, z: Array) -> Array:
        """x from its leading coefficients."""
        return np.asarray(self.mean + z @ self.basis[:, : z.shape[-1]].T)


@dataclass(frozen=True)
class Svm:
    """One RBF machine for each class against the rest, sharing their support vectors."""

    metric: Array  # (k, d): takes coefficients to the space in which the kernel measures distance
    support: Array  # (m, d)
    weights: Array  # (m, classes)
    bias: Array  # (classes,)

    def scores(self, points: Array) -> Array:
        """(n, classes). Once calibrated, log-probabilities as if all classes were as common."""
        return np.asarray(likeness(points, self.support) @ self.weights + self.bias)


@dataclass(frozen=True)
class Traffic:
    """What is known of each class before its picture is seen."""

    log_prior: Array  # (classes,)
    log_size: Array  # (classes,), the usual log of relative size
    size_spread: Array  # (classes,); where all classes are alike, size has no say

    def scores(self, relative_size: float | None) -> Array:
        if not relative_size:
            return self.log_prior
        off = (np.log(relative_size) - self.log_size) / self.size_spread
        fit = -(SIZE_TAILS + 1) / 2 * np.log1p(off**2 / SIZE_TAILS) - np.log(self.size_spread)
        return np.asarray(self.log_prior + fit)
