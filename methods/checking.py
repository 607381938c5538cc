"""What the public functions ask of their options and matrices."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..cohorts import InputError

P = ParamSpec("P")
T = TypeVar("T")


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse a keyword-only option that its annotation does not allow. numpy checks `rng`."""
    annotations = inspect.get_annotations(function)
    options = set(inspect.getfullargspec(function).kwonlyargs) - {"rng"}

    @functools.wraps(function)
    def call(*data: P.args, **given: P.kwargs) -> T:
        for name, value in given.items():
            try:
                if name in options:
                    given[name] = _adapter(annotations[name]).validate_python(value)
            except ValidationError as error:
                rule = error.errors()[0]["msg"].replace("Input should", "must")
                raise InputError(f"{name} {rule}; got {value!r}") from None
        return function(*data, **given)

    return call


@functools.cache
def _adapter(annotation: Any) -> TypeAdapter:
    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))


def as_networks(networks: ArrayLike) -> np.ndarray:
    """Subjects x nodes x nodes, finite and symmetric off the diagonal, and not copied."""
    stack = _as_square("networks", networks, "subjects x nodes x nodes")
    # Any subject's fault shows in the sum, and unequal weights keep two from cancelling.
    weights = np.sqrt(np.arange(1, len(stack) + 1))
    _check_edges(
        "networks", np.einsum("s,sij->ij", weights, stack, casting="same_kind", dtype=float)
    )
    return stack


def as_matrix(name: str, matrix: ArrayLike, axes: str = "nodes x nodes") -> np.ndarray:
    """One square matrix of floats, finite and symmetric off the diagonal."""
    square = _as_square(name, matrix, axes).astype(float, copy=False)
    _check_edges(name, square.copy())
    return square


def as_numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in rows of one size") from None


def _as_square(name: str, values: ArrayLike, axes: str) -> np.ndarray:
    array = as_numbers(name, values)
    right_axes = array.ndim == len(axes.split(" x ")) and array.size > 0
    if not (right_axes and array.shape[-1] == array.shape[-2] > 1):
        raise InputError(f"{name} must be {axes}; got shape {array.shape}")
    return array


def _check_edges(name: str, scratch: np.ndarray) -> None:
    np.fill_diagonal(scratch, 0)
    largest = max(scratch.max(), -scratch.min())
    if not np.isfinite(largest):
        entry = tuple(np.argwhere(~np.isfinite(scratch))[0].tolist())
        raise InputError(f"{name} must be finite; entry {entry} is not")
    if (scratch - scratch.T).max() > 1e-5 * largest:  # single precision leaves as much
        raise InputError(f"{name} must be symmetric")
