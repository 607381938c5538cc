"""Tabu search for the node set with the greatest total edge weight."""

import numpy as np
from numba import njit

_LANES = 32  # rows are padded to whole vector instructions
_RANGE = 2**28  # bounds a node's gain, in the integers that the search works in
_BARRED = -(2**30)


@njit(cache=True)
def tabu_search(weights: np.ndarray, starts: np.ndarray, patience: int) -> np.ndarray:
    """The best node set met from any start, for each row of `weights` (graphs x edges).

    `starts` is starts x nodes and the result graphs x nodes, both boolean. A walk adds or drops
    the node that gains most, even at a loss, and ends after `patience` moves plus one per two
    members without a new best. With no patience it is a plain local search.
    """
    n_nodes = starts.shape[1]
    width = -(-n_nodes // _LANES) * _LANES
    matrix = np.zeros((width, width), np.int32)
    state = np.zeros((3, width), np.int32)
    best = np.zeros((len(weights), n_nodes), np.bool_)
    for graph in range(len(weights)):
        _quantise(weights[graph], n_nodes, matrix)
        record = 0
        for start in range(len(starts)):
            tenure = 3 + start % 3  # walks that merge would otherwise repeat each other
            record = _walk(matrix, starts[start], tenure, patience, state, best[graph], record)
    return best


@njit(cache=True)
def _quantise(weights: np.ndarray, n_nodes: int, matrix: np.ndarray) -> None:
    """Integer gains never drift, and their maximum compiles to vector instructions."""
    highest, lowest = 0.0, 0.0
    for weight in weights:
        highest, lowest = max(highest, weight), min(lowest, weight)
    # No optimum holds a pair below this floor, so a huge penalty need not cost precision.
    lowest = max(lowest, -highest * n_nodes)
    scale = _RANGE / (n_nodes * max(highest, -lowest)) if highest > 0 else 0.0
    edge = 0
    for row in range(n_nodes):
        for column in range(row + 1, n_nodes):
            # Rounding down keeps out a node that adds exactly nothing.
            weight = np.floor(max(weights[edge], lowest) * scale - 0.5)
            matrix[row, column] = matrix[column, row] = weight
            edge += 1


@njit(cache=True)
def _walk(
    matrix: np.ndarray,
    start: np.ndarray,
    tenure: int,
    patience: int,
    state: np.ndarray,
    best: np.ndarray,
    record: int,
) -> int:
    """Walk from `start`; write any set that beats `record` to `best`, and return the record."""
    width = len(matrix)
    pull = state[0]  # each node's total weight to the members
    sign = state[1]  # 1 outside and -1 inside, so that a move gains sign x pull
    free_at = state[2]
    for node in range(width):
        pull[node], sign[node] = 0, 1
        free_at[node] = 0 if node < len(start) else _RANGE
    value = size = 0
    for node in range(len(start)):
        if start[node]:
            value += pull[node]
            size += 1
            sign[node] = -1
            free_at[node] = 2 if patience else 0
            for other in range(width):
                pull[other] += matrix[node, other]

    peak, last_rise, step = value, 0, np.int32(0)
    while True:
        if value > record:
            record = value
            for node in range(len(best)):
                best[node] = sign[node] < 0
        gain = np.int32(_BARRED)
        for node in range(width):
            offer = np.int32(sign[node] * pull[node])
            gain = max(gain, offer if free_at[node] <= step else np.int32(_BARRED))
        allowed = patience + size // 2 if patience else 0
        if gain == _BARRED or (value + gain <= peak and step - last_rise >= allowed):
            return record
        moved = np.int32(width)
        for node in range(width):
            chosen = (np.int32(sign[node] * pull[node]) == gain) & (free_at[node] <= step)
            moved = min(moved, np.int32(node) if chosen else np.int32(width))
        direction = sign[moved]
        for node in range(width):
            pull[node] += direction * matrix[moved, node]
        sign[moved] = -direction
        size += direction
        value += int(gain)
        step = np.int32(step + 1)
        if patience:
            free_at[moved] = step + tenure
        if value > peak:
            peak, last_rise = value, int(step)
