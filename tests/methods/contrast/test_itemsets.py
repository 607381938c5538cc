import numpy as np

from mesobench.cohorts import edge_pairs
from mesobench.methods import significant_itemsets
from mesobench.methods.contrast.extraction import reconcile
from mesobench.methods.contrast.itemsets import closed_itemsets
from tests.methods.contrast.oracles import enumerated_itemsets, noisy_solutions


def as_sets(itemsets):
    return {frozenset(np.flatnonzero(itemset).tolist()) for itemset in itemsets}


def test_agrees_with_plain_enumeration():
    rng = np.random.default_rng(0)
    n_found = 0
    for fdr in np.tile([0.01, 0.2], 6):
        patterns = rng.random((3, 8)) < 0.45
        table = patterns[rng.integers(3, size=100)] ^ (rng.random((100, 8)) < 0.04)
        found = as_sets(significant_itemsets(table, fdr=fdr))
        assert found == enumerated_itemsets(table, fdr)
        n_found += len(found)
    assert n_found > 12


def test_independent_items_give_nothing():
    rng = np.random.default_rng(1)
    assert not any(len(significant_itemsets(rng.random((100, 15)) < 0.3)) for _ in range(20))


def test_the_limit_keeps_the_highest_supports():
    table = np.random.default_rng(2).random((40, 12)) < 0.6
    everything, supports = closed_itemsets(table, 10**6)
    limited, kept = closed_itemsets(table, 100)
    assert as_sets(everything[supports > np.sort(supports)[-101]]) <= as_sets(limited)
    assert as_sets(limited) <= as_sets(everything)
    assert len(limited) < len(everything) / 2
    assert kept.tolist() == [table[:, items].all(axis=1).sum() for items in limited]


def test_forty_node_solutions_give_both_sets():
    solutions = noisy_solutions(116, 40, np.random.default_rng(3), keep=0.97)
    itemsets = significant_itemsets(solutions)
    first, second = itemsets[:, :37].sum(axis=1), itemsets[:, 37:74].sum(axis=1)
    assert (np.maximum(first, second) >= 0.9 * itemsets.sum(axis=1)).all()  # a stray may join
    assert itemsets[:, :74].any(axis=0).all()


def test_a_set_that_every_resample_returns_is_kept():
    core, extracted = np.arange(10) < 5, np.arange(10) < 3
    solutions = np.tile(core, (100, 1))
    assert not len(significant_itemsets(solutions))
    assert np.unique(edge_pairs(10)[reconcile(solutions, extracted)]).tolist() == [0, 1, 2, 3, 4]


def test_final_edges_unite_the_itemsets_that_overlap_the_extraction():
    patterns = [[0, 1, 2, 3], [2, 3, 4, 5], [10, 11, 12, 13]]
    solutions = np.array([np.isin(np.arange(20), nodes) for nodes in patterns] * 33)
    edges = edge_pairs(20)[reconcile(solutions, solutions[0])].tolist()
    assert len(edges) == 11
    assert [4, 5] in edges
    assert [0, 5] not in edges
