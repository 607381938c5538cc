"""The kernel score test as published: Davies's bound over a grid of bandwidths."""

import math

import numpy as np
from numba import njit

from .outcome_model import OutcomeModel

_GRID_POINTS = 5_000
_SERIES_TERMS = 12  # exp(x) to 2e-10 for |x| <= 1


def davies_bound(scores: np.ndarray) -> float:
    highest, variation = scores.max(), np.abs(np.diff(scores)).sum()
    upcrossings = variation * math.exp(-(highest**2) / 2) / math.sqrt(8 * math.pi)
    return min(1.0, float(math.erfc(highest / math.sqrt(2)) / 2 + upcrossings))


def published_bandwidths(distances: np.ndarray) -> np.ndarray:
    smallest, largest = _row_gap_range(distances, (1e-10 * distances.max()) ** 2 * len(distances))
    return np.linspace(0.1 * smallest, 100 * largest, _GRID_POINTS)


def score_process(
    squared: np.ndarray, bandwidths: np.ndarray, model: OutcomeModel, deviations: np.ndarray
) -> np.ndarray:
    """The standardised score of exp(-squared / bandwidth), for each of the ascending bandwidths.

    A score is unchanged when its kernel is scaled or shifted. So all but the first few kernels
    are a short power series in the centred distances, and share the moments of its terms.
    """
    basis = model.basis(deviations)
    pearson = np.divide(
        model.residuals, deviations, out=np.zeros(len(squared)), where=deviations > 0
    )
    weights = np.outer(deviations, deviations)
    middle = squared.max() / 2
    narrow, wide = np.split(bandwidths, [np.searchsorted(bandwidths, middle)])

    kernels = np.multiply.outer(-1 / narrow, squared)
    np.exp(np.maximum(kernels, -100, out=kernels), out=kernels)  # underflow is slow
    kernels *= weights
    excess, covariance = _moments(kernels, pearson, basis)
    narrow_scores = _standardise(excess, covariance.diagonal())
    del kernels

    centred = 1 - squared / middle
    terms = np.empty((_SERIES_TERMS, *squared.shape))
    factors = np.empty((_SERIES_TERMS, len(wide)))
    terms[0], factors[0], rates = weights * centred, 1, middle / wide
    for power in range(1, _SERIES_TERMS):
        np.multiply(terms[power - 1], centred, out=terms[power])
        np.multiply(factors[power - 1], rates / (power + 1), out=factors[power])
    excess, covariance = _moments(terms, pearson, basis)
    variances = np.einsum("tb,tb->b", covariance @ factors, factors)
    return np.append(narrow_scores, _standardise(excess @ factors, variances))


def _moments(
    kernels: np.ndarray, pearson: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each weighted kernel's score less its null mean, and the scores' null covariance."""

    def inner_products(stack: np.ndarray) -> np.ndarray:
        flat = stack.reshape(len(stack), math.prod(stack.shape[1:]))
        return flat @ flat.T

    one_sided = kernels @ basis
    two_sided = basis.T @ one_sided
    means = np.einsum("kii->k", kernels) - np.einsum("kii->k", two_sided)
    whole = inner_products(kernels)
    projected = whole - 2 * inner_products(one_sided) + inner_products(two_sided)
    # Only rounding noise is left of a kernel that the covariates explain.
    left = projected.diagonal() > 1e-12 * whole.diagonal()
    return (kernels @ pearson @ pearson - means) * left, 2 * projected * np.outer(left, left)


def _standardise(excess: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return excess / np.sqrt(np.where(variances > 0, variances, np.inf))


@njit(cache=True, fastmath={"reassoc", "contract"})
def _row_gap_range(distances: np.ndarray, noise: float) -> tuple[float, float]:
    """The least above `noise`, and the greatest, squared Euclidean distance between two rows."""
    smallest, largest = np.inf, 0.0
    for first in range(len(distances)):
        for second in range(first):
            gap = 0.0
            for column in range(len(distances)):
                gap += (distances[first, column] - distances[second, column]) ** 2
            largest = max(largest, gap)
            if gap > noise:
                smallest = min(smallest, gap)
    return smallest, largest
