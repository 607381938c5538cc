import numpy as np
import pytest

from mesobench.cohorts import InputError, NotApplicable, edge_pairs, to_edges, to_networks
from mesobench.methods import find_parts, gep_test
from mesobench.methods.kpgd.gep import remove_strengths
from mesobench.methods.kpgd.parts import split_each
from mesobench.methods.kpgd.parts_method import PartsSearch
from mesobench.simulators.edge_gaussian import EdgeGaussian
from mesobench.simulators.kpartite_weights import KPartiteWeights
from tests.methods.kpgd.oracles import criteria, partitions
from tests.support import holds_level


def matrices(count, **options):
    rng = np.random.default_rng(0)
    return [KPartiteWeights(**options)(rng).cohort.networks[0] for _ in range(count)]


def together(labels):
    return np.equal.outer(labels, labels).tolist()


@pytest.mark.parametrize("criterion", ["z", "paper"])
def test_usually_reaches_the_best_of_all_partitions(criterion):
    everything, reached = partitions(7), []
    for weights in matrices(60, n_nodes=7, n_parts=3, delta=1):
        parts = find_parts(weights, criterion=criterion)
        assert parts.objective == pytest.approx(criteria(weights, parts.labels[None], criterion)[0])
        assert parts.by_k[parts.n_parts - 1] == pytest.approx(parts.by_k.max())
        reached.append(parts.objective >= criteria(weights, everything, criterion).max() - 1e-9)
    assert np.mean(reached) >= 0.9


@pytest.mark.parametrize(("n_nodes", "n_parts"), [(20, 2), (20, 4), (20, 10), (300, 3)])
def test_recovers_planted_parts(n_nodes, n_parts):
    simulation = KPartiteWeights(n_nodes=n_nodes, n_parts=n_parts)(np.random.default_rng(0))
    parts = find_parts(simulation.cohort.networks[0])
    assert together(parts.labels) == together(simulation.truth.parts)


@pytest.mark.parametrize("criterion", ["z", "paper"])
def test_threads_node_order_and_the_batched_search_give_the_same_parts(criterion):
    order = np.random.default_rng(0).permutation(20)
    for weights in matrices(10, n_parts=4, delta=2):
        labels = find_parts(weights, criterion=criterion).labels
        assert find_parts(weights, criterion=criterion, threads=3).labels.tolist() == [*labels]
        assert together(split_each(to_edges(weights)[None], criterion, 0.5)[0]) == together(labels)
        shuffled = find_parts(weights[np.ix_(order, order)], criterion=criterion)
        assert together(shuffled.labels) == together(labels[order])


@pytest.mark.parametrize("n_nodes", [2, 3, 4, 9])
@pytest.mark.parametrize("statistic", ["t", "z", "z_adjusted"])
def test_equal_weights_are_a_clique(n_nodes, statistic):
    weights = np.full((n_nodes, n_nodes), 0.1)
    assert find_parts(weights).n_parts == n_nodes
    assert gep_test(weights, statistic=statistic, n_permutations=9, rng=0).p_value == 1


def test_gep_statistics_match_their_definitions():
    (weights,) = matrices(1, n_parts=3, delta=1)
    labels, edges = find_parts(weights).labels, to_edges(weights)
    within = to_edges(np.equal.outer(labels, labels))
    t, z = (gep_test(weights, statistic=name, n_permutations=1).statistic for name in "tz")
    assert t == pytest.approx(edges[~within].mean() - edges[within].mean())
    assert z == pytest.approx(criteria(weights, labels[None], "z")[0])
    incidence = np.eye(20)[edge_pairs(20)].sum(axis=1)
    left = edges - incidence @ np.linalg.lstsq(incidence, edges)[0]
    assert remove_strengths(edges[None])[0] == pytest.approx(left)
    adjusted = gep_test(weights, n_permutations=1).statistic
    assert adjusted == pytest.approx(find_parts(to_networks(left)).objective)


def gep_p_values(graphs, **options):
    rng = np.random.default_rng(1)
    return np.array([gep_test(w, n_permutations=39, rng=rng, **options).p_value for w in graphs])


@pytest.mark.parametrize("statistic", ["t", "z", "z_adjusted"])
def test_gep_holds_its_level_and_has_power(statistic):
    assert holds_level(gep_p_values(matrices(200, delta=0), statistic=statistic))
    assert (gep_p_values(matrices(10), statistic=statistic) <= 0.05).all()


def test_unequal_strengths_mislead_plain_z_but_not_the_default():
    strengths = np.random.default_rng(2).lognormal(0, 0.25, (60, 20))
    cliques = [
        w + 3 * np.outer(s, s) for w, s in zip(matrices(60, delta=0), strengths, strict=True)
    ]
    assert holds_level(gep_p_values(cliques))
    assert not holds_level(gep_p_values(cliques, statistic="z"))


def test_the_method_takes_one_matrix_and_can_skip_the_test():
    rng = np.random.default_rng(0)
    simulation = KPartiteWeights()(rng)
    result = PartsSearch(gep=None)(simulation.cohort, rng)
    assert result.p_value is None
    assert result.findings[0].edges.tolist() == simulation.truth.edges.tolist()
    assert list(result.explain())[1].boundaries == [10]
    assert PartsSearch()(simulation.cohort, rng).p_value == 0.001
    with pytest.raises(NotApplicable, match="one weight matrix"):
        PartsSearch()(EdgeGaussian()(rng).cohort, rng)


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (np.ones((3, 4)), {}, "nodes x nodes"),
        (np.full((3, 3), np.nan), {}, "finite"),
        (np.tri(3), {}, "symmetric"),
        (-np.ones((3, 3)), {"criterion": "paper"}, "at least 0"),
        (np.ones((3, 3)), {"criterion": "Z"}, "'z' or 'paper'"),
    ],
)
def test_bad_input_is_refused(weights, options, message):
    with pytest.raises(InputError, match=message):
        find_parts(weights, **options)
