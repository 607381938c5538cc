"""Whether one group is more variable than another over all edges together, and by how much."""

import numpy as np

from ...cohorts import Design

# Exchangeable subjects keep their exact test, except about this often.
_CLEARLY = 0.001
_LEAST_SHARE = 1e-4


def unequal_scales(
    residuals: np.ndarray, tested: np.ndarray, slack: np.ndarray, design: Design
) -> np.ndarray | None:
    """The relative standard deviation of each subject's group; None unless they clearly differ.

    `residuals`, subjects x edges, are from the nuisance model. They still hold the fit to the
    orthonormal `tested` columns, which is taken out so that an effect does not pass for variance.
    `slack` is 1 - leverage in the full model.
    """
    squares = np.vecdot(residuals, residuals).astype(float)
    # Taking out the fit mixes blocks, which may differ in spread, so the evidence must precede it.
    if _clear_scales(squares, slack + (tested**2).sum(axis=1), design) is None:
        return None
    effects = tested.T.astype(residuals.dtype) @ residuals
    fitted = tested * (2 * residuals.dot(effects.T) - tested @ (effects @ effects.T))
    return _clear_scales(squares - fitted.sum(axis=1), slack, design)


def _clear_scales(squares: np.ndarray, slack: np.ndarray, design: Design) -> np.ndarray | None:
    """Regress log variances on the design. Subjects are the units, since edges are dependent."""
    from scipy.special import fdtrc

    free = slack > 1e-6
    variances = squares[free] / slack[free]
    if variances.max() <= 0:
        return None
    logs = np.log(np.maximum(variances / variances.max(), _LEAST_SHARE))

    n_tested = design.tested.shape[1]
    columns = np.column_stack([design.nuisance, design.tested])[free]
    slopes, _, rank, _ = np.linalg.lstsq(columns, logs)
    reduced = columns[:, :-n_tested] @ np.linalg.lstsq(columns[:, :-n_tested], logs)[0]
    full, df = columns @ slopes, len(logs) - rank
    # The floor keeps rounding from deciding where all subjects vary alike, as paired ones do.
    error = max(np.sum((logs - full) ** 2) / max(df, 1), 1e-6)
    if not fdtrc(n_tested, df, np.sum((full - reduced) ** 2) / n_tested / error) < _CLEARLY:
        return None
    log_variances = design.tested @ slopes[-n_tested:]
    return np.exp((log_variances - log_variances.mean()) / 2)


def recentre(residuals: np.ndarray, scales: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Turn weighted residuals, subjects x columns, into ones that sum to zero in each block.

    Dividing by `scales` tilts a block's mean away from the constant, the one direction that
    permutation preserves. This is the least rotation that takes it back.
    """
    level = np.eye(blocks.max() + 1)[blocks]
    tilted = level / scales[:, None]
    level, tilted = (each / np.linalg.norm(each, axis=0) for each in (level, tilted))
    return residuals - (level + tilted) / (1 + (level * tilted).sum(axis=0)) @ (level.T @ residuals)
