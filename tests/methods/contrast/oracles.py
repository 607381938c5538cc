"""Slow, plain versions of what the contrast subgraph pipeline computes."""

import math
from itertools import combinations

import numpy as np
from scipy.stats import binom, false_discovery_control

# On the children's graphs of Lanciano, Bonchi and Gionis (2020), from a long, separate tabu search.
BEST_KNOWN = {
    1: {0.03: 14.178446, 0.06: 3.661224, 0.09: 1.068524, 0.145: 0.216013},
    -1: {0.03: 6.797755, 0.06: 2.336311, 0.09: 0.8446, 0.145: 0.216342},
}
"""By the sign of ASD - TD, then by alpha."""


def read_children(data):
    """The graphs, and each one's group."""
    files = sorted((data / "abide_graphs" / "children").glob("*/*.txt"))
    return np.array([np.loadtxt(f) for f in files]), np.array([f.parent.name for f in files])


def children_difference(data):
    graphs, groups = read_children(data)
    return graphs[groups == "asd"].mean(axis=0) - graphs[groups == "td"].mean(axis=0)


def random_difference(n_nodes, rng):
    upper = np.triu(rng.standard_normal((n_nodes, n_nodes)), 1)
    return upper + upper.T


def brute_force(difference, alpha):
    """The greatest objective over all 2^nodes sets. Bit i of a set's index is node i."""
    values = np.zeros(1)
    for node, row in enumerate(difference - alpha):
        gains = np.zeros(1)
        for weight in row[:node]:
            gains = np.concatenate([gains, gains + weight])
        values = np.concatenate([values, values + gains])
    return values.max()


def cvxpy_route(difference, alpha, rng):
    """The relaxation's value, and the objective after rounding and local search."""
    import cvxpy

    weights = difference - alpha
    np.fill_diagonal(weights, 0)
    gram = cvxpy.Variable((len(weights) + 1,) * 2, PSD=True)
    pairs = cvxpy.sum(cvxpy.multiply(weights, gram[1:, 1:]))
    value = (weights.sum() + 2 * weights.sum(axis=1) @ gram[0, 1:] + pairs) / 8
    bound = cvxpy.Problem(cvxpy.Maximize(value), [cvxpy.diag(gram) == 1]).solve(solver="SCS")
    scales, axes = np.linalg.eigh(gram.value)
    best = 0
    for sides in rng.standard_normal((50, len(axes))) @ (axes * np.sqrt(scales.clip(0))).T > 0:
        members = (sides[1:] == sides[0]).astype(float)
        while (gains := (1 - 2 * members) * (weights @ members)).max() > 1e-12:
            members[gains.argmax()] = 1 - members[gains.argmax()]
        best = max(best, members @ weights @ members / 2)
    return bound, best


def enumerated_itemsets(table, fdr):
    """The significant maximal itemsets, by visiting every set of items."""
    n_transactions, n_items = table.shape
    significant = []
    for size in range(2, n_items + 1):
        itemsets = list(combinations(range(n_items), size))
        covers = [table[:, itemset].all(axis=1) for itemset in itemsets]
        supports = np.sum(covers, axis=1)
        closed = np.array([table[cover].all(axis=0).sum() == size for cover in covers])
        chances = np.array([math.prod(table.mean(axis=0)[list(items)]) for items in itemsets])
        expected = [binom.sf(s - 1, n_transactions, chances).sum() for s in supports]
        tested = closed & (np.array(expected) <= 0.01)
        p_values = np.where(tested, binom.sf(supports - 1, n_transactions, chances), 1)
        rejected = false_discovery_control(p_values, method="by") <= fdr
        significant += [frozenset(itemsets[index]) for index in np.flatnonzero(rejected)]
    return {items for items in significant if not any(items < other for other in significant)}


def noisy_solutions(n_nodes, size, rng, keep=0.85):
    """100 solutions of about `size` nodes, each a noisy copy of one of two disjoint sets."""
    n_planted = round(0.9 * size / keep)
    first = (rng.random(100) < 0.5)[:, None] * n_planted
    inside = (np.arange(n_nodes) >= first) & (np.arange(n_nodes) < first + n_planted)
    chances = np.where(inside, keep, 0.1 * size / (n_nodes - n_planted))
    return rng.random(chances.shape) < chances
