import numpy as np
import pytest
from scipy.stats import linregress

from mesobench.cohorts import build_design
from mesobench.methods.contrast.lobes import associations, extreme_edges, lobe_graphs
from tests.support import holds_level

GROUPS = np.repeat(["a", "b"], 25)


def test_lobe_graphs_count_each_edge_once():
    pairs = np.array([[0, 1], [0, 2], [1, 3], [2, 3]])
    names, graph = lobe_graphs(np.array([1, 2, 4, 8]), pairs, ["back", "back", "front", "front"])
    assert names == ["back", "front"]
    assert graph.tolist() == [[1, 6], [6, 8]]


def test_extreme_edges_are_a_tenth_at_each_end():
    differences = np.random.default_rng(0).permutation(30)
    top, bottom = extreme_edges(differences)
    assert (sorted(differences[top]), sorted(differences[bottom])) == ([27, 28, 29], [0, 1, 2])


@pytest.mark.parametrize("age_is_a_covariate", [False, True])
def test_associations_match_a_plain_regression(age_is_a_covariate):
    rng = np.random.default_rng(1)
    age = rng.uniform(8, 20, 50)
    strengths = {"linked": rng.normal(age * (GROUPS == "b")), "empty": np.zeros(50)}
    design = build_design(GROUPS, age if age_is_a_covariate else None, n_subjects=50)
    age[-3:] = np.nan
    first, second = associations(strengths, {"age": age}, design, rng=0)
    fit = linregress(age[25:-3], strengths["linked"][25:-3])
    assert (first.group, first.n_subjects) == ("b", 22)
    assert (first.slope, first.correlation) == pytest.approx((fit.slope, fit.rvalue))
    assert first.corrected_p_value < 0.001
    unrelated = linregress(age[:25], strengths["linked"][:25])
    assert second.p_value == pytest.approx(unrelated.pvalue, abs=0.04)


def test_correction_holds_for_sparse_strengths_and_a_confounder():
    rng = np.random.default_rng(2)
    corrected, uncorrected = [], []
    for _ in range(150):
        motion = rng.standard_normal(50)
        strengths = {str(i): rng.exponential(size=50) * (rng.random(50) < 0.2) for i in range(8)}
        strengths["moving"] = rng.normal(2 * motion)
        phenotypes = {"skewed": rng.exponential(size=50), "moving": rng.normal(2 * motion)}
        design = build_design(GROUPS, motion, n_subjects=50)
        best = associations(strengths, phenotypes, design, n_permutations=99, rng=rng)[0]
        corrected.append(best.corrected_p_value)
        uncorrected.append(best.p_value)
    assert holds_level(corrected)
    assert not holds_level(uncorrected)
