"""The network-based statistic: connected components of the edges beyond a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...cohorts import Cohort, Finding, InputError, Result
from ...cohorts.exhibits import Exhibit, Note, Plot, Table
from ...cohorts.options import Count, Permutations, Positive, Probability
from ..checking import checked
from ..permutation import Seed, draw_permutations, p_value, p_values, reduce_to_null
from .components import component_sizes
from .exceeding import SparseRows
from .model import Alternative, EdgeModel, fit_edges
from .welch import Variance
from .wording import describe, direction

Size = Literal["extent", "intensity"]

_DEFAULT_P = 0.01
_SURELY_A_P_VALUE = 0.05
_EXPLORED_P = (0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0001)


@dataclass(frozen=True)
class NBSResult:
    p_value: float
    statistic: float
    """The size of the largest component; 0 if no edge passes the threshold."""
    null: np.ndarray = field(repr=False)
    components: tuple[Finding, ...]
    """The largest first, each with its family-wise p-value."""
    threshold: float
    edge_statistics: np.ndarray
    """Every edge's signed t, or its F, on the scale of `threshold`."""
    description: str
    """The edges' statistic and threshold, in words."""


@checked
def nbs_test(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any = None,
    *,
    blocks: Any = None,
    threshold: Positive | None = None,
    threshold_p: Probability | None = None,
    statistic: Size = "extent",
    alternative: Alternative = "two-sided",
    variance: Variance = "auto",
    n_permutations: Count = 999,
    stop_after: Count | None = None,
    rng: Seed = None,
) -> NBSResult:
    """Test each component against the largest one under permutation.

    Edges must exceed `threshold` (t, or F), or have a p-value below `threshold_p`; with neither,
    below 0.01. Extent counts a component's edges, and intensity sums their excess.
    """
    _check_thresholds(threshold, threshold_p)
    model = fit_edges(networks, outcome, covariates, blocks, alternative, variance)
    cut = model.threshold(threshold_p or _DEFAULT_P) if threshold is None else float(threshold)
    if cut <= 0:
        raise InputError(f"a one-sided threshold_p must be below 0.5; got {threshold_p}")
    batches = model.exceeding(draw_permutations(model.design.blocks, n_permutations, rng), cut)
    first, observed, null = reduce_to_null(
        batches, lambda batch: _measure(model, batch, cut, statistic)[0], stop_after
    )

    _, sizes, roots = _measure(model, first.first(), cut, statistic)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    components = []
    for root, p in zip(order, p_values(sizes[order], null), strict=True):
        edges = first.first().edges[roots == root]
        components.append(
            Finding(float(p), float(sizes[root]), model.pairs[edges], direction(model, edges))
        )
    text = f"{describe(model)} The threshold is {cut:.3g} (edge p < {model.p_values(cut):.2g})."
    return NBSResult(
        p_value(observed, null), observed, null, tuple(components), cut, model.observed, text
    )


def _check_thresholds(threshold: float | None, threshold_p: float | None) -> None:
    if threshold is not None and threshold_p is not None:
        raise InputError("give threshold or threshold_p, not both")
    if threshold is not None and threshold <= _SURELY_A_P_VALUE:
        raise InputError(f"threshold is a t or F; for a p-value write threshold_p={threshold:g}")


def _measure(
    model: EdgeModel, batch: SparseRows, cut: float, statistic: Size
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, edges, values = batch
    # Rounding can leave a value a hair below the cut.
    sizes = np.abs(values.astype(float) - cut) if statistic == "intensity" else np.ones(len(edges))
    return component_sizes(starts, edges, sizes, model.pairs, model.n_nodes)


@dataclass(frozen=True, kw_only=True)
class NBS:
    """The network-based statistic: connected components of edges that pass a threshold.

    Each component's size is compared with the largest under Freedman-Lane permutation, which
    controls the family-wise error over components (Zalesky, Fornito and Bullmore, 2010).
    """

    threshold: Positive | None = None
    threshold_p: Probability | None = None
    statistic: Size = "extent"
    alternative: Alternative = "two-sided"
    variance: Variance = "auto"
    n_permutations: Permutations = 999
    stop_after: Count | None = None

    def __post_init__(self) -> None:
        _check_thresholds(self.threshold, self.threshold_p)

    def __call__(self, cohort: Cohort, rng: np.random.Generator) -> Result:
        seed = int(rng.integers(2**63))
        result = self._test(cohort, seed)
        return Result(
            result.p_value,
            result.statistic,
            result.null,
            result.components,
            explain=lambda: [Note(result.description), *self._across_thresholds(cohort, seed)],
        )

    def _test(self, cohort: Cohort, seed: int, **changed: Any) -> NBSResult:
        data = cohort.networks, cohort.outcome, cohort.covariates
        return nbs_test(*data, blocks=cohort.blocks, rng=seed, **(vars(self) | changed))

    def _across_thresholds(self, cohort: Cohort, seed: int) -> Iterator[Exhibit]:
        results = [self._test(cohort, seed, threshold=None, threshold_p=p) for p in _EXPLORED_P]
        thresholds = [result.threshold for result in results]
        yield Plot(
            "NBS across thresholds",
            "Edge threshold",
            f"Largest component's {self.statistic}",
            {
                "Observed": (thresholds, [result.statistic for result in results]),
                "95% of permutations": (thresholds, [np.quantile(r.null, 0.95) for r in results]),
            },
        )
        largest = [r.components[0].edges if r.components else np.empty((0, 2)) for r in results]
        yield Table(
            "The largest component at each threshold",
            {
                "Edge p": _EXPLORED_P,
                "Threshold": thresholds,
                "Nodes": [len(np.unique(edges)) for edges in largest],
                "Edges": [len(edges) for edges in largest],
                "p": [result.p_value for result in results],
            },
            note="A check of sensitivity: these p-values are not corrected for trying thresholds.",
        )
