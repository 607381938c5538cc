from itertools import islice

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from mesobench.cohorts import to_edges, to_networks
from mesobench.methods.scola.lasso import lasso_path, loss_and_precision


def test_loss_is_scipys_gaussian_deviance():
    rng = np.random.default_rng(0)
    data, model = rng.normal(size=(30, 5)), np.corrcoef(rng.normal(size=(5, 12)))
    loss, precision = loss_and_precision(data.T @ data / 30, model)
    deviance = -2 * multivariate_normal(cov=model).logpdf(data).mean()
    assert loss + 5 * np.log(2 * np.pi) == pytest.approx(deviance)
    np.testing.assert_allclose(precision @ model, np.eye(5), atol=1e-10)


def test_an_indefinite_model_has_infinite_loss():
    assert loss_and_precision(np.eye(2), np.array([[1.0, 2], [2, 1]]))[0] == np.inf


@pytest.mark.parametrize("common", [0, 0.3])
def test_every_fit_meets_the_optimality_conditions_by_finite_differences(common):
    sample = np.corrcoef(np.random.default_rng(1).normal(size=(10, 20)))
    null = common + (1 - common) * np.eye(10)

    def loss(edges):
        model = null + to_networks(edges)
        return np.linalg.slogdet(model)[1] + np.trace(np.linalg.solve(model, sample))

    sizes = []
    for penalty, weights in islice(lasso_path(sample, null, tolerance=1e-12), 20):
        edges = to_edges(weights)
        bound = 2 * penalty / to_edges(sample - null) ** 2
        slope, kept = approx_fprime(edges, loss), edges != 0
        np.testing.assert_allclose(slope[kept], -(bound * np.sign(edges))[kept], atol=1e-3)
        assert (np.abs(slope) <= bound + 1e-3).all()
        sizes.append(kept.sum())
    assert sizes[0] == 0 < sizes[1] < 20 < sizes[-1]
