"""The Gaussian likelihood of null + weights, maximised under an adaptive lasso on the weights.

The objective, loss + penalty * sum(|weights| / (sample - null)^2), is not convex. Each fit is the
local minimum reached from the fit before it, starting from the empty network.
"""

import math
from collections.abc import Iterator

import numpy as np
from numba import njit

from ...cohorts import edge_pairs

_PENALTY_RATIO = 0.75
_MAX_PENALTIES = 50
_MAX_STEPS = 500


def lasso_path(
    sample: np.ndarray, null: np.ndarray, tolerance: float
) -> Iterator[tuple[float, np.ndarray]]:
    """(penalty, weights) for falling penalties. Both matrices must be positive definite."""
    costs = 1 / np.maximum((sample - null) ** 2, 1e-20)
    pairs = edge_pairs(len(sample))
    # Visiting pairs by deviation rather than by index makes the order of nodes irrelevant.
    pairs = pairs[np.argsort(costs[*pairs.T], kind="stable")]
    weights = np.zeros_like(sample)
    _, precision = loss_and_precision(sample, null)
    penalty = float((np.abs(precision - precision @ sample @ precision) / costs).max())
    for _ in range(_MAX_PENALTIES):
        yield penalty, weights
        penalty *= _PENALTY_RATIO
        weights = _fit(sample, null, weights, penalty * costs, pairs, tolerance)


def loss_and_precision(sample: np.ndarray, model: np.ndarray) -> tuple[float, np.ndarray]:
    """log det(model) + tr(model^-1 sample), infinite unless the model is positive definite."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(model, lower=True)
    if failed:
        return math.inf, np.full_like(model, np.nan)
    root, _ = lapack.dtrtri(factor, lower=True)
    precision = root.T @ root
    return 2 * np.log(factor.diagonal()).sum() + np.vdot(precision, sample), precision


def _fit(
    sample: np.ndarray,
    null: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    pairs: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Proximal Newton steps from `weights`, until one promises less than `tolerance`."""
    loss, precision = loss_and_precision(sample, null + weights)
    sandwich = precision @ sample @ precision
    momentum = np.zeros_like(weights)
    reach = 1.0
    for _ in range(_MAX_STEPS):
        trial = _sweep(weights, momentum, precision, sandwich, penalties, pairs, reach)
        step = trial - weights
        penalty_saved = np.vdot(penalties, np.abs(weights) - np.abs(trial))
        promised = penalty_saved - np.vdot(precision - sandwich, step)
        converged = promised <= tolerance * reach and not momentum.any()
        trial_loss, trial_precision = loss_and_precision(sample, null + trial)
        improved = trial_loss < loss + penalty_saved
        if improved:
            weights, loss, precision = trial, trial_loss, trial_precision
            sandwich = precision @ sample @ precision
            reach = min(1.0, 1.5 * reach)
        elif not momentum.any():
            # Solving again, unlike stepping back along a line, leaves dropped edges exactly zero.
            reach /= 2
        if converged:
            break
        momentum = step * ((weights != 0) & improved & (promised > tolerance))
    return weights


@njit(cache=True, fastmath={"reassoc", "contract"})
def _sweep(
    weights: np.ndarray,
    momentum: np.ndarray,
    precision: np.ndarray,
    sandwich: np.ndarray,
    penalties: np.ndarray,
    pairs: np.ndarray,
    reach: float,
) -> np.ndarray:
    """One pass of coordinate descent, from weights + momentum, on a quadratic model of the loss.

    The curvature along a step D is tr(D precision D sandwich) / reach. This is the mean of the
    observed and the expected information, and unlike the former it is always positive.
    """
    n_nodes = len(weights)
    trial = weights + momentum
    moved = momentum @ precision  # Kept equal to (trial - weights) @ precision.
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        gradient = precision[i, j] - sandwich[i, j]
        if weights[i, j] == 0 and abs(gradient) <= penalties[i, j]:
            continue
        curvature = precision[i, j] * sandwich[i, j] + 0.5 * (
            precision[i, i] * sandwich[j, j] + precision[j, j] * sandwich[i, i]
        )
        slope = reach * gradient
        for k in range(n_nodes):
            slope += 0.5 * (sandwich[j, k] * moved[k, i] + sandwich[i, k] * moved[k, j])
        unpenalised = trial[i, j] - slope / curvature
        threshold = reach * penalties[i, j] / curvature
        weight = unpenalised - min(max(unpenalised, -threshold), threshold)
        change = weight - trial[i, j]
        trial[i, j] = trial[j, i] = weight
        for k in range(n_nodes):
            moved[i, k] += change * precision[j, k]
        for k in range(n_nodes):
            moved[j, k] += change * precision[i, k]
    return trial
