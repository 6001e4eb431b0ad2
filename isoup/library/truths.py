"""Python's labels and targets as a model's truth."""

from collections.abc import Sequence
from itertools import compress, pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.model import Model
from isoup.learners.records import MAX_MAGNITUDE, Truth
from isoup.library.tables import (
    as_array,
    column_names,
    is_frame,
    is_missing,
    is_row,
    is_sparse,
    named,
    numbered,
)

BITS = frozenset((0, 1))
NOT_BITS = "labels must be lists of names, or 0/1 with NaN for unknown"


class Truths:
    def __init__(self, model: Model) -> None:
        self.labels, self.regression = model.labels, model.regression

    @property
    def names(self) -> list[str]:
        return [*filter(None, self.labels.names)]

    def one(self, y: Any) -> Truth:
        if type(y) is dict and not self.regression and self._covers(y) and BITS.issuperset(y.values()):
            return [*compress(y, y.values())]  # the same, and quicker to lay out
        if is_missing(y):
            return {}
        if hasattr(y, "keys"):
            return self._by_name(named(y))
        given = y.tolist() if isinstance(y, np.ndarray) else y
        given = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
        if self.regression or (is_row(y) and self._is_multi_hot(given)):
            return self._by_name(dict(zip(self._places(len(given)), given, strict=True)))
        return label_list(given)

    def many(self, y: Any) -> tuple[list[Truth], list[str]]:
        """Each row's truth, and the labels that the rows name."""
        names = column_names(y) if is_frame(y) else None
        if not is_sparse(y):
            may_list = not self.regression and not hasattr(y, "__array__")
            y = as_array(y)
            if y.ndim == 1 and self.regression and not any(hasattr(row, "__len__") for row in y):
                y = y[:, None]
            if y.ndim == 2 and y.shape[1] == 1 and any(hasattr(cell, "__len__") for cell in y[:, 0]):
                y = y[:, 0]  # a column of names, or of lists of them
            if y.ndim == 1 or (y.ndim == 2 and (may_list or y.dtype.kind == "U") and lists_names(y)):
                truths = [*map(self._listed, y.tolist())]
                return truths, [*dict.fromkeys(name for truth in truths for name in truth)]
        if y.ndim != 2:
            raise ValueError(f"y must have a row for each example, not the shape {y.shape}")
        if not names or names == numbered(len(names)):
            names = self._places(y.shape[1])
        return self._matrix(y, names), names

    def _covers(self, names: Any) -> bool:
        return self.labels.numbers.keys() == names.keys()

    def _listed(self, y: Any) -> Truth:
        """Among rows of several lengths, numbers are names."""
        return label_list(y) if is_row(y) and not self.regression else self.one(y)

    def _by_name(self, values: dict[str, Any]) -> Truth:
        truth = dict(
            zip(values, self._checked(np.array([*map(number, values.values())])).tolist(), strict=True)
        )
        whole = not self.regression and BITS.issuperset(truth.values()) and self._covers(truth)
        return [*compress(truth, truth.values())] if whole else truth

    def _is_multi_hot(self, values: list[Any]) -> bool:
        """Whether a list has a 0 or 1 for each label, or else names the labels by their numbers."""
        if not values or not all(
            is_missing(value) or (is_number(value) and value in BITS) for value in values
        ):
            return False
        if len(values) > len(set(values)) or not all(type(value) is int for value in values):
            return True
        names = self.names
        if not all(map(str.isdecimal, names)):
            return len(values) == len(names)
        if len(values) == 2 and set(names) <= {"0", "1"}:
            raise ValueError(f"{values} could be two labels or a 0/1 row; pass a set of labels, or a dict")
        return False

    def _places(self, width: int) -> list[str]:
        """The labels that the columns of an array stand for."""
        names = self.names
        if all(map(str.isdecimal, names)):
            return numbered(width)
        if width != len(names):
            raise ValueError(f"y has {width} columns, and the model has {len(names)}; give them by name")
        return names

    def _matrix(self, y: Any, names: list[str]) -> list[Truth]:
        if is_sparse(y):
            y = y.tocsr(copy=True)
            y.sum_duplicates()
        elif y.dtype.kind not in "biuf":
            y = np.vectorize(number, otypes=[float])(y)
        values = self._checked(y.data if is_sparse(y) else y)
        if self.regression or np.isnan(values).any() or not set(names).issuperset(self.names):
            rows = (y.toarray() if is_sparse(y) else y).astype(float).tolist()
            return [dict(zip(names, row, strict=True)) for row in rows]
        places, columns = y.nonzero()
        ones, ends = [*map(names.__getitem__, columns.tolist())], places.searchsorted(range(y.shape[0] + 1))
        return [ones[start:stop] for start, stop in pairwise(ends.tolist())]

    def _checked(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.regression and (abs(values) > MAX_MAGNITUDE).any():
            raise ValueError(f"a target is infinite, or beyond ±{MAX_MAGNITUDE:g}")
        if not self.regression and (odd := (values != 0) & (values != 1) & (values == values)).any():
            raise ValueError(f"{NOT_BITS}, not {values[odd][0]:g}")
        return values


def is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_)


def number(value: Any) -> float:
    if is_missing(value):
        return np.nan
    if not hasattr(value, "__float__") or isinstance(value, str):
        raise ValueError(f"{NOT_BITS}, and targets numbers; not {value!r:.40}")
    return float(value)


def lists_names(rows: NDArray[Any]) -> bool:
    """Whether lists that happen to be of one length hold labels' names or numbers, and not 0 and 1."""
    if rows.dtype.kind in "OU" or not rows.shape[1]:
        return not rows.size or any(isinstance(cell, str) for cell in rows.flat)
    return rows.dtype.kind in "iu" and rows.max(initial=0) > 1 and bool(np.diff(np.sort(rows)).all())


def label_list(labels: Sequence[Any]) -> list[str]:
    return sorted({*map(label_name, labels)})


def label_name(label: Any) -> str:
    """7, 7.0 and "7" are one label."""
    if isinstance(label, str):
        return str(label)
    if is_number(label) and float(label).is_integer():
        return str(label if isinstance(label, bool | np.bool_) else int(label))
    raise ValueError(f"{NOT_BITS}, not {label!r:.40}; for real targets, pass task='regression'")
