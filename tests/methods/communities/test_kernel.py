from dataclasses import replace

import numpy as np
import pytest

from mesobench.cohorts import Cohort
from mesobench.methods.communities.kernel import Kernel
from mesobench.methods.communities.quality_regression import QualityRegression
from mesobench.simulators.beta_block import BetaBlock
from tests.methods.communities.oracles import run_method, stack
from tests.support import holds_level


@pytest.mark.parametrize("metric", ["intrinsic", "nmi", "nmi_max", "ari", "purity"])
@pytest.mark.parametrize("algorithm", ["louvain", "leiden", "spinglass"])
def test_detects_a_plain_effect(algorithm, metric):
    rng = np.random.default_rng(0)
    cohort = BetaBlock(n_per_group=10, n_nodes=30, case_within=(4, 8))(rng).cohort
    assert run_method(Kernel(algorithm=algorithm, metric=metric), cohort, rng).p_value < 0.01


def test_adjusting_for_a_confounder_restores_the_level_and_keeps_power():
    rng = np.random.default_rng(1)
    method = Kernel(algorithm="spinglass", n_permutations=99)
    null = BetaBlock(n_per_group=20, n_nodes=20, confounding=1.5, effect=False)
    effect = replace(null, effect=True, master="shared", moved_nodes=2)

    def adjusted_and_not(simulator):
        cohort = simulator(rng).cohort
        staged = stack([method.stage(subject, rng) for subject in cohort.subjects()])
        cohorts = cohort, replace(cohort, covariates=None)
        return [method(each, rng, staged).p_value for each in cohorts]

    adjusted, unadjusted = np.transpose([adjusted_and_not(null) for _ in range(150)])
    assert holds_level(adjusted)
    assert not holds_level(unadjusted)
    assert np.mean([adjusted_and_not(effect)[0] <= 0.05 for _ in range(30)]) > 0.8


def test_methods_share_a_stage_unless_it_would_differ():
    same = Kernel(), Kernel(metric="ari", max_communities=4), QualityRegression()
    assert len({method.stage for method in same}) == 1
    spinglass = Kernel(algorithm="spinglass")
    assert spinglass.stage != replace(spinglass, max_communities=4).stage


def test_report_names_zeroed_weights_and_the_limit_and_sorts_subjects():
    rng = np.random.default_rng(2)
    simulated = BetaBlock(n_per_group=(4, 6), perturbation=0)(rng).cohort
    order = rng.permutation(10)
    networks = (simulated.networks[order] - 0.1) * (1 - np.eye(50))
    cohort = Cohort(networks, np.array(["control", "patient"])[simulated.outcome[order]])

    *notes, heatmap = run_method(Kernel(), cohort, rng).explain()
    assert "set to zero" in notes[-1].text
    assert heatmap.boundaries == (4,)
    assert not heatmap.matrix[:4, :4].any()
    assert heatmap.matrix[:4, 4:].all()
    limited = Kernel(algorithm="spinglass", max_communities=2)
    *notes, _ = run_method(limited, cohort, rng).explain()
    assert "all 2 communities in 10 of 10" in notes[-1].text
    assert len(list(run_method(Kernel(), simulated, rng).explain())) == 2
