"""Every edge against the largest statistic under permutation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...cohorts import Cohort, Result
from ...cohorts.options import Count, Permutations, Probability
from ..checking import checked
from ..permutation import Seed, draw_permutations, p_values, reduce_to_null
from .model import Alternative, fit_edges
from .selection import EdgeResult, as_result, select_edges
from .welch import Variance


@checked
def max_t_test(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any = None,
    *,
    blocks: Any = None,
    alternative: Alternative = "two-sided",
    variance: Variance = "auto",
    significance: Probability = 0.05,
    n_permutations: Count = 999,
    stop_after: Count | None = None,
    rng: Seed = None,
) -> EdgeResult:
    """Give every edge a family-wise p-value, in a single step."""
    model = fit_edges(networks, outcome, covariates, blocks, alternative, variance)
    batches = model.statistics(draw_permutations(model.design.blocks, n_permutations, rng))
    first, _, null = reduce_to_null(batches, lambda batch: batch.max(axis=1), stop_after)
    scores = first[0].astype(float)
    return select_edges(model, scores, p_values(scores, null), null, significance)


@dataclass(frozen=True, kw_only=True)
class MaxT:
    """Edge-wise tests with the family-wise error controlled by the maximum statistic (max-T).

    Each edge's t, or F, is compared with the largest over all edges under Freedman-Lane
    permutation (Westfall and Young, 1993), so each reported edge is significant on its own.
    """

    alternative: Alternative = "two-sided"
    variance: Variance = "auto"
    significance: Probability = 0.05
    n_permutations: Permutations = 999
    stop_after: Count | None = None

    def __call__(self, cohort: Cohort, rng: np.random.Generator) -> Result:
        data = cohort.networks, cohort.outcome, cohort.covariates
        return as_result(max_t_test(*data, blocks=cohort.blocks, rng=rng, **vars(self)), cohort)
