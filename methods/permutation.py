"""The permutations and the p-value that every test shares."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

import numpy as np

Batch = TypeVar("Batch")
Seed = np.random.Generator | int | None

# Equal statistics that were summed in another order, in single precision, must count as ties.
_TIE = 1e-5


def draw_permutations(blocks: np.ndarray, n_permutations: int, rng: Seed) -> np.ndarray:
    """Orders of the subjects, (1 + n_permutations) x subjects, shuffled within blocks.

    The first row is the identity, so the observed statistic takes the same path as the null.
    """
    generator = np.random.default_rng(rng)
    orders = np.tile(np.arange(len(blocks)), (1 + n_permutations, 1))
    for block in np.unique(blocks):
        members = np.flatnonzero(blocks == block)
        orders[1:, members] = generator.permuted(orders[1:, members], axis=1)
    return orders


def tie_floor(observed: np.ndarray | float) -> np.ndarray:
    """The least statistic that counts as reaching `observed`."""
    return np.asarray(observed * (1 - _TIE * np.sign(observed)))


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """(1 + exceedances, ties included) / (1 + permutations), for each observed statistic."""
    if np.isnan(observed).any() or np.isnan(null).any():
        raise FloatingPointError("a permutation statistic is NaN")
    exceedances = len(null) - np.searchsorted(np.sort(null), tie_floor(observed))
    return (1 + exceedances) / (1 + len(null))


def p_value(observed: float, null: np.ndarray) -> float:
    return float(p_values(np.asarray(observed), null))


def collect_null(
    batches: Iterable[np.ndarray], stop_after: int | None = None
) -> tuple[float, np.ndarray]:
    """Split lazily computed statistics, the identity's first, into the observed one and its null.

    With `stop_after`, the null ends at that many exceedances (Besag and Clifford, 1991), and later
    batches are never computed. `p_value` stays valid on the shortened null.
    """
    statistics = np.empty(0)
    for batch in batches:
        statistics = np.append(statistics, batch)
        if stop_after is not None:
            exceeding = 1 + np.flatnonzero(statistics[1:] >= tie_floor(statistics[0]))
            if len(exceeding) >= stop_after:
                statistics = statistics[: exceeding[stop_after - 1] + 1]
                break
    return float(statistics[0]), statistics[1:]


def reduce_to_null(
    batches: Iterator[Batch], statistics: Callable[[Batch], np.ndarray], stop_after: int | None
) -> tuple[Batch, float, np.ndarray]:
    """`collect_null` of each batch's `statistics`, after the batch that holds the identity."""
    first = next(batches)
    return first, *collect_null(map(statistics, chain([first], batches)), stop_after)
