"""A pilot cohort as a source of subjects: its own, or new ones from a model fitted to it."""

import functools
from dataclasses import dataclass, field

import numpy as np

from ..cohorts import Cohort, InputError, build_design, to_edges, to_networks

# Below this share, zeros are a few regions without signal rather than absent edges.
_SPARSE_FROM = 0.1
_LARGEST_CORRELATION = 1 - 1e-7


class Population:
    """The pilot's edges, on the scale on which effects add: Fisher's z for correlations."""

    def __init__(self, pilot: Cohort) -> None:
        self.pilot = pilot
        self.edges = to_edges(pilot.networks).astype(float)
        if pilot.scale == "correlation":
            self.edges = np.arctanh(self.edges.clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION))
        self.mean = self.edges.mean(axis=0)
        self.sd = self.edges.std(axis=0, ddof=1) * (np.ptp(self.edges, axis=0) > 0)
        if not self.sd.any():
            raise InputError("no edge varies between the pilot's subjects")
        self.presence = (self.edges != 0).mean(axis=0)
        self.binary = bool(((self.edges == 0) | (self.edges == 1)).all())
        self.sparse = self.binary or 1 - self.presence.mean() >= _SPARSE_FROM
        self.non_negative = pilot.scale == "weight" and self.edges.min() >= 0

    def draw(self, n_subjects: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Subjects x edges in random order, and the pilot's row that has each one's covariates."""
        n_pilot = len(self.edges)
        if n_subjects <= n_pilot:
            rows = rng.choice(n_pilot, n_subjects, replace=False)
            return self.edges[rows], rows
        rows = rng.permutation(np.resize(rng.permutation(n_pilot), n_subjects))
        expected, loadings, unique_sd = self._model
        edges = rng.standard_normal((n_subjects, len(unique_sd)))
        edges *= unique_sd
        shared = expected[rows]
        shared += rng.standard_normal((n_subjects, len(loadings))) @ loadings
        edges += shared
        return (self._as_observed(edges) if self.sparse or self.non_negative else edges), rows

    def shift(self, edges: np.ndarray, d: np.ndarray, rng: np.random.Generator) -> None:
        """Move each edge's mean by `d` of its SD, in place, and keep the kind of network."""
        changed = np.flatnonzero(d * self.sd)
        values, by = edges[:, changed], (d * self.sd)[changed]
        presence = self.presence[changed]
        if self.binary:
            chance = np.abs(by) / np.where(by > 0, 1 - presence, presence)
            values = np.where(rng.random(values.shape) < chance, by > 0, values)
        else:
            values += (values != 0) * by / presence if self.sparse else by
        edges[:, changed] = values.clip(min=0) if self.non_negative else values

    def networks(self, edges: np.ndarray) -> np.ndarray:
        """Back on the pilot's own scale."""
        return to_networks(np.tanh(edges) if self.pilot.scale == "correlation" else edges)

    @functools.cached_property
    def _model(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What covariates and blocks predict, the factors' loadings, and each edge's own SD."""
        n_pilot = len(self.edges)
        any_outcome = np.random.default_rng(0).standard_normal(n_pilot)
        design = build_design(
            any_outcome, self.pilot.covariates, self.pilot.blocks, n_subjects=n_pilot
        )
        basis = np.linalg.qr(design.nuisance).Q
        freedom = n_pilot - basis.shape[1]
        residuals = self.edges - self.mean
        residuals -= basis @ (basis.T @ residuals)
        residuals *= self.sd > 0
        sd = np.sqrt((residuals**2).sum(axis=0) / freedom)
        standard = residuals / np.where(sd > 0, sd, 1) / np.sqrt(freedom)
        values, vectors = np.linalg.eigh(standard @ standard.T)
        values, vectors = values[-freedom:], vectors[:, -freedom:]
        kept = values > max(values.mean(), values[0])
        # Independent noise adds about the same to every eigenvalue, and belongs on the diagonal.
        shrinkage = np.sqrt(1 - values[~kept].mean() / values[kept])
        loadings = (vectors[:, kept] * shrinkage).T @ standard
        unique = (1 - (loadings**2).sum(axis=0)).clip(min=0)
        return self.edges - residuals, loadings * sd, np.sqrt(unique) * sd

    def _as_observed(self, edges: np.ndarray) -> np.ndarray:
        """A Gaussian copula: each edge takes the pilot's value at the same quantile."""
        from scipy.special import ndtr

        quantiles = ndtr((edges - self.mean) / self._model_sd)
        ranks = (quantiles * len(self.edges)).astype(np.intp).clip(max=len(self.edges) - 1)
        return np.take_along_axis(np.sort(self.edges, axis=0), ranks, axis=0)

    @functools.cached_property
    def _model_sd(self) -> np.ndarray:
        expected, loadings, unique_sd = self._model
        variance = expected.var(axis=0) + (loadings**2).sum(axis=0) + unique_sd**2
        return np.where(self.sd > 0, np.sqrt(variance), 1)


@dataclass(frozen=True)
class _ByIdentity:
    identity: int
    pilot: Cohort = field(compare=False)


def population_of(pilot: Cohort) -> Population:
    """The same object for the same pilot, so that replicates share its summaries and model."""
    return _population(_ByIdentity(id(pilot), pilot))


@functools.lru_cache(maxsize=1)
def _population(key: _ByIdentity) -> Population:
    return Population(key.pilot)
