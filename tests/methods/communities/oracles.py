"""The library route: igraph's spinglass, scikit-learn's metrics and the grid as it is printed."""

import random

import igraph
import numpy as np
import statsmodels.api as sm
from scipy.spatial.distance import pdist
from scipy.stats import hmean, norm
from sklearn import metrics


def as_graph(network):
    return igraph.Graph.Weighted_Adjacency(network, mode="undirected")


def igraph_communities(network, algorithm, seed):
    graph = as_graph(network)
    igraph.set_random_number_generator(random.Random(seed))
    try:
        if algorithm == "louvain":
            return graph.community_multilevel(weights="weight")
        return graph.community_spinglass(weights="weight", spins=10)
    finally:
        igraph.set_random_number_generator(random)


def purity(first, second):
    table = metrics.cluster.contingency_matrix(first, second)
    return hmean([table.max(axis=0).sum(), table.max(axis=1).sum()]) / len(first)


SIMILARITIES = {
    "nmi": metrics.normalized_mutual_info_score,
    "nmi_max": lambda a, b: metrics.normalized_mutual_info_score(a, b, average_method="max"),
    "ari": metrics.adjusted_rand_score,
    "purity": purity,
}


def sklearn_distances(partitions, metric):
    distances = np.zeros((len(partitions), len(partitions)))
    for i, j in zip(*np.triu_indices(len(partitions), 1), strict=True):
        distances[i, j] = distances[j, i] = 1 - SIMILARITIES[metric](partitions[i], partitions[j])
    return distances


def plain_davies(outcome, distances, covariates=None):
    design = np.ones((len(outcome), 1)) if covariates is None else sm.add_constant(covariates)
    binary = len(set(outcome)) == 2
    family = sm.families.Binomial() if binary else sm.families.Gaussian()
    fitted = sm.GLM(outcome, design, family).fit(tol=1e-12).fittedvalues
    residuals = outcome - fitted
    d0 = np.diag(fitted * (1 - fitted) if binary else residuals**2)
    p0 = d0 - d0 @ design @ np.linalg.solve(design.T @ d0 @ design, design.T @ d0)
    gaps, squared = pdist(distances, "sqeuclidean"), distances**2
    scores = []
    for rho in np.linspace(0.1 * gaps[gaps > 1e-20].min(), 100 * gaps.max(), 5_000):
        kernel = np.exp(-squared / rho)
        product = p0 @ kernel
        excess = residuals @ kernel @ residuals - np.trace(product)
        scores.append(excess / np.sqrt(2 * np.sum(product * product.T)))
    highest, variation = max(scores), np.abs(np.diff(scores)).sum()
    return min(1, norm.sf(highest) + variation * np.exp(-(highest**2) / 2) / np.sqrt(8 * np.pi))


def abide_network(path):
    """Positive correlations between the regions that have a signal."""
    series = np.loadtxt(path)
    network = np.corrcoef(series[:, series.std(axis=0) > 0].T)
    np.fill_diagonal(network, 0)
    return np.maximum(network + network.T, 0) / 2


def run_method(method, cohort, rng):
    found = [method.stage(subject, rng) for subject in cohort.subjects()]
    return method(cohort, rng, stack(found))


def stack(found):
    return {key: np.array([subject[key] for subject in found]) for key in found[0]}
