"""The few entries of a batch of edge statistics that pass a threshold."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros


class SparseRows(NamedTuple):
    """Graphs as compressed rows: graph i has `edges[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    edges: np.ndarray
    values: np.ndarray

    def first(self) -> "SparseRows":
        return SparseRows(self.starts[:2], *(array[: self.starts[1]] for array in self[1:]))


def outside(batch: np.ndarray, low: float, high: float) -> SparseRows:
    words = _flag(batch, batch.dtype.type(low), batch.dtype.type(high))
    starts = np.append(0, np.bitwise_count(words).sum(axis=1, dtype=np.intp).cumsum())
    return SparseRows(starts, *_unpack(words, batch, starts[-1]))


@njit(cache=True)
def _flag(batch: np.ndarray, low: np.floating, high: np.floating) -> np.ndarray:
    """A bit for each entry: packed into words, the comparisons can be skipped 64 at a time."""
    packed = np.empty((len(batch), -(-batch.shape[1] // 64) * 8), np.uint8)
    flags = np.zeros(8 * packed.shape[1], np.uint8)
    eights = flags.view(np.uint64)
    for row in range(len(batch)):
        for column in range(batch.shape[1]):
            flags[column] = (batch[row, column] < low) | (batch[row, column] > high)
        for at in range(len(eights)):
            # The product gathers the lowest bits of eight bytes in its top byte.
            packed[row, at] = eights[at] * np.uint64(0x0102040810204080) >> np.uint64(56)
    return packed.view(np.uint64)


@njit(cache=True)
def _unpack(words: np.ndarray, batch: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    columns, values = np.empty(count, np.intp), np.empty(count, batch.dtype)
    found = 0
    for row in range(len(words)):
        for index, word in enumerate(words[row]):
            while word:
                column = 64 * index + np.intp(trailing_zeros(word))  # type: ignore[call-arg]
                columns[found], values[found] = column, batch[row, column]
                word &= word - np.uint64(1)
                found += 1
    return columns, values
