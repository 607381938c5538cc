"""Where an effect is planted: the shapes that the edge-wise simulators share."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..cohorts import InputError, Truth, edge_pairs, to_edges

Effect = Literal["k_partite", "bipartite", "clique", "hub", "scattered", "global", "none"]


@dataclass(frozen=True)
class Shape:
    changed: np.ndarray
    """Whether each edge differs between the groups."""
    within: np.ndarray
    """Whether each edge joins two nodes of one part."""
    n_nodes: int
    parts: np.ndarray | None = None

    def truth(self, null: bool) -> Truth:
        if null or not self.changed.any():
            return Truth(null=True)
        return Truth(null=False, edges=edge_pairs(self.n_nodes)[self.changed], parts=self.parts)


def check_shape(effect: Effect, n_nodes: int, size: int, n_parts: int) -> None:
    if effect not in ("global", "none") and not 2 <= size <= n_nodes:
        raise InputError(f"size must be from 2 to n_nodes ({n_nodes}); got {size}")
    if effect == "k_partite" and not 2 <= n_parts <= size:
        raise InputError(f"n_parts must be from 2 to the {size} planted nodes; got {n_parts}")


def plant(
    effect: Effect,
    n_nodes: int,
    size: int,
    n_parts: int,
    rng: np.random.Generator,
    node_groups: np.ndarray | None = None,
) -> Shape:
    """Put the shape on `size` nodes: any at random, or filling one of `node_groups` at a time."""
    if effect in ("global", "none"):
        nowhere = np.zeros(n_nodes * (n_nodes - 1) // 2, bool)
        return Shape(nowhere | (effect == "global"), nowhere, n_nodes)
    rank = np.arange(size)
    labels = {
        "k_partite": rank * n_parts // size,
        "bipartite": rank * 2 // size,
        "hub": rank.clip(max=1),
        "clique": rank,  # the k-partite graph whose every node is a part
        "scattered": rank // 2,
    }[effect]
    parts = np.full(n_nodes, -1)
    parts[_node_order(n_nodes, node_groups, rng)[:size]] = labels
    planted = to_edges(np.outer(parts >= 0, parts >= 0))
    same = to_edges(np.equal.outer(parts, parts))
    if effect == "scattered":
        return Shape(planted & same, np.zeros_like(same), n_nodes)
    return Shape(planted & ~same, planted & same, n_nodes, None if effect == "clique" else parts)


def _node_order(
    n_nodes: int, node_groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    order = rng.permutation(n_nodes)
    if node_groups is None:
        return order
    names, codes = np.unique(node_groups, return_inverse=True)
    return order[np.argsort(rng.permutation(len(names))[codes[order]], kind="stable")]


def move_nodes(network: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The direction (-1, 0 or 1) in which each edge goes as `size` nodes change community.

    Each node heads for the place of the next in `network`. Of their edges, those that have further
    to go than the average change: the ties to the community that it leaves and the one it joins.
    """
    moved = rng.choice(len(network), size, replace=False)
    places = np.arange(len(network))
    places[moved] = np.roll(moved, 1)
    way = to_edges(network[np.ix_(places, places)] - network)
    average = np.abs(way).sum() / max(np.count_nonzero(way), 1)
    return np.sign(way) * (np.abs(way) >= average)
