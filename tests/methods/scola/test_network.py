import numpy as np
import pytest

from mesobench.cohorts import InputError, NotApplicable, to_edges
from mesobench.methods import scola_network
from mesobench.methods.scola.lasso import lasso_path
from mesobench.methods.scola.nulls import NULL_MODELS
from tests.methods.scola.oracles import (
    abide_correlation,
    plain_ebic,
    planted_pairs,
    sample_correlation,
)


def population_null(name, n_nodes):
    if name == "configuration":
        pull = np.random.default_rng(0).permutation(np.linspace(-0.5, 1.4, n_nodes)) / n_nodes
        covariance = np.linalg.inv(4 * np.eye(n_nodes) - 3 * np.add.outer(pull, pull))
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    common = {"white_noise": 0, "hqs": 0.3}[name]
    return common + (1 - common) * np.eye(n_nodes)


def modular_correlation(n_nodes, n_samples, seed):
    module = np.arange(n_nodes) // 6
    population = 0.1 + 0.5 * (module[:, None] == module) + 0.4 * np.eye(n_nodes)
    return sample_correlation(population, n_samples, np.random.default_rng(seed))


def recomputed_ebic(fit, correlation, n_samples):
    return plain_ebic(correlation, n_samples, fit.weights, fit.null_correlation, fit.null_model)


@pytest.mark.parametrize("null_model", NULL_MODELS)
def test_recovers_planted_edges_and_the_null_behind_them(null_model):
    planted = planted_pairs(40)
    population = population_null(null_model, 40) + planted
    fit = scola_network(sample_correlation(population, 1000, np.random.default_rng(1)), 1000)
    assert fit.null_model == null_model
    np.testing.assert_allclose(fit.weights[planted != 0], planted[planted != 0], atol=0.12)
    assert np.mean(fit.weights[planted == 0] != 0) < 0.02


@pytest.mark.parametrize("null_model", NULL_MODELS)
def test_finds_next_to_no_edges_under_each_null(null_model):
    rng = np.random.default_rng(2)
    population = population_null(null_model, 30)
    fits = [scola_network(sample_correlation(population, 500, rng), 500) for _ in range(5)]
    assert np.mean([to_edges(fit.weights) != 0 for fit in fits]) < 0.01


@pytest.mark.parametrize("n_samples", [3, 12, 30, 300])
def test_gives_a_valid_model_and_its_ebic_even_for_singular_matrices(n_samples):
    correlation = modular_correlation(24, n_samples, 3)
    fit = scola_network(correlation, n_samples)
    assert fit.ebic == pytest.approx(recomputed_ebic(fit, correlation, n_samples))
    np.testing.assert_array_equal(fit.weights, fit.weights.T)
    assert not fit.weights.diagonal().any()


@pytest.mark.parametrize("n_samples", [100, 2000])
def test_stopping_early_finds_the_best_ebic_of_the_whole_paths(n_samples):
    correlation = modular_correlation(24, n_samples, 4)
    assert np.linalg.eigvalsh(correlation)[0] > 0.1, "must need no shrinking"
    nulls = {name: estimate(correlation).correlation for name, estimate in NULL_MODELS.items()}
    best = min(
        plain_ebic(correlation, n_samples, weights, null, name)
        for name, null in nulls.items()
        for _, weights in lasso_path(correlation, null, 0.5 / n_samples)
    )
    assert scola_network(correlation, n_samples).ebic == pytest.approx(best)


@pytest.mark.parametrize("n_samples", [20, 200])
def test_node_order_does_not_matter(n_samples):
    correlation = modular_correlation(30, n_samples, 5)
    order = np.ix_(*[np.random.default_rng(6).permutation(30)] * 2)
    weights = scola_network(correlation, n_samples).weights
    assert weights.any()
    shuffled = scola_network(correlation[order], n_samples).weights
    np.testing.assert_allclose(shuffled, weights[order], atol=1e-6)


def test_duplicated_regions_are_joined():
    series = np.random.default_rng(7).normal(size=(12, 100))
    series[1], series[3] = series[0], -series[2]
    weights = scola_network(np.corrcoef(series), 100).weights
    assert weights[0, 1] > 0.8
    assert weights[2, 3] < -0.8


@pytest.mark.parametrize("correlation", [np.eye(2), np.eye(8), np.ones((8, 8))])
def test_a_matrix_that_is_a_null_has_no_edges(correlation):
    assert not scola_network(correlation, 50).weights.any()


def test_takes_a_singular_matrix_rounded_to_two_decimals():
    assert scola_network(modular_correlation(30, 20, 8).round(2), 20).weights.any()


def test_refuses_what_no_time_series_can_give():
    with pytest.raises(NotApplicable, match="eigenvalue"):
        scola_network([[1, 0.9, 0.9], [0.9, 1, 0], [0.9, 0, 1]], 100)


@pytest.mark.parametrize(
    ("correlation", "n_samples", "message"),
    [
        (np.ones((2, 3)), 50, "nodes x nodes"),
        ([[1, np.nan], [np.nan, 1]], 50, "finite"),
        ([[1, 0.2], [0.5, 1]], 50, "symmetric"),
        (np.zeros((3, 3)), 50, "diagonal of ones"),
        ([[1, 1.5], [1.5, 1]], 50, "from -1 to 1"),
        (np.eye(3), 2, "n_samples"),
        (np.eye(3), np.nan, "n_samples"),
    ],
)
def test_names_bad_input(correlation, n_samples, message):
    with pytest.raises(InputError, match=message):
        scola_network(correlation, n_samples)


def test_filtered_fmri_is_sparse_and_fits_better_than_the_authors_package(real_data):
    correlation, n_samples = abide_correlation(real_data / "abide/aal/NYU_0051078_rois_aal.1D")
    fit = scola_network(correlation, n_samples)
    assert 0.02 < np.mean(to_edges(fit.weights) > 0) < 0.12
    assert recomputed_ebic(fit, correlation, n_samples) < 52_203  # The package's fit.
