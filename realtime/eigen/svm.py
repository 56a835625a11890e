"""Fit the eigen-vehicles, and the RBF support vector machine on their coefficients.

libsvm would keep most of a large, noisy training set as support vectors, too many to ship or to
apply in time. So the support vectors are fixed at a chosen number, and the machine is solved in
the primal over all the crops: a reduced SVM.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from realtime.eigen.parts import EigenVehicles, Svm, likeness
from realtime.records import Array

SUPPORT_VECTORS = 4000  # sets the file's size and the time to type a crop
METRIC_DIMENSIONS = 128
METRIC_ROUNDS = 2
METRIC_CROPS = 30_000  # the metric has few parameters, so a sample of the crops will do
METRIC_SUPPORT_VECTORS = 1500
KERNEL_REACH = 2.0  # the mean of |a - b|^2 over pairs of crops
SMOOTHING = 0.3  # 1 / 2C, for crops of mean weight 1
SOLVER_STEPS = 30
CURVATURE_CROPS = 20_000  # enough to estimate the loss's curvature, which only sets the pace


def fit_eigen_vehicles(x: Array, energy: float) -> EigenVehicles:
    """The fewest principal components of x that hold this share of its variance."""
    mean = x.mean(axis=0)
    centred = x - mean
    variances, basis = np.linalg.eigh((centred.T @ centred).astype(float))
    shares = variances[::-1] / variances.sum()
    kept = min(int(np.searchsorted(np.cumsum(shares), energy)) + 1, len(x) - 1, len(shares))
    return EigenVehicles(mean, np.ascontiguousarray(basis[:, ::-1][:, :kept], "f4"), shares[:kept])


def fit_svm(z: Array, sides: Array, weights: Array) -> Svm:
    """`sides` is (n, classes): 1 for a crop's class, -1 for the others, 0 where it is in doubt."""
    random = np.random.default_rng(0)
    weights = (weights / weights.mean()).astype(np.float32)
    metric = _scaled(np.eye(z.shape[1], dtype=np.float32), z)
    for _ in range(METRIC_ROUNDS):
        some = random.permutation(len(z))[:METRIC_CROPS]
        rough = _solve(z[some], sides[some], weights[some], metric, METRIC_SUPPORT_VECTORS, random)
        metric = _scaled(_telling_directions(rough, z[some[:CURVATURE_CROPS]]), z)
    return _solve(z, sides, weights, metric, SUPPORT_VECTORS, random)


def _scaled(metric: Array, z: Array) -> Array:
    spread = 2 * (z[:CURVATURE_CROPS] @ metric).var(axis=0).sum()
    return np.asarray(metric * np.sqrt(KERNEL_REACH / spread), np.float32)


def _telling_directions(svm: Svm, z: Array) -> Array:
    """A metric that stretches z where the scores change fastest.

    The leading eigen-vehicles are mostly paint, light and viewpoint. Without this they would
    decide which crops are alike.
    """
    points = z @ svm.metric
    kernel = likeness(points, svm.support)
    outer = np.zeros((points.shape[1],) * 2)
    for weights in svm.weights.T:
        slope = kernel @ (weights[:, None] * svm.support) - (kernel @ weights)[:, None] * points
        outer += slope.T @ slope
    strengths, directions = np.linalg.eigh(svm.metric @ outer @ svm.metric.T)
    kept = slice(-METRIC_DIMENSIONS, None)
    return np.asarray(directions[:, kept] * np.abs(strengths[kept]) ** 0.25, np.float32)


def _solve(
    z: Array, sides: Array, weights: Array, metric: Array, count: int, random: np.random.Generator
) -> Svm:
    """Minimise the squared hinge loss plus the machines' norms."""
    points = z @ metric
    count = min(count, len(z))
    chances = weights.astype(float) / weights.sum(dtype=float)
    support = points[random.choice(len(z), count, replace=False, p=chances)]
    kernel = likeness(points, support)
    norm = SMOOTHING * (likeness(support, support) + np.float32(0.01) * np.eye(count, dtype="f4"))

    # In coordinates that undo the curvature, the solver needs tens of steps and not thousands.
    some = random.permutation(len(z))[:CURVATURE_CROPS]
    sample = kernel[some] * np.sqrt(weights[some, None] * np.float32(0.3 * len(z) / len(some)))
    curvature = cholesky((sample.T @ sample).astype(float) + norm).astype(np.float32)

    def unpack(flat: Array) -> Array:
        flat = flat.reshape(count, -1).astype(np.float32)
        return np.asarray(solve_triangular(curvature, flat, check_finite=False))

    def loss(flat: Array) -> tuple[float, Array]:
        alpha = unpack(flat)
        # With a bias of -1, a crop that is like none of the support vectors belongs to no class.
        shortfall = np.maximum(0, np.abs(sides) - sides * (kernel @ alpha - 1))
        pull, smooth = weights[:, None] * shortfall, norm @ alpha
        slope = smooth - ((pull * sides).T @ kernel).T
        slope = solve_triangular(curvature, slope, trans="T", check_finite=False)
        value = (pull * shortfall).sum(dtype=float) + (alpha * smooth).sum(dtype=float)
        return value / 2, slope.ravel().astype(float)

    start = np.zeros(count * sides.shape[1])
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": SOLVER_STEPS})
    return Svm(metric, support, unpack(best.x), np.full(sides.shape[1], -1, np.float32))
