"""Plain formulas and planted networks for checking SCOLA."""

import numpy as np


def plain_ebic(correlation, n_samples, weights, null_correlation, null_model):
    """The extended BIC as the `scola` package counts parameters; NaN for an indefinite model."""
    n_nodes = len(correlation)
    model = null_correlation + weights
    eigenvalues = np.linalg.eigvalsh(model)
    if eigenvalues[0] <= 0:
        return np.nan
    misfit = np.trace(np.linalg.solve(model, correlation))
    log_likelihood = -(np.log(eigenvalues).sum() + misfit + n_nodes * np.log(2 * np.pi)) / 2
    n_edges = np.count_nonzero(np.triu(weights, 1))
    k = {"white_noise": 0, "hqs": 1, "configuration": n_nodes}[null_model] + n_edges / 2
    return k * (np.log(n_samples) + 2 * np.log(n_nodes)) - 2 * n_samples * log_likelihood


def planted_pairs(n_nodes, strength=0.4):
    """Disjoint pairs among the first half of the nodes, alternately positive and negative."""
    weights = np.zeros((n_nodes, n_nodes))
    first = np.arange(0, n_nodes // 2 - 1, 2)
    weights[first, first + 1] = strength * (-1) ** np.arange(len(first))
    return weights + weights.T


def sample_correlation(population, n_samples, rng):
    series = np.linalg.cholesky(population) @ rng.standard_normal((len(population), n_samples))
    return np.corrcoef(series)


def abide_correlation(path):
    """A subject's correlations and time points, without the regions that have no signal."""
    series = np.loadtxt(path)
    return np.corrcoef(series[:, series.std(axis=0) > 0].T), len(series)
