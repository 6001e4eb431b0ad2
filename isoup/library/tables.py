"""The shapes in which Python holds rows: lists, arrays, sparse matrices and data frames."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "to_numpy")


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocsr")


def is_row(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA and NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_array(table: Any) -> NDArray[Any]:
    """Two axes for rows of one length, or else one. Numbers beside strings stay numbers."""
    if hasattr(table, "__array__"):
        array = np.asarray(table)
        return array.astype(f"{kind}8[us]").astype(object) if (kind := array.dtype.kind) in "Mm" else array
    if isinstance(table, str | bytes | Mapping):
        raise ValueError("several rows are wanted; for a single one, use the methods that end in _one")
    rows = list(table)
    if rows and all(map(is_row, rows)) and len(set(map(len, rows))) == 1:
        array = np.array(rows)
        return np.array(rows, object) if array.dtype.kind == "U" else array
    return np.fromiter(rows, object, len(rows))


def column_names(frame: Any) -> list[str]:
    names = [*map(str, frame.columns)]
    if len(set(names)) < len(names):
        raise ValueError("two columns have the same name")
    return names


@lru_cache(maxsize=4)
def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [*map(str, range(count))]


def named(values: Any) -> dict[str, Any]:
    """A copy of a mapping, with strings for keys."""
    try:
        "".join(values.keys())  # the quickest test that they are
    except TypeError:
        return {str(name): value for name, value in values.items()}
    return dict(values)
