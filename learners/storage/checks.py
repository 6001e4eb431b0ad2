"""Checks of stored arrays. Kernels test no bounds, so `load` must refuse whatever would lead them astray."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from isoup.learners.contract import State

LARGEST = float(np.finfo(np.float64).max)
MOST_COUNTED = 2**60  # far from overflowing


def require(condition: Any, fault: str) -> None:
    """`condition` may be an array, which must be true throughout."""
    if not np.all(condition):
        raise ValueError(fault)


def check_type(name: str, array: NDArray[Any], dtype: DTypeLike, shape: Sequence[int | None]) -> None:
    """None in `shape` stands for any length."""
    require(np.can_cast(array.dtype, dtype), f"{name} has the type {array.dtype}, not {np.dtype(dtype)}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    require(fits, f"the shape of {name} does not fit the rest")


def check_range(
    name: str, array: NDArray[Any], low: float = -LARGEST, high: float = LARGEST, nan: bool = False
) -> None:
    """By default, that all values are finite."""
    if array.size:
        ends = (np.fmin, np.fmax) if nan else (np.minimum, np.maximum)
        least, most = (end.reduce(array, axis=None).item() for end in ends)
        require((low <= least and most <= high) or (nan and np.isnan(least)), f"{name} is out of range")


def stored(
    state: State,
    name: str,
    dtype: DTypeLike,
    *shape: int | None,
    low: float = -LARGEST,
    high: float = LARGEST,
    nan: bool = False,
) -> NDArray[Any]:
    """An array of the state, checked, as kernels take it: contiguous and writable."""
    require(name in state, f"{name} is missing")
    check_type(name, state[name], dtype, shape)
    array = np.require(state[name], dtype, ("C", "W", "A"))
    check_range(name, array, low, high, nan)
    return array


def stored_count(state: State, name: str) -> int:
    return int(stored(state, name, np.int64, 1, low=0, high=MOST_COUNTED)[0])


def by_field(name: str, table: NDArray[Any], fields: Sequence[str]) -> State:
    """The columns of a table, as an array each."""
    return {f"{name}.{field}": table[:, place] for place, field in enumerate(fields)}


def stored_fields(state: State, name: str, fields: Sequence[str], rows: int | None = None) -> NDArray[Any]:
    """The inverse of `by_field`, for a table of finite float64."""
    rows = len(stored(state, f"{name}.{fields[0]}", np.float64, rows))
    return np.column_stack([stored(state, f"{name}.{field}", np.float64, rows) for field in fields])
