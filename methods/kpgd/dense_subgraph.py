"""KPGD's search for the nodes that maximise (weight inside - baseline x pairs) / pairs^lambda0.

A set of nodes is one integer key per node. From the high bits down, a key holds whether the node is
outside the set, its weight to the set in fixed point, and its index. The least key is then the
weakest member and the greatest the strongest outsider, each found by a vectorised scan, and sums
are exact in any order.
"""

import numpy as np
from numba import njit

_NODE_BITS = 16
_NODE = (1 << _NODE_BITS) - 1
_OUTSIDE = 1 << 62
_UNIT = 1 << 18  # steps per unit of weight, so that a node's total may reach 2^28

_SEEDS = 3
_SEED_GROWTH = 5
_DETOUR = 3


def densest_subgraphs(
    starts: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
    *,
    baseline: float,
    lambda0: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Search graphs of positive weights, given as compressed rows of indices into `pairs`.

    Returns each graph's best objective and whether each node is in its best set. A graph with no
    edge has objective 0 and an empty set.
    """
    sizes = np.arange(pairs[-1, 1] + 2)
    n_pairs = np.maximum(sizes * (sizes - 1) / 2, 1)
    # The objective of a set is its fixed-point weight x slope - offset, by its size.
    slopes, offsets = n_pairs**-lambda0 / _UNIT, baseline * n_pairs ** (1 - lambda0)
    steps = (weights * _UNIT + 0.5).astype(np.int64) << _NODE_BITS
    return _search_each(starts, edges, steps, pairs, slopes, offsets)


@njit(cache=True)
def _search_each(
    starts: np.ndarray,
    edges: np.ndarray,
    steps: np.ndarray,
    pairs: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Peel the whole graph, and grow from the heaviest edges; improve each, and keep the best."""
    n_nodes, n_graphs = len(slopes) - 1, len(starts) - 1
    objectives, members = np.zeros(n_graphs), np.zeros((n_graphs, n_nodes), np.bool_)
    # Padding, neither least nor greatest, spares the scans a scalar remainder. The last two
    # entries of a state are the set's size and weight.
    empty = np.full((n_nodes + 15) // 16 * 16 + 2, _OUTSIDE - 1)
    empty[:n_nodes], empty[-2:] = _OUTSIDE + np.arange(n_nodes), 0
    state, kept = empty.copy(), empty.copy()
    # Each node's neighbours, as the weight above the index.
    links, degrees = np.empty((n_nodes, n_nodes), np.int64), np.empty(n_nodes, np.intp)
    heaviest = np.empty(_SEEDS, np.intp)

    def toggle(node: int) -> None:
        sign = 1 if state[node] >= _OUTSIDE else -1
        state[-2] += sign
        state[-1] += sign * ((state[node] & ~_OUTSIDE) >> _NODE_BITS)
        state[node] ^= _OUTSIDE
        for at in range(degrees[node]):
            state[np.uintp(links[node, at] & _NODE)] += sign * (links[node, at] & ~_NODE)

    def copy(source: np.ndarray, target: np.ndarray) -> None:
        for at in range(len(source)):
            target[at] = source[at]

    def walk(change: int, best: float) -> float:
        """Add the strongest outsiders or drop the weakest members, keeping any set that beats."""
        goal = min(max(state[-2] + change, 1), n_nodes)
        while state[-2] != goal:
            key = _OUTSIDE - 1
            if change > 0:
                for at in range(len(state) - 2):
                    key = max(key, state[at])
            else:
                for at in range(len(state) - 2):
                    key = min(key, state[at])
            toggle(key & _NODE)
            objective = state[-1] * slopes[state[-2]] - offsets[state[-2]]
            if objective > best and state[-2] > 1:
                best = objective
                copy(state, kept)
        return best

    for graph in range(n_graphs):
        first, last = starts[graph], starts[graph + 1]
        if first == last:
            continue
        degrees[:], heaviest[:] = 0, -1
        copy(empty, state)
        for at in range(first, last):
            i, j = pairs[edges[at], 0], pairs[edges[at], 1]
            links[i, degrees[i]], links[j, degrees[j]] = steps[at] | j, steps[at] | i
            degrees[i] += 1
            degrees[j] += 1
            state[i] += steps[at]
            state[j] += steps[at]
            state[-1] += steps[at] >> _NODE_BITS
            rank = _SEEDS
            while rank and (heaviest[rank - 1] < 0 or steps[at] > steps[heaviest[rank - 1]]):
                rank -= 1
                heaviest[min(rank + 1, _SEEDS - 1)] = heaviest[rank]
                heaviest[rank] = at
        for node in range(n_nodes):
            state[node] ^= _OUTSIDE
        state[-2] = n_nodes

        objectives[graph] = -np.inf
        for seed in range(-1, min(_SEEDS, last - first)):
            if seed >= 0:
                copy(empty, state)
                for end in range(2):
                    toggle(pairs[edges[heaviest[seed]], end])
            copy(state, kept)
            best = state[-1] * slopes[state[-2]] - offsets[state[-2]]
            best = walk(_SEED_GROWTH if seed >= 0 else -n_nodes, best)
            # Detours, out and back past the start, include every single move and most swaps.
            # Only a set that leads gets more than one round.
            while True:
                before = best
                for change in (_DETOUR, -2 * _DETOUR, -_DETOUR, 2 * _DETOUR):
                    if abs(change) == _DETOUR:
                        copy(kept, state)
                    best = walk(change, best)
                if best <= max(before, objectives[graph]):
                    break
            if best > objectives[graph]:
                objectives[graph] = best
                for node in range(n_nodes):
                    members[graph, node] = kept[node] < _OUTSIDE
    return objectives, members
