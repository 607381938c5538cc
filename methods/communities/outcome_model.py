"""The logistic or linear regression of the outcome that a score test starts from."""

from dataclasses import dataclass

import numpy as np

from ...cohorts import Design, NotApplicable

_CERTAIN = 1e-9  # a fitted probability this close to the outcome is on its way to the boundary


@dataclass(frozen=True)
class OutcomeModel:
    """A fit, restricted to the subjects whose outcome it leaves open.

    The others, such as those of a site with one group, have no residual and no variance at the
    maximum of the likelihood, and so add nothing to a score.
    """

    subjects: np.ndarray
    predictors: np.ndarray
    residuals: np.ndarray
    deviations: np.ndarray
    """The square root of the variance function: 1 for a linear model."""
    coefficients: np.ndarray
    """Of the predictors, which are scaled to unit length over all subjects."""

    def basis(self, scales: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """Orthonormal columns that span the predictors after each subject's row is scaled."""
        scaled = scales[:, None] * self.predictors[:, columns]
        vectors, values, _ = np.linalg.svd(scaled, full_matrices=False)
        return vectors[:, values > 1e-10 * values[0]]


def fit_outcome(design: Design, extra: np.ndarray | None = None) -> OutcomeModel:
    """Regress two groups or a continuous outcome on the nuisance columns, and on `extra`."""
    outcome = design.tested[:, 0]
    predictors = design.nuisance if extra is None else np.column_stack([design.nuisance, extra])
    predictors = predictors / np.linalg.norm(predictors, axis=0)
    if design.kind == "a continuous outcome":
        coefficients = np.linalg.lstsq(predictors, outcome)[0]
        residuals = outcome - predictors @ coefficients
        everyone = np.arange(len(outcome))
        return OutcomeModel(everyone, predictors, residuals, np.ones(len(outcome)), coefficients)

    coefficients, residuals = _fit_logistic(outcome, predictors)
    subjects = np.flatnonzero(np.abs(residuals) > _CERTAIN)
    if len(subjects) == 0:
        raise NotApplicable("the predictors separate the two groups completely")
    residuals = residuals[subjects]
    deviations = np.sqrt(np.abs(residuals) * (1 - np.abs(residuals)))
    return OutcomeModel(subjects, predictors[subjects], residuals, deviations, coefficients)


def _fit_logistic(outcome: np.ndarray, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method until the residuals settle, as they do even if coefficients diverge."""
    signs = 2 * outcome - 1
    signed = signs[:, None] * predictors
    coefficients = np.zeros(predictors.shape[1])
    misfit, loss = np.full(len(outcome), 0.5), len(outcome) * np.log(2)
    for _ in range(200):
        information = (signed.T * (misfit * (1 - misfit))) @ signed
        step = np.linalg.lstsq(information, misfit @ signed, rcond=1e-14)[0]
        while True:
            margins = signed @ (coefficients + step)
            losses = np.logaddexp(0, -margins)
            if losses.sum() <= loss + 1e-9:
                break
            step /= 2
        coefficients += step
        previous, misfit, loss = misfit, -np.expm1(-losses), losses.sum()
        if np.abs(misfit - previous).max() < _CERTAIN / 100:
            return coefficients, signs * misfit
    raise FloatingPointError("the logistic regression did not converge")
