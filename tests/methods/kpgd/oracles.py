"""Exhaustive searches and planted cohorts, for the tests and the benchmarks."""

import numpy as np

from mesobench.cohorts import edge_pairs, to_edges, to_networks
from mesobench.methods.kpgd.dense_subgraph import densest_subgraphs


def screened_graphs(n_graphs, n_nodes, p0, rng):
    """-log p, zero above p0, of null edges with a weak subgraph of random size, 0 included."""
    inside = np.arange(n_nodes) < rng.integers(0, n_nodes // 2 + 1, (n_graphs, 1))
    planted = to_edges(inside[:, :, None] & inside[:, None, :])
    weights = rng.exponential(np.where(planted, 2.0, 1.0))
    return np.where(weights > -np.log(p0), weights, 0)


def share_of_optimal_searches(graphs, baseline, lambda0):
    """How often the search reaches the best of all subsets. Graphs with no edge do not count."""
    graphs = graphs[graphs.any(axis=1)]
    n_nodes = len(to_networks(graphs[0]))
    pairs = edge_pairs(n_nodes)
    subsets = (np.arange(2**n_nodes)[:, None] >> np.arange(n_nodes)) & 1
    inside = (subsets[:, pairs[:, 0]] & subsets[:, pairs[:, 1]]).astype(float)
    inside = inside[inside.any(axis=1)]
    inside /= inside.sum(axis=1, keepdims=True) ** lambda0
    optima = ((graphs - baseline) @ inside.T).max(axis=1)

    rows, edges = np.nonzero(graphs)
    starts = np.searchsorted(rows, np.arange(len(graphs) + 1))
    claimed, members = densest_subgraphs(
        starts, edges, graphs[rows, edges], pairs, baseline=baseline, lambda0=lambda0
    )
    chosen = members[:, pairs].all(axis=2)
    reached = ((graphs - baseline) * chosen).sum(axis=1) / chosen.sum(axis=1) ** lambda0
    np.testing.assert_allclose(claimed, reached, rtol=1e-5)
    return np.mean(reached >= optima * (1 - 1e-6))


def partitions(n_nodes):
    """Every partition, as rows of labels."""
    rows = [[0]]
    for _ in range(n_nodes - 1):
        rows = [[*row, label] for row in rows for label in range(max(row) + 2)]
    return np.array(rows)


def criteria(weights, labels, criterion, lambda0=0.5):
    """The criterion of each row of labels, straight from its definition; 0 where it has none."""
    edges = to_edges(weights)
    between = to_edges(labels[:, :, None] != labels[:, None, :])
    n_between, n_within = between.sum(axis=1), (~between).sum(axis=1)
    with np.errstate(invalid="ignore"):
        if criterion == "paper":
            return np.nan_to_num(between @ edges / n_between**lambda0)
        contrast = between @ edges / n_between - ~between @ edges / n_within
    return np.nan_to_num(contrast * np.sqrt(n_between * n_within / len(edges)))


def abide_networks(root, limit=None):
    """Fisher z connectomes of the subjects who have every region."""
    series = [np.loadtxt(path) for path in sorted((root / "abide/aal").glob("*.1D"))[:limit]]
    edges = [to_edges(np.corrcoef(one.T)) for one in series if one.std(axis=0).all()]
    return to_networks(np.arctanh(edges))


def planted_in(networks, n_parts, snr, rng, *, size=20, n_per_group=30, spread=0.0):
    """Two random groups of real subjects, the second shifted by one amount between the parts."""
    cohort = networks[rng.choice(len(networks), 2 * n_per_group, replace=False)]
    nodes = rng.choice(networks.shape[1], size, replace=False)
    parts, strengths = np.arange(size) % n_parts, rng.lognormal(0, spread, size)
    block = np.ix_(np.arange(n_per_group, 2 * n_per_group), nodes, nodes)
    shift = snr * to_edges(cohort[block]).std(axis=0).mean()
    cohort[block] += shift * np.outer(strengths, strengths) * np.not_equal.outer(parts, parts)
    return cohort, np.repeat([0, 1], n_per_group)
