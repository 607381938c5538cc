"""Edges as the permutation engine takes them: free of the nuisance model, and of unit length."""

import numpy as np
from numba import njit


def unit_residuals(
    networks: np.ndarray, pairs: np.ndarray, scales: np.ndarray, nuisance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Subjects x `pairs` of residuals from orthonormal columns, and their lengths before scaling.

    `pairs` are consecutive edges. Subjects are first divided by `scales`. An edge with nothing but
    rounding left becomes zero.
    """
    rounding = 1e-6 if networks.dtype == np.float32 else 1e-11
    if networks.dtype not in (np.float32, np.float64):
        top = pairs[0, 0]
        networks, pairs = networks[:, top : pairs[-1, 0] + 1].astype(float), pairs - [top, 0]
    frozen = networks.view()
    frozen.flags.writeable = False  # spares numba a second compilation
    return _unit_residuals(frozen, pairs, scales, nuisance.copy(), rounding)


@njit(cache=True, error_model="numpy")
def _unit_residuals(
    networks: np.ndarray,
    pairs: np.ndarray,
    scales: np.ndarray,
    nuisance: np.ndarray,
    rounding: float,
) -> tuple[np.ndarray, np.ndarray]:
    n_edges = len(pairs)
    edges, fitted = np.empty((len(networks), n_edges)), np.zeros((nuisance.shape[1], n_edges))
    for subject in range(len(networks)):
        weight, start = 1 / scales[subject], 0
        while start < n_edges:  # a row's edges lie side by side
            values = networks[subject, pairs[start, 0], pairs[start, 1] :]
            run = edges[subject, start : start + len(values)]
            for edge in range(len(run)):
                run[edge] = values[edge] * weight
            start += len(run)
        for column in range(len(fitted)):
            for edge in range(n_edges):
                fitted[column, edge] += nuisance[subject, column] * edges[subject, edge]
    squares = np.zeros(n_edges)
    for subject in range(len(networks)):
        for column in range(len(fitted)):
            for edge in range(n_edges):
                edges[subject, edge] -= nuisance[subject, column] * fitted[column, edge]
        for edge in range(n_edges):
            squares[edge] += edges[subject, edge] ** 2
    norms = np.sqrt(squares * (squares > rounding**2 * (fitted * fitted).sum(axis=0)))
    inverses = np.where(norms > 0, 1 / norms, 0)
    for subject in range(len(networks)):
        for edge in range(n_edges):
            edges[subject, edge] *= inverses[edge]
    return edges, norms
