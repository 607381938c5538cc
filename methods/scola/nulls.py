"""Null models: the correlations expected with no network behind them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...cohorts import to_edges

_MAX_NEWTON_STEPS = 500


class Null(NamedTuple):
    correlation: np.ndarray
    n_parameters: int


def white_noise(correlation: np.ndarray) -> Null:
    """Independent nodes."""
    return Null(np.eye(len(correlation)), 0)


def hqs(correlation: np.ndarray) -> Null:
    """Every pair has the mean correlation."""
    expected = np.full_like(correlation, to_edges(correlation).mean())
    np.fill_diagonal(expected, 1)
    return Null(expected, 1)


def configuration(correlation: np.ndarray) -> Null:
    """The maximum-entropy matrix with the same diagonal and row sums.

    Its inverse is diag(a) + b_i + b_j. Finding a and b is a self-concordant problem, so damped
    Newton steps converge from any start and keep the matrix positive definite.
    """
    n_nodes = len(correlation)
    if n_nodes <= 3:  # As many constraints as correlations.
        return Null(correlation, n_nodes)
    precision = np.linalg.inv(hqs(correlation).correlation)
    for _ in range(_MAX_NEWTON_STEPS):
        expected = np.linalg.inv(precision)
        sums = expected.sum(axis=1)
        gradient = np.concatenate([1 - expected.diagonal(), 2 * (correlation.sum(axis=1) - sums)])
        mixed = 2 * expected * sums[:, None]
        hessian = np.block(
            [[expected**2, mixed], [mixed.T, 2 * (expected * sums.sum() + np.outer(sums, sums))]]
        )
        step = np.linalg.solve(hessian, gradient)
        decrement = np.sqrt(abs(gradient @ step))
        if decrement < 1e-7:
            break
        a, b = np.split(step / (1 + decrement), 2)
        precision -= np.diag(a) + np.add.outer(b, b)
    expected = (expected + expected.T) / 2
    scale = np.sqrt(expected.diagonal())
    return Null(expected / np.outer(scale, scale), n_nodes)


NULL_MODELS: dict[str, Callable[[np.ndarray], Null]] = {
    "white_noise": white_noise,
    "hqs": hqs,
    "configuration": configuration,
}
