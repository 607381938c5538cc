import itertools
import random

import numpy as np
import pytest
from scipy.linalg import block_diag

from mesobench.cohorts import InputError
from mesobench.methods import detect_communities
from mesobench.simulators.beta_block import BetaBlock
from tests.methods.communities.oracles import abide_network, as_graph, igraph_communities

every_algorithm = pytest.mark.parametrize("algorithm", ["louvain", "leiden", "spinglass"])


def noise(n_nodes, seed):
    upper = np.triu(np.random.default_rng(seed).random((n_nodes, n_nodes)) ** 3, 1)
    return upper + upper.T


def hamiltonian(network, labels, resolution=1.0):
    strengths = network.sum(axis=0)
    couplings = network - resolution * np.outer(strengths, strengths) / strengths.sum()
    return -np.sum(np.triu(couplings, 1) * (labels[..., None] == labels[..., None, :]), (-2, -1))


@every_algorithm
@pytest.mark.parametrize("resolution", [1, 1.4])
def test_quality_matches_igraph_and_the_definition(algorithm, resolution):
    network = noise(30, 0)
    found = detect_communities(network, algorithm=algorithm, resolution=resolution, rng=0)
    modularity = as_graph(network).modularity(found.labels, "weight", resolution)
    energy = hamiltonian(network, found.labels, resolution)
    assert found.modularity == pytest.approx(modularity)
    assert found.quality == pytest.approx(energy if algorithm == "spinglass" else modularity)


@every_algorithm
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_finds_planted_communities_in_any_unit_and_node_order(algorithm, unit):
    planted = np.random.default_rng(1).permutation(np.arange(40) % 4)
    together = planted[:, None] == planted
    labels = detect_communities(unit * (noise(40, 1) + together), algorithm=algorithm, rng=0).labels
    assert np.array_equal(labels[:, None] == labels, together)


@every_algorithm
def test_higher_resolution_gives_more_communities(algorithm):
    coarse, fine = (
        detect_communities(noise(30, 0), algorithm=algorithm, resolution=resolution, rng=0)
        for resolution in (0.5, 2)
    )
    assert coarse.n_communities < fine.n_communities


def test_spinglass_nearly_always_matches_exhaustive_search():
    every_state = np.array(list(itertools.product(range(3), repeat=8)))
    reached = []
    for seed in range(50):
        network = noise(8, seed)
        found = detect_communities(network, algorithm="spinglass", max_communities=3, rng=seed)
        reached.append(found.quality == pytest.approx(hamiltonian(network, every_state).min()))
    assert np.mean(reached) >= 0.9


def assert_as_good_as_igraph(networks):
    ours = [detect_communities(each, algorithm="spinglass", rng=0).modularity for each in networks]
    peer = [igraph_communities(each, "spinglass", 0).modularity for each in networks]
    assert np.mean(ours) >= 0.999 * np.mean(peer)


def test_spinglass_is_as_good_as_igraphs_on_faint_communities():
    simulator = BetaBlock(n_per_group=2, n_nodes=40, within=(2.5, 8), case_within=None)
    assert_as_good_as_igraph(simulator(np.random.default_rng(0)).cohort.networks)


def test_spinglass_is_as_good_as_igraphs_on_a_brain(real_data):
    assert_as_good_as_igraph([abide_network(min((real_data / "abide/aal").iterdir()))])


@every_algorithm
def test_disconnected_graph_with_isolated_nodes(algorithm):
    network = block_diag(0, np.ones((3, 3)), 0, np.ones((4, 4)))
    found = detect_communities(network, algorithm=algorithm, rng=0)
    assert found.labels.tolist() == [0, 1, 1, 1, 2, 3, 3, 3, 3]
    assert found.n_communities == 2


@every_algorithm
@pytest.mark.parametrize("n_nodes", [2, 12])
def test_uniform_graph_is_one_community(algorithm, n_nodes):
    assert not detect_communities(np.ones((n_nodes, n_nodes)), algorithm=algorithm).labels.any()


@every_algorithm
def test_seed_decides_the_result_and_global_state_is_untouched(algorithm):
    state = random.getstate()
    first, *others, again = (
        detect_communities(noise(120, 2), algorithm=algorithm, rng=seed).quality
        for seed in (0, 1, 2, 0)
    )
    assert first == again
    assert len({first, *others}) > 1
    assert random.getstate() == state


@every_algorithm
@pytest.mark.parametrize(
    ("network", "message"),
    [
        (np.zeros((4, 4)), "no positive weight"),
        (np.eye(4), "no positive weight"),
        ([[0, np.nan], [1, 0]], "NaN"),
        ([[0, np.inf], [np.inf, 0]], "infinite"),
        (-np.ones((4, 4)), "negative"),
        (np.triu(np.ones((4, 4))), "symmetric"),
        (1e-14 * (1 + np.triu(np.ones((4, 4)))), "symmetric"),
        (np.ones((3, 4)), "nodes x nodes"),
    ],
)
def test_refuses_unusable_networks(algorithm, network, message):
    with pytest.raises(InputError, match=message):
        detect_communities(network, algorithm=algorithm)


def test_rounding_error_in_a_weak_edge_is_no_asymmetry():
    network = np.kron(np.eye(2), np.ones((3, 3)))
    network[0, 5] = 1e-7
    assert detect_communities(network, rng=0).labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("option", "value"), [("algorithm", "luvain"), ("resolution", 0), ("max_communities", 1)]
)
def test_refuses_impossible_options(option, value):
    with pytest.raises(InputError, match=option):
        detect_communities(noise(5, 0), **{option: value})
