import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import minimize

from mesobench.cohorts import to_edges, to_networks
from mesobench.methods.scola.nulls import configuration, hqs


def uneven_correlation(n_nodes, seed, remove_global=0.0):
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(n_nodes, 3)) @ rng.normal(size=(3, 200))
    series += rng.normal(size=series.shape) + 2 * rng.normal(size=200)
    series /= series.std(axis=1, keepdims=True)
    return np.corrcoef(series - remove_global * series.mean(axis=0))


def test_hqs_gives_every_pair_the_mean_correlation():
    correlation = np.array([[1, 0.1, 0.2], [0.1, 1, 0.6], [0.2, 0.6, 1]])
    np.testing.assert_allclose(hqs(correlation).correlation, 0.3 + 0.7 * np.eye(3))


@pytest.mark.parametrize("remove_global", [0, 0.99])
@pytest.mark.parametrize("n_nodes", [2, 3, 4, 40])
def test_configuration_keeps_the_diagonal_and_row_sums(n_nodes, remove_global):
    correlation = uneven_correlation(n_nodes, 0, remove_global)
    null = configuration(correlation).correlation
    np.testing.assert_allclose(null.diagonal(), 1)
    np.testing.assert_allclose(null.sum(axis=1), correlation.sum(axis=1), atol=1e-5)
    assert np.linalg.eigvalsh(null)[0] > 0


def test_configuration_equals_direct_maximisation_of_entropy():
    correlation = uneven_correlation(6, 1)
    keeps_row_sums = null_space(to_networks(np.eye(15)).sum(axis=1).T)

    def matrix(move):
        return np.eye(6) + to_networks(to_edges(correlation) + keeps_row_sums @ move)

    def negative_entropy(move):
        return -np.log(np.linalg.eigvalsh(matrix(move)).clip(1e-30)).sum()

    best = minimize(negative_entropy, np.zeros(keeps_row_sums.shape[1]))
    np.testing.assert_allclose(configuration(correlation).correlation, matrix(best.x), atol=1e-4)
