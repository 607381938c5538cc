"""Multivariate distance matrix regression on whole connectomes."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..cohorts import Cohort, NotApplicable, Result, build_design, to_edges
from ..cohorts.exhibits import Note
from ..cohorts.options import Count, Permutations
from .checking import as_networks, checked
from .edgewise.welch import Variance, needs_welch
from .permutation import Seed, collect_null, draw_permutations, p_value

Distance = Literal["euclidean", "correlation", "manhattan"]

_BATCH_ROWS = 256
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class MDMRResult:
    p_value: float
    statistic: float
    """The pseudo-F."""
    null: np.ndarray = field(repr=False)
    r_squared: float
    """The outcome's share of the squared distances that covariates and blocks leave."""


@checked
def mdmr_test(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any = None,
    *,
    blocks: Any = None,
    distance: Distance = "euclidean",
    variance: Variance = "auto",
    n_permutations: Count = 999,
    stop_after: Count | None = None,
    rng: Seed = None,
) -> MDMRResult:
    """Test whether the outcome explains distances between subjects' networks.

    The outcome's residuals from the nuisance model are permuted, and adjusted for it again.
    Permuting the networks' residuals instead (Freedman and Lane) is the same without covariates.
    With them it widens the narrow null of a sum over thousands of edges, and so loses power.
    """
    stack = as_networks(networks)
    design = build_design(outcome, covariates, blocks, n_subjects=len(stack))
    welch = needs_welch(variance, design)
    basis = np.linalg.qr(np.column_stack([design.nuisance, design.tested])).Q
    nuisance, tested = np.hsplit(basis, [design.nuisance.shape[1]])
    edges = to_edges(stack).astype(float, copy=False)
    gram = _residual_gram(_inner_products(edges, distance), nuisance)

    orders = draw_permutations(design.blocks, n_permutations, rng)
    step = max(1, _BATCH_ROWS // tested.shape[1])
    batches = (
        _pseudo_f(gram, _adjusted(tested, orders[at : at + step], nuisance), nuisance, welch)
        for at in range(0, len(orders), step)
    )
    observed, null = collect_null(batches, stop_after)
    explained = float(np.trace(tested.T @ gram @ tested))
    return MDMRResult(p_value(observed, null), observed, null, explained)


def _inner_products(edges: np.ndarray, distance: Distance) -> np.ndarray:
    """Minus half the squared distances, up to terms that centring removes. Overwrites `edges`."""
    if distance == "manhattan":
        from scipy.spatial.distance import pdist, squareform

        return -(squareform(pdist(edges, "cityblock")) ** 2) / 2
    if distance == "correlation":
        flat = np.ptp(edges, axis=1) == 0
        if flat.any():
            raise NotApplicable(f"subject {flat.argmax()} (from 0) has no two edges that differ")
        edges -= edges.mean(axis=1, keepdims=True)
        edges /= np.linalg.norm(edges, axis=1, keepdims=True)
    edges -= edges[0].copy()  # what the subjects share would only cost precision
    return edges @ edges.T


def _residual_gram(products: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Gower's matrix without the nuisance model, scaled to trace 1; zero if nothing is left."""
    gram = products - nuisance @ (nuisance.T @ products)
    gram -= (gram @ nuisance) @ nuisance.T
    total = np.trace(gram)
    return gram / total if total > _NEGLIGIBLE * abs(products).max() else np.zeros_like(gram)


def _adjusted(tested: np.ndarray, orders: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Orthonormal residuals of the permuted columns, as columns x orders x subjects."""
    columns = tested.T.take(orders, axis=1)
    for index, column in enumerate(columns):
        column -= np.dot(column @ nuisance, nuisance.T)
        for earlier in columns[:index]:
            column -= earlier * np.einsum("os,os->o", earlier, column)[:, None]
        squares = np.einsum("os,os->o", column, column)
        # A permuted outcome can coincide with a covariate, and then explains nothing.
        column *= 1 / np.sqrt(np.where(squares > _NEGLIGIBLE, squares, np.inf))[:, None]
    return columns


def _pseudo_f(
    gram: np.ndarray, tested: np.ndarray, nuisance: np.ndarray, welch: bool
) -> np.ndarray:
    """The explained sum of squares over what the residuals predict for it under the null."""
    projected = tested @ gram
    explained = np.einsum("cos,cos->o", tested, projected)
    if welch:
        inner = np.einsum("cos,dos->cdo", tested, projected)
        fitted = np.einsum("cdo,dos->cos", inner, tested)
        residuals = np.diag(gram) + np.einsum("cos,cos->os", tested, fitted - 2 * projected)
        weights = np.einsum("cos,cos->os", tested, tested)
        slack = 1 - weights - np.sum(nuisance**2, axis=1)
        expected = np.sum(weights * residuals / np.where(slack > 1e-9, slack, np.inf), axis=1)
    else:
        df = len(gram) - nuisance.shape[1] - len(tested)
        expected = (np.trace(gram) - explained) * len(tested) / df
    return explained / np.maximum(expected, _NEGLIGIBLE)


@dataclass(frozen=True, kw_only=True)
class MDMR:
    """Multivariate distance matrix regression (MDMR), a global test that names no edges.

    A pseudo-F measures how much of the distances between whole connectomes the outcome explains
    (McArdle and Anderson, 2001), by default with Welch's denominator for groups of unequal size.
    It is tested by permuting the outcome's residuals from the covariates.
    """

    distance: Distance = "euclidean"
    variance: Variance = "auto"
    n_permutations: Permutations = 999
    stop_after: Count | None = None

    def __call__(self, cohort: Cohort, rng: np.random.Generator) -> Result:
        data = cohort.networks, cohort.outcome, cohort.covariates
        result = mdmr_test(*data, blocks=cohort.blocks, rng=rng, **vars(self))
        note = Note(
            f"The outcome explains {result.r_squared:.1%} of the variation in {self.distance} "
            "distance that covariates and blocks leave (partial pseudo-R², not corrected for "
            "what chance explains)."
        )
        return Result(result.p_value, result.statistic, result.null, explain=lambda: [note])
