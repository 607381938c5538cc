import tracemalloc

import numpy as np
import pytest
from scipy import stats

from mesobench.cohorts import NotApplicable, build_design, to_edges, to_networks
from mesobench.methods.edgewise.model import EdgeModel
from mesobench.methods.edgewise.wording import direction
from mesobench.methods.permutation import draw_permutations

N = 24
TWO = np.repeat([0, 1], [9, 15])
THREE = np.repeat(["a", "b", "c"], [6, 8, 10])
_rng = np.random.default_rng(0)
AGE = _rng.normal(size=(N, 2)) + TWO[:, None]
DESIGNS = {
    "two groups": (TWO, None, None),
    "covariates": (TWO, AGE, None),
    "continuous in blocks": (_rng.normal(size=N), AGE, np.arange(N) % 3),
    "paired": (np.arange(N) % 2, None, np.arange(N) // 2),
    "four groups": (np.repeat(list("abcd"), [5, 5, 6, 8]), AGE, np.arange(N) % 2),
    "interaction": (AGE * TWO[:, None], np.column_stack([AGE, TWO]), None),
}


def noise(n_subjects=N, n_edges=10):
    return to_networks(np.random.default_rng(1).normal(3, 2, (n_subjects, n_edges)))


def fit(networks, outcome, covariates=None, blocks=None, **options):
    design = build_design(outcome, covariates, blocks, n_subjects=len(networks))
    return EdgeModel(networks, design, **options)


def permuted(model, n_permutations=200):
    orders = draw_permutations(model.design.blocks, n_permutations, 0)
    return orders, np.vstack(list(model.statistics(orders)))


@pytest.mark.parametrize("variance", ["pooled", "welch"])
@pytest.mark.parametrize("name", DESIGNS)
def test_matches_freedman_lane_refitted_by_statsmodels(name, variance):
    from statsmodels.regression.linear_model import OLS

    model = fit(noise(), *DESIGNS[name], variance=variance)
    orders, statistics = permuted(model)
    full = np.column_stack([model.design.nuisance, model.design.tested])
    contrast = np.eye(full.shape[1])[-model.n_tested :]
    for edge in (0, 7):
        reduced = OLS(to_edges(noise())[:, edge], model.design.nuisance).fit()
        for row in (0, 1, 200):
            shuffled = reduced.fittedvalues + reduced.resid[np.argsort(orders[row])]
            refit = OLS(shuffled, full).fit(cov_type="HC2" if variance == "welch" else "nonrobust")
            expected = refit.tvalues[-1] if model.n_tested == 1 else refit.f_test(contrast).fvalue
            assert statistics[row, edge] == pytest.approx(abs(expected), rel=1e-4, abs=1e-5)
            if row == 0:
                assert model.observed[edge] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_t_and_p_match_scipy(alternative):
    edges = to_edges(noise())
    model = fit(noise(), TWO, alternative=alternative, variance="pooled")
    expected = stats.ttest_ind(edges[9:], edges[:9], alternative=alternative)
    assert model.observed == pytest.approx(expected.statistic)
    assert model.p_values(permuted(model)[1][0]) == pytest.approx(expected.pvalue, rel=1e-4)
    assert model.p_values(model.threshold(0.01)) == pytest.approx(0.01)


@pytest.mark.parametrize("sizes", [(20, 20), (30, 10), (10, 30)])
def test_groups_of_unequal_spread_are_whitened_and_keep_welchs_t(sizes):
    groups = np.repeat([0, 1], sizes)
    edges = 7 + (to_edges(noise(40, 1225)) - 3) * (1 + groups[:, None])
    model = fit(to_networks(edges), groups)
    assert model.scales[-1] / model.scales[0] == pytest.approx(2, rel=0.03)
    welch = stats.ttest_ind(edges[groups == 1], edges[groups == 0], equal_var=False)
    assert model.observed == pytest.approx(welch.statistic)
    assert model.df == pytest.approx(np.median(welch.df), rel=0.1)
    assert (fit(to_networks(edges), groups, variance="pooled").scales == 1).all()


def test_effects_blocks_and_single_subjects_do_not_pass_for_unequal_spread():
    groups, sites = np.repeat([0, 1], 20), np.repeat([0, 1, 0, 1], [16, 4, 4, 16])
    networks = noise(40, 1225) - 3
    for model in (
        fit(networks + 10 * groups[:, None, None], groups),
        fit(networks * (1 + sites[:, None, None]), groups, None, sites),
        fit(networks * np.where(np.arange(40) == 0, 3, 1)[:, None, None], groups),
        fit(networks * (1 + groups[:, None, None]), groups, None, np.arange(40) % 20),
    ):
        assert not model.welch and (model.scales == 1).all()


@pytest.mark.parametrize("sizes", [(2, 2), (9, 14), (40, 25)])
@pytest.mark.parametrize("n_edges", [55, 190])
def test_every_permutation_has_scipys_pooled_t(sizes, n_edges):
    groups, networks = np.repeat([0, 1], sizes), noise(sum(sizes), n_edges)
    orders, statistics = permuted(fit(networks, groups, variance="pooled"), 20)
    edges = to_edges(networks)
    for order, row in zip(orders, statistics, strict=True):
        expected = stats.ttest_ind(edges[groups[order] == 1], edges[groups[order] == 0]).statistic
        assert row == pytest.approx(abs(expected), rel=2e-3, abs=1e-5)


def test_welch_paired_and_f_match_scipy():
    edges = to_edges(noise())
    welch = stats.ttest_ind(edges[9:], edges[:9], equal_var=False)
    assert fit(noise(), TWO).observed == pytest.approx(welch.statistic)
    paired = fit(noise(), *DESIGNS["paired"])
    assert not paired.welch
    assert paired.p_values(paired.observed) == pytest.approx(
        stats.ttest_rel(edges[1::2], edges[::2]).pvalue
    )
    anova = fit(noise(), THREE, variance="pooled")
    expected = stats.f_oneway(*np.split(edges, [6, 14]))
    assert anova.p_values(anova.observed) == pytest.approx(expected.pvalue)
    assert anova.p_values(anova.threshold(0.01)) == pytest.approx(0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("variance", ["pooled", "welch"])
@pytest.mark.parametrize("name", ["covariates", "four groups"])
def test_degenerate_edges_stay_finite(name, variance, dtype):
    outcome, covariates, blocks = DESIGNS[name]
    edges = to_edges(noise())
    edges[:, 0], edges[:, 1], edges[:, 2] = 0, 0.1, 5 + AGE @ [0.3, -2]
    edges[:, 3], edges[:, 4] = outcome == outcome[0], np.arange(N) == 3
    model = fit(to_networks(edges).astype(dtype), outcome, covariates, blocks, variance=variance)
    _, statistics = permuted(model)
    assert np.isfinite(statistics).all()
    assert not statistics[:, :3].any() and not model.observed[:3].any()
    assert statistics[:, 3].argmax() == 0  # perfect separation is a difference


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("name", ["paired", "covariates"])
def test_exceeding_lists_the_statistics_above_the_cut(name, alternative):
    model = fit(noise(n_edges=105), *DESIGNS[name], alternative=alternative)
    orders, statistics = permuted(model)
    batches = list(model.exceeding(orders, 1.7))
    counts = np.hstack([np.diff(batch.starts) for batch in batches])
    rows, edges = np.nonzero(statistics > 1.7)
    assert np.repeat(np.arange(201), counts).tolist() == rows.tolist()
    assert np.hstack([batch.edges for batch in batches]).tolist() == edges.tolist()
    assert np.hstack([batch.values for batch in batches]) == pytest.approx(statistics[rows, edges])


def test_memory_does_not_grow_with_the_permutations():
    model = fit(noise(n_edges=1225), TWO, AGE)
    permuted(model, 1)
    orders = draw_permutations(model.design.blocks, 5000, 0)
    tracemalloc.start()
    assert sum(len(batch) for batch in model.statistics(orders)) == 5001
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5001 * 1225 * 4 / 5


def test_direction_uses_the_group_names():
    networks = noise() + 20 * TWO[:, None, None]
    assert direction(fit(networks, np.where(TWO, "ASD", "TD")), [0, 1]) == "ASD > TD"


def test_an_f_test_has_no_direction():
    with pytest.raises(NotApplicable, match="two-sided"):
        fit(noise(), THREE, alternative="less")
