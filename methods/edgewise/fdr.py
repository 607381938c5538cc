"""Edge-wise tests with the false discovery rate controlled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...cohorts import Cohort, Result
from ...cohorts.options import Count, Permutations, Probability
from ..checking import checked
from ..permutation import Seed, draw_permutations, tie_floor
from .model import Alternative, fit_edges
from .selection import EdgeResult, as_result, select_edges
from .welch import Variance

Procedure = Literal["bh", "by"]
Inference = Literal["permutation", "parametric"]


@checked
def fdr_test(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any = None,
    *,
    blocks: Any = None,
    procedure: Procedure = "bh",
    inference: Inference = "permutation",
    alternative: Alternative = "two-sided",
    variance: Variance = "auto",
    significance: Probability = 0.05,
    n_permutations: Count = 999,
    stop_after: Count | None = None,
    rng: Seed = None,
) -> EdgeResult:
    """Adjust the edges' p-values by Benjamini and Hochberg's steps, or Benjamini and Yekutieli's.

    The steps reach down to `significance` / edges. That far out, the t distribution is wrong for
    small samples that are not normal, and one edge's permutations are too few. So the p-values
    come from the permuted statistics of all edges together, unless `inference` is parametric.
    """
    model = fit_edges(networks, outcome, covariates, blocks, alternative, variance)
    if inference == "parametric":
        scores = model.orient(model.observed)
        raw = model.p_values(scores)
    else:
        orders = draw_permutations(model.design.blocks, n_permutations, rng)
        scores, raw = _pooled_p_values(model.statistics(orders), stop_after)
    return select_edges(model, scores, step_up(raw, procedure), None, significance)


def step_up(p_values: np.ndarray, procedure: Procedure = "bh") -> np.ndarray:
    """The least false discovery rate at which each hypothesis is rejected."""
    order, ranks = np.argsort(p_values)[::-1], np.arange(len(p_values), 0, -1)
    factor = len(ranks) * (np.sum(1 / ranks) if procedure == "by" else 1)
    adjusted = np.empty(len(ranks))
    adjusted[order] = np.minimum.accumulate(p_values[order] * factor / ranks)
    # Rounding must not lift a ratio of counts that equals the level above it.
    return np.where(adjusted > 1e-4, adjusted.round(14), adjusted).clip(max=1)


def _pooled_p_values(
    batches: Iterator[np.ndarray], stop_after: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The observed statistics, and the share of all statistics, theirs too, that reach each."""
    first = next(batches)
    scores = first[0].astype(float)
    order, ranks = np.argsort(scores), np.arange(len(scores), 0, -1)
    floors = tie_floor(scores[order]).astype(first.dtype)
    reaching, total = np.zeros(len(scores), int), 0
    for batch in chain([first], batches):
        pool = batch.ravel()
        pool.sort()
        reaching += len(pool) - np.searchsorted(pool, floors)
        total += len(pool)
        # The least adjusted p-value is this minimum over the number of orders so far.
        if stop_after is not None and (reaching / ranks).min() >= 1 + stop_after:
            break
    raw = np.empty(len(scores))
    raw[order] = reaching / total
    return scores, raw


@dataclass(frozen=True, kw_only=True)
class FDR:
    """Edge-wise tests with the false discovery rate controlled.

    By default the edges' p-values come from Freedman-Lane permutations, pooled over edges. They
    are adjusted after Benjamini and Hochberg (1995), or Benjamini and Yekutieli (2001) on request.
    The overall p-value is the smallest adjusted one.
    """

    procedure: Procedure = "bh"
    inference: Inference = "permutation"
    alternative: Alternative = "two-sided"
    variance: Variance = "auto"
    significance: Probability = 0.05
    n_permutations: Permutations = 999
    stop_after: Count | None = None

    def __call__(self, cohort: Cohort, rng: np.random.Generator) -> Result:
        data = cohort.networks, cohort.outcome, cohort.covariates
        return as_result(fdr_test(*data, blocks=cohort.blocks, rng=rng, **vars(self)), cohort)
