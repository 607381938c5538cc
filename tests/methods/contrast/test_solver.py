import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from mesobench.cohorts import InputError, to_edges
from mesobench.methods import contrast_subgraph
from tests.methods.contrast.oracles import (
    BEST_KNOWN,
    brute_force,
    children_difference,
    random_difference,
)


@pytest.mark.parametrize("n_nodes", [2, 3, 5, 9, 14, 17, 20])
def test_tabu_equals_brute_force(n_nodes):
    rng = np.random.default_rng(n_nodes)
    for alpha in np.tile([0, 0.2, 0.5, 1, 1.5], 4):
        difference = random_difference(n_nodes, rng)
        found = contrast_subgraph(difference, alpha)
        assert found.objective == pytest.approx(brute_force(difference, alpha))
        inside = difference[np.ix_(found.nodes, found.nodes)]
        assert found.objective == pytest.approx(np.triu(inside - alpha, 1).sum())


def test_sdp_brackets_brute_force():
    rng = np.random.default_rng(0)
    exact = []
    for alpha in np.tile([0, 0.3, 1], 10):
        difference = random_difference(14, rng)
        found = contrast_subgraph(difference, alpha, solver="sdp", rng=rng)
        best = brute_force(difference, alpha)
        assert found.objective - 1e-9 <= best <= found.upper_bound + 1e-9
        exact.append(found.objective == pytest.approx(best))
    assert np.mean(exact) >= 0.9


def test_sdp_bound_is_tight_where_every_pair_gains():
    found = contrast_subgraph(np.ones((12, 12)), 0.5, solver="sdp", rng=0)
    assert found.objective == 33
    assert found.upper_bound == pytest.approx(33, rel=1e-2)


def test_reaches_the_best_known_on_real_graphs(real_data):
    difference = children_difference(real_data)
    for sign, cases in BEST_KNOWN.items():
        for alpha, best in cases.items():
            assert contrast_subgraph(sign * difference, alpha).objective >= best - 1e-6


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_node_order_and_units_do_not_matter(scale):
    rng = np.random.default_rng(1)
    difference, order = random_difference(60, rng), rng.permutation(60)
    moved = contrast_subgraph(scale * difference[np.ix_(order, order)], scale * 0.5)
    assert sorted(order[moved.nodes]) == list(contrast_subgraph(difference, 0.5).nodes)


def test_a_huge_penalty_costs_no_precision():
    difference = random_difference(12, np.random.default_rng(2))
    difference[0, 1] = difference[1, 0] = -1e15
    assert contrast_subgraph(difference, 0).objective == pytest.approx(brute_force(difference, 0))


@pytest.mark.parametrize("solver", ["tabu", "sdp"])
def test_nodes_that_add_nothing_stay_out(solver):
    difference = np.zeros((8, 8))
    nothing = contrast_subgraph(difference, 0, solver=solver, rng=0)
    assert (len(nothing.nodes), nothing.objective) == (0, 0)
    difference[2, 5] = difference[5, 2] = 1
    assert list(contrast_subgraph(difference, 0, solver=solver, rng=0).nodes) == [2, 5]


@pytest.mark.parametrize(("rule", "n_above"), [("degree", 60), ("90%", 78)])
def test_rules_keep_their_share_of_edges(rule, n_above):
    difference = random_difference(40, np.random.default_rng(3))
    assert np.sum(to_edges(difference) > contrast_subgraph(difference, rule).alpha) == n_above


@pytest.mark.parametrize("seed", range(3))
def test_efficiency_rule_matches_shortest_paths(seed):
    def efficiency(graph):
        return np.mean(1 / to_edges(shortest_path(graph * 1.0))) if len(graph) > 1 else 0

    def quality(alpha):
        graph = difference > alpha
        local = np.mean([efficiency(graph[row][:, row].copy()) for row in graph])
        return (efficiency(graph) + local) / to_edges(graph).mean()

    difference = random_difference(16, np.random.default_rng(seed)).round(1)
    levels = np.unique(difference.clip(0))[:-1]
    assert contrast_subgraph(difference, "efficiency").alpha == max(levels[::-1], key=quality)


@pytest.mark.parametrize(
    ("difference", "options", "message"),
    [
        (np.zeros((3, 4)), {}, "nodes x nodes"),
        (np.full((3, 3), np.nan), {}, "finite"),
        (np.triu(np.ones((3, 3))), {}, "symmetric"),
        (np.zeros((3, 3)), {"solver": "taboo"}, "'tabu' or 'sdp'"),
        *[(np.zeros((3, 3)), {"alpha": bad}, "alpha") for bad in (-1, np.nan, "eco", "100%")],
    ],
)
def test_refuses_bad_input(difference, options, message):
    with pytest.raises(InputError, match=message):
        contrast_subgraph(difference, **options)
