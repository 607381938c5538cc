import numpy as np
import pytest

from mesobench.cohorts import InputError, NotApplicable, Subject, to_edges, to_networks
from mesobench.methods import scola_network
from mesobench.methods.contrast.sparsify import Sparsify, describe_sparsification
from tests.methods.scola.oracles import planted_pairs, sample_correlation

SIGNED = np.array([0.9, -0.8, 0.7, -0.6, 0.5, 0.4, -0.3, 0.2, 0.1, 0.05])


def run(network, scale="weight", n_samples=None, **options):
    network = network.view()
    network.flags.writeable = False
    return Sparsify(**options)(Subject(network, scale, n_samples), np.random.default_rng(0))


def describe(*outputs):
    return describe_sparsification({key: np.stack([o[key] for o in outputs]) for key in outputs[0]})


@pytest.fixture
def correlation():
    return sample_correlation(np.eye(16) + planted_pairs(16), 400, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("edges", "sign"), [("positive", np.positive), ("negative", np.negative), ("both", np.abs)]
)
def test_correlations_and_fisher_z_go_through_scola(correlation, edges, sign):
    expected = sign(scola_network(correlation, 400).weights).clip(0)
    assert expected.any()
    network = to_networks(to_edges(correlation))
    for values, scale in ((network, "correlation"), (np.arctanh(network), "fisher_z")):
        np.testing.assert_allclose(run(values, scale, 400, edges=edges)["graph"], expected)


@pytest.mark.parametrize(
    ("edges", "kept"), [("positive", [0, 2]), ("negative", [1, 3]), ("both", [0, 1])]
)
def test_density_keeps_the_strongest_edges_of_the_chosen_sign(edges, kept):
    graph = to_edges(run(to_networks(SIGNED), density=0.2, edges=edges)["graph"])
    np.testing.assert_array_equal(np.flatnonzero(graph), kept)
    np.testing.assert_array_equal(graph[kept], np.abs(SIGNED[kept]))


def test_density_never_fills_up_with_the_other_sign():
    assert run(to_networks(SIGNED), density=0.9, edges="negative")["density"] == 0.3


def test_tied_edges_stay_together():
    counts = np.array([5, 3, 3, 3, 2, 2, 1, 1, 1, 1])
    graph = run(to_networks(counts), density=0.2)["graph"]
    np.testing.assert_array_equal(to_edges(graph), counts * (counts >= 3))


@pytest.mark.parametrize(
    "edges", [np.arange(10) > 0, np.arange(10.0) * (np.arange(10) > 5), np.zeros(10)]
)
def test_binary_and_sparse_graphs_are_left_alone(edges):
    np.testing.assert_array_equal(run(to_networks(edges))["graph"], to_networks(edges))


@pytest.mark.parametrize(("scale", "n_samples"), [("correlation", None), ("weight", 100)])
def test_scola_needs_correlations_and_time_points(scale, n_samples):
    assert run(to_networks(SIGNED), scale, n_samples)["density"] == 0.1
    with pytest.raises(NotApplicable, match="time points"):
        run(to_networks(SIGNED), scale, n_samples, rule="scola")


def test_refuses_nan():
    with pytest.raises(InputError, match="finite"):
        run(to_networks(np.array([1, np.nan, 2])))


def test_description_counts_null_models_and_says_what_became_of_negative_weights(correlation):
    network = to_networks(to_edges(correlation))
    shared = to_networks(to_edges(0.4 + 0.6 * correlation))
    outputs = [run(values, "correlation", 400) for values in (network, shared, shared)]
    (table,) = describe(*outputs)
    assert table.columns["null model"] == ["white_noise", "hqs"]
    assert table.columns["subjects"] == [1, 2]
    assert table.columns["median density"][0] == np.mean(to_edges(outputs[0]["graph"]) > 0)
    assert "dropped" in table.note


def test_description_warns_of_mixed_rules_and_empty_graphs():
    table, mixed, empty = describe(run(to_networks(SIGNED)), run(np.zeros((5, 5))))
    assert table.columns["rule"] == ["density threshold", "graphs as given"]
    assert "different rules" in mixed.text
    assert empty.text.startswith("1 of 2 subjects")
