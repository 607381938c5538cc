"""Edge statistics with one variance for all subjects."""

import numpy as np
from numba import njit

# Single precision cannot tell a smaller unexplained share of an edge's variance from zero. The
# floor gives an edge that the outcome explains entirely a large but finite statistic.
_UNEXPLAINED = 1e-6


@njit(cache=True, error_model="numpy")
def pooled_statistics(products: np.ndarray, n_tested: int, df_ratio: np.floating) -> np.ndarray:
    """Overwrite the first row of the coefficients with t, or with F."""
    real = products.dtype.type
    floor = real(_UNEXPLAINED)
    others = np.ones(1024, products.dtype)  # the share that the other rows leave unexplained
    for start in range(0, products.shape[1], len(others)):
        result = products[0, start : start + len(others)]
        for row in range(1, len(products)):
            other = products[row, start : start + len(others)]
            for i in range(len(other)):
                others[i] = (others[i] if row > 1 else real(1)) - other[i] * other[i]
        if n_tested == 1:
            for i in range(len(result)):
                result[i] *= np.sqrt(df_ratio / max(others[i] - result[i] * result[i], floor))
        else:
            for i in range(len(result)):
                explained = real(0)
                for row in range(n_tested):
                    explained += products[row, start + i] ** 2
                result[i] = explained * df_ratio / max(others[i] - result[i] * result[i], floor)
    return products[0]
