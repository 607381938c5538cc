"""The ground state of a Potts spin glass, by heat-bath annealing."""

import numpy as np
from numba import njit

# The first temperature, as a share of the typical norm of one node's couplings.
# From a hotter start a few large communities freeze first, and they seldom split again.
_HOTTEST = 0.35
_COOLING_RANGE = 6.0
_SWEEPS_PER_NODE = 0.5
_MAX_RUNS = 24
_NEVER = 12.0  # a spin this many temperatures worse than the best is not drawn


@njit(cache=True)
def ground_state(couplings: np.ndarray, n_spins: int, rng: np.random.Generator) -> np.ndarray:
    """Spins that maximise the sum of `couplings` (zero diagonal) over pairs with equal spins.

    Annealing restarts until the best state has been reached clearly more often than all others
    together, so a plain landscape costs a few runs and a rugged one gets many.
    """
    norm = np.sqrt(np.sum(couplings * couplings))
    best = np.zeros(len(couplings), np.int64)
    if norm == 0:
        return best
    tolerance = 1e-10 * norm
    highest, hits = -np.inf, 0
    lead = 3 + len(couplings) // 100
    for run in range(1, _MAX_RUNS + 1):
        spins, fields = _anneal(couplings, n_spins, _HOTTEST * norm / np.sqrt(len(best)), rng)
        total = _quench(couplings, spins, fields, tolerance)
        if total > highest + tolerance:
            best, highest, hits = spins, total, 1
        elif total > highest - tolerance:
            hits += 1
        if hits - (run - hits) >= lead:
            break
    return best


@njit(cache=True)
def _anneal(
    couplings: np.ndarray, n_spins: int, temperature: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Spins, and their fields: spins x nodes, each node's coupling to the nodes of each spin."""
    n_nodes = len(couplings)
    spins = np.empty(n_nodes, np.int64)
    fields = np.zeros((n_spins, n_nodes))
    for node in range(n_nodes):
        spins[node] = int(rng.random() * n_spins)
        for other in range(n_nodes):
            fields[spins[node], other] += couplings[node, other]

    n_sweeps = max(20, int(_SWEEPS_PER_NODE * n_nodes))
    cumulative = np.empty(n_spins)
    for _ in range(n_sweeps):
        frozen = True
        for node in range(n_nodes):
            strongest = fields[0, node]
            for spin in range(1, n_spins):
                strongest = max(strongest, fields[spin, node])
            total = 0.0
            for spin in range(n_spins):
                gap = (strongest - fields[spin, node]) / temperature
                if gap < _NEVER:
                    total += np.exp(-gap)
                cumulative[spin] = total
            draw = rng.random() * total
            chosen = 0
            for spin in range(n_spins - 1):
                chosen += cumulative[spin] <= draw
            if chosen != spins[node]:
                _move(couplings, spins, fields, node, chosen)
                frozen = False
        if frozen:
            break
        temperature *= _COOLING_RANGE ** (-1 / n_sweeps)
    return spins, fields


@njit(cache=True)
def _quench(
    couplings: np.ndarray, spins: np.ndarray, fields: np.ndarray, tolerance: float
) -> float:
    """Move nodes and merge communities while that gains, and return the summed couplings."""
    n_spins, n_nodes = fields.shape
    while True:
        moved = False
        for node in range(n_nodes):
            for spin in range(n_spins):
                if fields[spin, node] > fields[spins[node], node] + tolerance:
                    _move(couplings, spins, fields, node, spin)
                    moved = True
        if moved:
            continue
        between = np.zeros((n_spins, n_spins))
        total = 0.0
        for node in range(n_nodes):
            total += fields[spins[node], node] / 2
            for spin in range(spins[node]):
                between[spins[node], spin] += fields[spin, node]
        source, target = divmod(between.argmax(), n_spins)
        if between[source, target] <= tolerance:
            return total
        for node in range(n_nodes):
            if spins[node] == source:
                _move(couplings, spins, fields, node, target)


@njit(cache=True, inline="always")
def _move(
    couplings: np.ndarray, spins: np.ndarray, fields: np.ndarray, node: int, spin: int
) -> None:
    previous = spins[node]
    for other in range(len(spins)):
        fields[previous, other] -= couplings[node, other]
    for other in range(len(spins)):
        fields[spin, other] += couplings[node, other]
    spins[node] = spin
