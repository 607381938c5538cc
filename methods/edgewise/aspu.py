"""The adaptive sum of powered scores: is any edge related to the outcome?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from ...cohorts import Cohort, Result
from ...cohorts.exhibits import Table
from ...cohorts.options import Count, Permutations
from ..checking import checked
from ..permutation import Seed, draw_permutations, p_value, tie_floor
from .model import fit_edges
from .welch import Variance

POWERS = (1, 2, 3, 4, 5, 6, 7, 8, np.inf)


@dataclass(frozen=True)
class ASPUResult:
    p_value: float
    statistic: float
    """The least of `p_values`."""
    null: np.ndarray = field(repr=False)
    """The least p-value over the powers, under each permutation."""
    statistics: np.ndarray
    """The sum of the scores to each of `powers`; for infinity, the largest absolute score."""
    p_values: np.ndarray
    powers: tuple[float, ...] = POWERS


@checked
def aspu_test(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any = None,
    *,
    blocks: Any = None,
    weighted: bool = False,
    variance: Variance = "auto",
    n_permutations: Count = 999,
    stop_after: Count | None = None,
    rng: Seed = None,
) -> ASPUResult:
    """Take the least p-value over the powers, and test it on the same permutations.

    An edge's score is the product of its residuals and the outcome's; `weighted` (aSPUw) divides
    it by its standard deviation under permutation. For several tested columns, a score is the
    length of the fitted effect.
    """
    model = fit_edges(networks, outcome, covariates, blocks, "two-sided", variance)
    # A score is a partial correlation times a length. The correlation refits the covariates under
    # each permutation, without which the null sums are too small.
    lengths = model.norms * (model.outcome_norm if model.n_tested == 1 else 1)
    if weighted:
        lengths = (lengths > 0) * np.sqrt(model.residual_df + 1)
    unit = lengths.max() or 1.0  # keeps the eighth power in range, whatever the weights' scale
    lengths = lengths / unit

    orders = draw_permutations(model.design.blocks, n_permutations, rng)
    batches = map(np.abs, map(_power_sums, model.correlations(orders), repeat(lengths)))
    sizes, stopped_p = _collect(batches, len(orders), stop_after)
    each = _ranks(sizes) / len(sizes)
    least = each.min(axis=1)
    statistics = _power_sums(model.as_correlation(model.observed)[None], lengths)[0]
    statistics *= unit ** np.array([*POWERS[:-1], 1])
    p = stopped_p or p_value(-least[0], -least[1:])
    return ASPUResult(p, float(least[0]), least[1:], statistics, each[0])


def _ranks(sizes: np.ndarray) -> np.ndarray:
    """How many rows reach each, by power. Counting all keeps the identity exchangeable."""
    below = [np.searchsorted(np.sort(size), tie_floor(size)) for size in sizes.T]
    return len(sizes) - np.column_stack(below)


def _collect(
    batches: Iterator[np.ndarray], n_rows: int, stop_after: int | None
) -> tuple[np.ndarray, float | None]:
    """The rows that the test needs, and its p-value if it stops early.

    New permutations change the ranks, so Besag and Clifford's rule does not apply as it stands.
    Instead each level 0.9, 0.8, ..., 0.1, 0.09, ... is tested on `stop_after` / level rows, and p
    is the last before one fails. So p is at most a level only if that level's test rejects.
    """
    sizes, passed = next(batches), 1.0
    for digit, scale in ((d, 10**e) for e in range(1, 10) for d in range(9, 0, -1)):
        if stop_after is None or (needed := -(-stop_after * scale // digit)) > n_rows:
            break
        while len(sizes) < needed:
            sizes = np.vstack([sizes, next(batches)])
        least = _ranks(sizes[:needed]).min(axis=1)
        if np.sum(least <= least[0]) > stop_after:
            return sizes[:needed], passed
        passed = digit / scale
    return np.vstack([sizes, *batches]), None


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "nnan"})
def _power_sums(correlations: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    sums = np.empty((len(correlations), 9))
    scores = np.empty(len(lengths))
    bits = scores.view(np.int64)
    for row in range(len(sums)):
        s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = 0.0
        for edge in range(len(scores)):
            u = scores[edge] = correlations[row, edge] * lengths[edge]
            u2 = u * u
            u3, u4 = u2 * u, u2 * u2
            s1, s2, s3, s4 = s1 + u, s2 + u2, s3 + u3, s4 + u4
            s5, s6, s7, s8 = s5 + u4 * u, s6 + u3 * u3, s7 + u4 * u3, s8 + u4 * u4
        # Without their sign, floats order as their bits do, and an integer maximum vectorises.
        top = 0
        for edge in range(len(bits)):
            top = max(top, bits[edge] & (2**63 - 1))
        bits[0] = top
        sums[row] = s1, s2, s3, s4, s5, s6, s7, s8, scores[0]
    return sums


@dataclass(frozen=True, kw_only=True)
class ASPU:
    """The adaptive sum of powered scores (aSPU), a global test that names no edges.

    Edges' scores are summed to the powers 1 to 8 and infinity, and the least p-value is tested by
    permutation (Pan et al., 2014; Kim et al., 2014). `weighted` standardises the scores (aSPUw).
    """

    weighted: bool = False
    variance: Variance = "auto"
    n_permutations: Permutations = 999
    stop_after: Count | None = None

    def __call__(self, cohort: Cohort, rng: np.random.Generator) -> Result:
        data = cohort.networks, cohort.outcome, cohort.covariates
        result = aspu_test(*data, blocks=cohort.blocks, rng=rng, **vars(self))
        table = Table(
            "Sums of powered scores",
            {"Power": [*"12345678", "∞"], "Statistic": result.statistics, "p": result.p_values},
            note="Low powers detect many small differences, high powers a few large ones. "
            "These p-values are not corrected for the choice of power. "
            "The test's statistic is -log10 of the least.",
        )
        statistic, null = -np.log10(result.statistic), -np.log10(result.null)
        return Result(result.p_value, float(statistic), null, explain=lambda: [table])
