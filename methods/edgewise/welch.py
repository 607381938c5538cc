"""Edge statistics that allow for unequal variances: the HC2 sandwich, with no residuals formed.

For data y, orthonormal columns Q, b = Q'y and weights w (W on a diagonal), the weighted sum of
squared residuals is w'y^2 - b'A'y with A = 2WQ - QQ'WQ. Both terms are products with the data.
"""

from typing import Literal

import numpy as np
from numba import njit

from ...cohorts import Design

Variance = Literal["auto", "pooled", "welch"]


def needs_welch(variance: Variance, design: Design) -> bool:
    """`auto` takes Welch's variance for groups of unequal size."""
    unequal = design.groups is not None and np.ptp(np.bincount(design.groups)) > 0
    return bool(variance == "welch" or (variance == "auto" and unequal))


class Sandwich:
    """The weights and columns whose products with the data give each edge's covariance."""

    df: float
    """Satterthwaite's degrees of freedom, for errors of equal variance."""

    def __init__(self, fitted: np.ndarray, tested: np.ndarray, slack: np.ndarray) -> None:
        """`tested` holds the first rows of `fitted`, before any rotation; `slack`, 1 - leverage."""
        n_tested = len(tested)
        inflation = np.divide(1, slack, out=np.zeros_like(slack), where=slack > 1e-9)
        first, second = np.triu_indices(n_tested)
        self.weights = tested[first] * tested[second] * inflation
        self._n_tested, self._n_fitted, self._floor = n_tested, len(fitted), 1e-6 / len(slack)
        typical = self.weights[first == second].mean(axis=0)
        self.df = float((typical @ slack) ** 2 / (typical**2 @ slack))
        corrections = [2 * fitted * w - (fitted * w) @ fitted.T @ fitted for w in self.weights]
        self.columns = np.vstack([fitted, *corrections])

    def statistics(self, products: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """t or F from data x `columns` and squared data x `weights`, which are overwritten."""
        _subtract_fitted(covariance, products, self._n_fitted)
        return _studentise(products[: self._n_tested], covariance, self._floor)


@njit(cache=True)
def _subtract_fitted(covariance: np.ndarray, products: np.ndarray, n_fitted: int) -> None:
    for entry in range(len(covariance)):
        for row in range(n_fitted):
            for i in range(products.shape[1]):
                covariance[entry, i] -= products[row, i] * products[(1 + entry) * n_fitted + row, i]


def _studentise(effects: np.ndarray, covariance: np.ndarray, floor: float) -> np.ndarray:
    """t, or the Wald F, by Gaussian elimination of every edge's upper triangle at once."""
    n_tested = len(effects)
    rows = np.split(covariance, np.cumsum(np.arange(n_tested, 1, -1)))
    for j, row in enumerate(rows):
        pivot = np.maximum(row[0], floor, out=row[0])
        for k in range(1, len(row)):
            # Rounding must not push a correlation beyond 1 where the covariance is singular.
            bound = np.sqrt(pivot * np.maximum(rows[j + k][0], 0))
            row[k].clip(-bound, bound, out=row[k])
        for k in range(1, len(row)):
            effects[j + k] -= row[k] / pivot * effects[j]
            rows[j + k] -= row[k] / pivot * row[k:]
        effects[j] /= np.sqrt(pivot, out=pivot)
    return effects[0] if n_tested == 1 else np.mean(effects**2, axis=0)
