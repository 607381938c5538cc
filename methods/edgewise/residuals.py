"""Edges as the permutation engine takes them: free of the nuisance model, and of unit length."""

import numpy as np
from numba import njit


def unit_residuals(
    networks: np.ndarray, pairs: np.ndarray, scales: np.ndarray, nuisance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Subjects x `pairs` of residuals from orthonormal columns, and their lengths before scaling.

    Subjects are first divided by `scales`. An edge with nothing but rounding left becomes zero.
    """
    if networks.dtype in (np.float32, np.float64):
        frozen = networks.view()
        frozen.flags.writeable = False  # spares numba a second compilation
        edges = _gather(frozen, pairs, scales)
    else:
        edges = networks[:, *pairs.T].astype(float) / scales[:, None]
    fitted = nuisance.T @ edges
    edges -= np.dot(nuisance, fitted)
    squares = np.einsum("se,se->e", edges, edges)
    rounding = 1e-6 if networks.dtype == np.float32 else 1e-11
    norms = np.sqrt(squares * (squares > rounding**2 * np.einsum("ce,ce->e", fitted, fitted)))
    edges *= np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    return edges, norms


@njit(cache=True)
def _gather(networks: np.ndarray, pairs: np.ndarray, scales: np.ndarray) -> np.ndarray:
    edges = np.empty((len(networks), len(pairs)))
    for subject in range(len(networks)):
        weight = 1 / scales[subject]
        for edge in range(len(pairs)):
            first, second = np.uintp(pairs[edge, 0]), np.uintp(pairs[edge, 1])
            edges[subject, edge] = networks[subject, first, second] * weight
    return edges
