"""The semidefinite relaxation of the contrast subgraph, solved in low rank.

Node i is a member where its sign agrees with that of an extra node, the anchor. Unit vectors v in
place of the signs turn a pair's weight w into w (1 + anchor.v_i + anchor.v_j + v_i.v_j) / 4.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

_TOLERANCE = 1e-6
_MAX_SWEEPS = 5_000
_MOMENTUM = 0.8


@dataclass(frozen=True)
class Relaxation:
    """The objective is `constant` + the sum of `costs` x (`vectors` @ `vectors`.T)."""

    constant: float
    costs: np.ndarray
    vectors: np.ndarray
    """A unit row per node, then the anchor's."""

    def upper_bound(self) -> float:
        """The value of a feasible dual point, so a bound whether or not the ascent converged."""
        duals = np.sum(self.costs @ self.vectors * self.vectors, axis=1)
        violation = np.linalg.eigvalsh(self.costs - np.diag(duals))[-1]
        return float(self.constant + duals.sum() + len(duals) * max(violation, 0))

    def roundings(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """For each random hyperplane, which nodes lie on the anchor's side."""
        sides = rng.standard_normal((count, self.vectors.shape[1])) @ self.vectors.T > 0
        return sides[:, :-1] == sides[:, -1:]


def relax(weights: np.ndarray, rng: np.random.Generator) -> Relaxation:
    """Solve the relaxation for symmetric `weights` with a zero diagonal."""
    size = len(weights) + 1
    costs = np.zeros((size, size))
    costs[:-1, :-1] = weights / 8
    costs[:-1, -1] = costs[-1, :-1] = weights.sum(axis=1) / 8
    # Some optimum has a rank r with r (r + 1) / 2 <= size, so this rank loses nothing.
    vectors = rng.standard_normal((size, math.isqrt(2 * size) + 1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    _ascend(costs, vectors, _TOLERANCE * np.maximum(weights, 0).sum() / 2)
    return Relaxation(weights.sum() / 8, costs, vectors)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _ascend(costs: np.ndarray, vectors: np.ndarray, tolerance: float) -> None:
    """Turn each vector towards its best direction, and a little beyond, until none gains."""
    size, rank = vectors.shape
    columns = vectors.T.copy()
    pull = np.empty(rank)
    for _ in range(_MAX_SWEEPS):
        gain = 0.0
        for node in range(size):
            length = alignment = 0.0
            for axis in range(rank):
                total = 0.0
                for other in range(size):
                    total += costs[node, other] * columns[axis, other]
                pull[axis] = total
                length += total * total
                alignment += total * columns[axis, node]
            if length == 0:
                continue
            length = math.sqrt(length)
            gain += 2 * (length - alignment)
            ahead = 1 + _MOMENTUM
            norm = math.sqrt(ahead**2 + _MOMENTUM**2 - 2 * ahead * _MOMENTUM * alignment / length)
            for axis in range(rank):
                turned = ahead * pull[axis] / length - _MOMENTUM * columns[axis, node]
                columns[axis, node] = vectors[node, axis] = turned / norm
        if gain <= tolerance:
            return
