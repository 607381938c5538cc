"""The constrained network-based statistic: mean edge statistics between given groups of nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...cohorts import Cohort, Finding, InputError, NotApplicable, Result, build_design
from ...cohorts.options import Count, Permutations
from ..checking import as_networks, checked
from ..permutation import Seed, draw_permutations, p_values, reduce_to_null, tie_floor
from .fdr import step_up
from .model import Alternative, EdgeModel
from .welch import Variance
from .wording import direction

Correction = Literal["fwe", "fdr"]

# Permutations of their own set each pair's scale, so it is fixed before the test begins.
_N_SCALING = 200


@dataclass(frozen=True)
class CNBSResult:
    p_value: float
    statistic: float
    """The largest standardised mean."""
    null: np.ndarray | None = field(repr=False)
    """The same under each permutation; None when the false discovery rate is controlled."""
    findings: tuple[Finding, ...]
    """Every pair of networks that has edges, the strongest first, with its adjusted p-value."""
    networks: tuple[tuple[str, str], ...]
    """The two networks of each finding."""
    means: np.ndarray
    """The mean signed t, or F, of each finding."""


@checked
def cnbs_test(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any = None,
    *,
    node_groups: Any,
    blocks: Any = None,
    correction: Correction = "fwe",
    alternative: Alternative = "two-sided",
    variance: Variance = "auto",
    n_permutations: Count = 999,
    stop_after: Count | None = None,
    rng: Seed = None,
) -> CNBSResult:
    """Test the mean t, or F, within each network of `node_groups` and between each two.

    `fwe` standardises the means and compares each with the largest under permutation. `fdr` adjusts
    each pair's own permutation p-value by Benjamini and Hochberg's steps, and never stops early.
    """
    stack = as_networks(networks)
    names, codes = _encode_groups(node_groups, stack.shape[1])
    design = build_design(outcome, covariates, blocks, n_subjects=len(stack))
    signed = design.tested.shape[1] == 1
    model = EdgeModel(
        stack, design, alternative="greater" if signed else alternative, variance=variance
    )
    ends = np.sort(codes[model.pairs], axis=1)
    keys = ends[:, 0] * len(names) + ends[:, 1]
    by_pair = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[by_pair], return_index=True, return_counts=True)

    def average(batch: np.ndarray) -> np.ndarray:
        return np.add.reduceat(batch.take(by_pair, axis=1), starts, axis=1) / counts

    generator = np.random.default_rng(rng)
    orders = draw_permutations(design.blocks, n_permutations, generator)
    scaling = draw_permutations(design.blocks, _N_SCALING, generator)[1:]
    sample = np.vstack([average(batch) for batch in model.statistics(scaling)])
    centre = 0 if signed else sample.mean(axis=0)
    spread = np.sqrt(np.mean((sample - centre) ** 2, axis=0))
    spread[spread < 1e-5] = np.inf  # nothing but rounding varies

    def standardised() -> Iterator[np.ndarray]:
        for batch in model.statistics(orders):
            z = (average(batch) - centre) / spread
            yield {"two-sided": abs(z), "greater": z, "less": -z}[alternative] if signed else z

    batches, null = standardised(), None
    if correction == "fwe":
        first, _, null = reduce_to_null(batches, lambda z: z.max(axis=1), stop_after)
        scores = first[0]
        adjusted = p_values(scores, null)
    else:
        first = next(batches)
        scores = first[0]
        reaching = sum((z >= tie_floor(scores)).sum(axis=0) for z in chain([first], batches))
        adjusted = step_up(np.divide(reaching, len(orders)))

    means, members = average(model.observed[None])[0], np.split(by_pair, starts[1:])
    order = np.lexsort((-scores, adjusted))
    findings, named = [], []
    for pair in order:
        edges = members[pair]
        one, other = names[ends[edges[0]]].tolist()
        label = f"within {one}" if one == other else f"{one} with {other}"
        if signed and means[pair]:
            agreeing = edges[model.observed[edges] * means[pair] > 0]
            label += f": {direction(model, agreeing)} on average"
        named.append((one, other))
        findings.append(
            Finding(float(adjusted[pair]), float(scores[pair]), model.pairs[edges], label)
        )
    p, largest = float(adjusted.min()), float(scores.max())
    return CNBSResult(p, largest, null, tuple(findings), tuple(named), means[order])


def _encode_groups(node_groups: ArrayLike | None, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    if node_groups is None:
        raise NotApplicable("constrained NBS needs each node's network or lobe, and none is given")
    labels = np.asarray(node_groups).astype(str)
    if labels.shape != (n_nodes,):
        raise InputError(f"node_groups needs a label for each of {n_nodes} nodes: {labels.shape}")
    missing = np.isin(labels, ["", "nan", "None", "<NA>"])
    if missing.any():
        raise InputError(f"node_groups is missing for node {missing.argmax()} (from 0)")
    return np.unique(labels, return_inverse=True)


@dataclass(frozen=True, kw_only=True)
class CNBS:
    """The constrained network-based statistic: tests within and between given networks.

    Edges' statistics are averaged over each pair of networks and tested by Freedman-Lane
    permutation (Noble and Scheinost, 2020). By default the largest standardised mean controls the
    family-wise error over pairs. A finding holds for a pair as a whole, not for each of its edges.
    """

    correction: Correction = "fwe"
    alternative: Alternative = "two-sided"
    variance: Variance = "auto"
    n_permutations: Permutations = 999
    stop_after: Count | None = None

    def __call__(self, cohort: Cohort, rng: np.random.Generator) -> Result:
        data = cohort.networks, cohort.outcome, cohort.covariates
        result = cnbs_test(
            *data, node_groups=cohort.node_groups, blocks=cohort.blocks, rng=rng, **vars(self)
        )
        return Result(result.p_value, result.statistic, result.null, result.findings)
