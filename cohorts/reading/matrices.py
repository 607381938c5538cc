"""One subject's matrix, as stored, to a full symmetric one."""

from typing import NamedTuple

import numpy as np

from ..cohort import Scale
from ..edges import count_nodes, to_networks
from ..errors import InputError
from .grids import Grid, Labels
from .options import DataOptions

_ROUNDING = 1e-5


class Network(NamedTuple):
    weights: np.ndarray
    """Symmetric, with a zero diagonal, and NaN where a value is missing."""
    scale: Scale
    labels: Labels = None
    n_frames: int | None = None
    note: str = ""


def network_from_matrix(grid: Grid, source: str, options: DataOptions) -> Network:
    weights, note = np.array(grid.values, float).squeeze(), ""
    labels = grid.columns or grid.rows
    if weights.ndim == 1 and count_nodes(len(weights)) > 2:
        weights, labels = _from_edges(weights, options), None
        note = f"Edge vectors were read as the {options.edge_order} triangle, row by row."
    if weights.ndim != 2 or not weights.shape[0] == weights.shape[1] > 1:
        raise InputError(
            f"{source} is {' x '.join(map(str, grid.values.shape))}, not one square matrix or edge "
            "vector; a stack must be the only file, and time series go in data.timeseries"
        )
    if labels and grid.rows and grid.rows != labels and sorted(grid.rows) == sorted(labels):
        raise InputError(f"{source} has its rows and columns in different orders; sort them alike")
    diagonal = weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    weights[np.isinf(weights)] = np.nan
    if not np.array_equal(weights, weights.T):
        weights, note = _symmetric(weights, source, options, note)

    sizes = np.abs(weights)
    linked = sizes > 0
    degrees = np.count_nonzero(linked, axis=1)
    fractional = bool((linked & (weights != np.round(weights))).any())
    scale = _scale(diagonal[degrees > 0], np.nanmax(sizes), fractional, source, options)
    # In a dense matrix a row of zeros is an empty region; in a sparse one, an isolated node.
    n_linked = np.count_nonzero(degrees)
    dense = n_linked > 2 and degrees.sum() >= 0.95 * n_linked * (n_linked - 1)
    blank = n_linked == 0 and options.scale != "weight"
    if blank or (dense and fractional and options.scale != "weight"):
        weights[degrees == 0] = weights[:, degrees == 0] = np.nan
        np.fill_diagonal(weights, 0)
    return Network(weights, scale, labels, None, note)


def _from_edges(edges: np.ndarray, options: DataOptions) -> np.ndarray:
    if options.edge_order == "upper":
        return to_networks(edges)
    # The lower triangle row by row is the upper one read backwards, with the nodes reversed.
    return to_networks(edges[::-1])[::-1, ::-1].copy()


def _symmetric(
    weights: np.ndarray, source: str, options: DataOptions, note: str
) -> tuple[np.ndarray, str]:
    below = np.tri(len(weights), k=-1, dtype=bool)
    linked = np.abs(weights) > 0
    in_lower, in_upper = linked[below].any(), linked[below.T].any()
    if in_lower != in_upper:
        mirrored = np.where(below if in_lower else below.T, weights, weights.T)
        return mirrored, "Triangular matrices were mirrored."
    gaps = np.fmax(np.abs(weights - weights.T), 0)  # a missing value is no gap
    if gaps.max() > _ROUNDING * np.nanmax(np.abs(weights)):
        if not options.symmetrize:
            i, j = np.unravel_index(gaps.argmax(), gaps.shape)
            raise InputError(
                f"{source} is asymmetric (row {i + 1}, column {j + 1} is {weights[i, j]:g} and its "
                f"mirror is {weights[j, i]:g}); set data.symmetrize to mean or max"
            )
        how = "larger" if options.symmetrize == "max" else "mean"
        note = f"Asymmetric matrices were made symmetric by the {how} of the two directions."
    if options.symmetrize == "max":
        return np.maximum(weights, weights.T), note
    return (weights + weights.T) / 2, note


def _scale(
    diagonal: np.ndarray, largest: float, fractional: bool, source: str, options: DataOptions
) -> Scale:
    """Values alone cannot tell r from z, so only the diagonal counts as evidence."""
    infinite = len(diagonal) > 0 and 2 * np.isposinf(diagonal).sum() > len(diagonal)
    bounded = largest <= 1 + _ROUNDING
    if options.scale == "correlation" and (infinite or not bounded):
        found = "an infinite diagonal" if infinite else f"a value of size {largest:g}"
        raise InputError(f"{source} has {found}, so no correlations; try data.scale=fisher_z")
    if options.scale != "auto":
        return options.scale
    if infinite and fractional:
        return "fisher_z"
    unit = 2 * np.isclose(diagonal, 1, rtol=0, atol=1e-4).sum() > len(diagonal)
    return "correlation" if unit and bounded and fractional else "weight"
