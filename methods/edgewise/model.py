"""The permutation engine of the edge-wise methods: one linear model, fitted to every edge.

    model = EdgeModel(stack, design, alternative="two-sided", variance="auto")
    for batch in model.statistics(draw_permutations(design.blocks, 999, rng)):
        ...  # permutations x edges, the identity first; larger is more evidence

Permutation follows Freedman and Lane (1983). The edges are replaced once by their residuals from
the nuisance model, scaled to unit length. Refitting under a permutation is then a product with the
permuted rows of an orthonormal design, and a batch of permutations is one matrix product.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...cohorts import Design, NotApplicable, build_design, edge_pairs
from ..checking import as_networks
from .exceeding import SparseRows, outside
from .group_scales import recentre, unequal_scales
from .pooled import pooled_statistics
from .residuals import unit_residuals
from .welch import Sandwich, Variance, needs_welch

Alternative = Literal["two-sided", "greater", "less"]

_WHITENINGS = 4
_BATCH_ROWS = 168
_BATCH_VALUES = 2**25
_CHUNK_VALUES = 2**18


class EdgeModel:
    """Every edge's t (one tested column) or F (several), observed and under permutations.

    Welch's variance is the HC2 sandwich, which for two groups alone gives Welch's t exactly, and
    for several columns a Wald statistic over their number. `auto` takes it for unequal groups.
    Unless `pooled`, groups that clearly differ in spread get Welch's variance too, and subjects are
    divided by their group's scale, so that what is permuted is exchangeable again.
    An edge that is constant, or that the nuisance model explains, has statistic 0 throughout.
    """

    pairs: np.ndarray
    """The two nodes of each edge."""
    observed: np.ndarray
    """Each edge's signed t, or its F, in double precision. For reporting: a test compares the null
    with the first row of `statistics`, which is rounded as the null is."""
    norms: np.ndarray
    """The length of each edge's residuals from the nuisance model; 0 where nothing is left."""
    scales: np.ndarray
    """What each subject is divided by: 1, unless the groups clearly differ in spread."""
    df: float
    """The denominator degrees of freedom that all edges' p-values use."""

    def __init__(
        self,
        stack: np.ndarray,
        design: Design,
        *,
        alternative: Alternative = "two-sided",
        variance: Variance = "auto",
    ) -> None:
        self.design, self.alternative = design, alternative
        self.n_nodes, self.n_tested = stack.shape[1], design.tested.shape[1]
        if self.n_tested > 1 and alternative != "two-sided":
            raise NotApplicable(f"an F test of {design.kind} has no direction: use two-sided")
        self.welch = needs_welch(variance, design)

        self.pairs = edge_pairs(self.n_nodes)
        self.observed, self.norms = np.empty((2, len(self.pairs)))
        self._residuals = np.empty((len(stack), len(self.pairs)), np.float32)
        self.scales = np.ones(len(stack))
        fit = self._load(stack)
        # Unit lengths and shared parameters hide a little of a ratio, so it is estimated again.
        for _ in range(_WHITENINGS if variance != "pooled" and design.groups is not None else 0):
            if (scales := unequal_scales(self._residuals, *fit, design)) is None:
                break
            self.scales, self.welch = self.scales * scales, True
            fit = self._load(stack)

    def _load(self, stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit by weighted least squares. Returns the tested columns, and 1 - leverage."""
        design, scales = self.design, self.scales[:, None]
        basis, triangle = np.linalg.qr(np.column_stack([design.nuisance, design.tested]) / scales)
        basis *= np.sign(np.diag(triangle))
        nuisance, tested = np.hsplit(basis, [-self.n_tested])
        self.outcome_norm = float(abs(triangle[-1, -1]))
        self.df = self.residual_df = float(len(basis) - basis.shape[1])
        # Block means stay zero under permutation within blocks, so they are never refitted.
        fitted = np.column_stack([tested, nuisance[:, design.n_blocks :]])
        if weighted := np.ptp(scales) > 0:
            fitted = recentre(fitted, self.scales, design.blocks)
        slack = 1 - 1 / np.bincount(design.blocks)[design.blocks] - (fitted**2).sum(axis=1)
        self._columns = fitted.T
        if self.welch:
            self._sandwich = Sandwich(self._columns, tested.T, slack)
            self._columns, self.df = self._sandwich.columns, self._sandwich.df

        identity = np.arange(len(stack))[None]
        step = max(256, _CHUNK_VALUES // len(stack))
        for start in range(0, len(self.pairs), step):
            chunk = slice(start, start + step)
            residuals, self.norms[chunk] = unit_residuals(
                stack, self.pairs[chunk], self.scales, nuisance
            )
            if weighted:
                residuals = recentre(residuals, self.scales, design.blocks)
            self._residuals[:, chunk] = residuals
            squares = residuals**2 if self.welch else None
            self.observed[chunk] = self._fit(identity, residuals, squares)[0]
        return fitted[:, : self.n_tested], slack

    def statistics(self, orders: np.ndarray) -> Iterator[np.ndarray]:
        """Batches, orders x edges in single precision, of |t|, t or -t by `alternative`, or F.

        In each order, subject s takes row `order[s]` of the design. Batches are computed on
        demand and belong to the caller.
        """
        squares = self._residuals**2 if self.welch else None
        for batch in self._batches(orders):
            signed = self._fit(batch, self._residuals, squares)
            yield self.orient(signed, out=signed)

    def correlations(self, orders: np.ndarray) -> Iterator[np.ndarray]:
        """Batches like those of `statistics`, but of each edge's signed `as_correlation`."""
        squares = self._residuals**2 if self.welch else None
        for batch in self._batches(orders):
            if len(self._columns) == 1:
                yield _project(self._columns, batch, self._residuals).reshape(len(batch), -1)
            else:
                yield self.as_correlation(self._fit(batch, self._residuals, squares))

    def as_correlation(self, signed: np.ndarray) -> np.ndarray:
        """The partial correlation that gives this t, or the multiple one that gives this F."""
        root = signed if self.n_tested == 1 else np.sqrt(self.n_tested * signed)
        return root / np.sqrt(self.residual_df + root * root)

    def exceeding(self, orders: np.ndarray, cut: float) -> Iterator[SparseRows]:
        """The entries of `statistics` that are above `cut`, batch by batch."""
        if len(self._columns) > 1:
            yield from (outside(batch, -np.inf, cut) for batch in self.statistics(orders))
            return
        # With nothing else to fit, t rises with the one product, so few need to become t.
        bound = cut / math.hypot(self.df**0.5, cut)
        low = -np.inf if self.alternative == "greater" else -bound
        high = np.inf if self.alternative == "less" else bound
        # Unlike a loop variable, `map` frees a batch before the next, which then reuses its pages.
        for rows in map(partial(outside, low=low, high=high), self.correlations(orders)):
            values = pooled_statistics(self.orient(rows.values)[None], 1, np.float32(self.df))
            yield rows._replace(values=values)

    def orient(self, signed: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Turn signed statistics so that larger is more evidence for the alternative."""
        if self.alternative == "greater":
            return signed
        return (np.negative if self.alternative == "less" else np.abs)(signed, out=out)

    def p_values(self, statistics: ArrayLike) -> np.ndarray:
        """Parametric, uncorrected p-values of oriented statistics."""
        from scipy.special import fdtrc, stdtr

        values = np.asarray(statistics, float)
        if self.alternative == "two-sided":
            return fdtrc(self.n_tested, self.df, values**2 if self.n_tested == 1 else values)
        return stdtr(self.df, -values)

    def threshold(self, p: float) -> float:
        """The oriented statistic whose parametric p-value is `p`."""
        from scipy.special import fdtri, stdtrit

        if self.n_tested > 1:
            return float(fdtri(self.n_tested, self.df, 1 - p))
        return float(-stdtrit(self.df, p / 2 if self.alternative == "two-sided" else p))

    def _batches(self, orders: np.ndarray) -> Iterator[np.ndarray]:
        # Small batches stay in the cache, but each one reads all the subjects' data again.
        rows = max(_BATCH_ROWS, orders.shape[1] // 4, 16 * len(self._columns))
        step = max(1, min(rows, _BATCH_VALUES // len(self.pairs)) // len(self._columns))
        return (orders[start : start + step] for start in range(0, len(orders), step))

    def _fit(self, orders: np.ndarray, data: np.ndarray, squares: np.ndarray | None) -> np.ndarray:
        """Signed t, or F, in the precision of `data`."""
        products = _project(self._columns, orders, data)
        if squares is None:
            values = pooled_statistics(
                products, self.n_tested, data.dtype.type(self.df / self.n_tested)
            )
        else:
            covariance = _project(self._sandwich.weights, orders, squares)
            values = self._sandwich.statistics(products, covariance)
        return values.reshape(len(orders), -1)


def fit_edges(
    networks: ArrayLike,
    outcome: Any,
    covariates: Any,
    blocks: Any,
    alternative: Alternative,
    variance: Variance,
) -> EdgeModel:
    """The model for the arguments that every edge-wise test takes."""
    stack = as_networks(networks)
    design = build_design(outcome, covariates, blocks, n_subjects=len(stack))
    return EdgeModel(stack, design, alternative=alternative, variance=variance)


def _project(columns: np.ndarray, orders: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Each column's products with every edge, under one order after another."""
    permuted = columns.astype(data.dtype).take(orders, axis=1).reshape(-1, len(data))
    return (permuted @ data).reshape(len(columns), -1)
