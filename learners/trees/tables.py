"""A learner's memory: arrays with named axes, which grow, shrink, and are counted and saved together."""

import mmap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numba import typeof
from numpy.typing import NDArray

from isoup.learners.compiling import kernel
from isoup.learners.contract import State
from isoup.learners.storage.checks import LARGEST, MOST_COUNTED, check_range, check_type, require
from isoup.learners.trees.lanes import copy_row

Array = NDArray[Any]
Record = Any  # one element of a structured array, whose fields compiled code reads as attributes

_CACHE_LINE = 64
_MAPPED = 1 << 16
_HUGE_PAGE = 1 << 21
_SMALL_PAGES = 8 * _HUGE_PAGE  # for arrays up to this size, so that a small model is not rounded up
_MOST_ZEROS = 100  # bytes that loading allocates for each that it is given

_COMPILED: dict[tuple[str, ...], dict[Any, Callable[..., Any]]] = {}  # by layout and kernel


class Field(NamedTuple):
    """A type, and the values that loading lets through. A bare type lets all finite ones through."""

    dtype: Any
    low: float = -LARGEST
    high: float = LARGEST
    nan: bool = False
    axis: str | None = None  # that it indexes
    saved: bool = True


def index(axis: str, dtype: Any = "u4") -> Field:
    """A place on `axis`, or 0."""
    return Field(dtype, low=0, axis=axis)


def within(dtype: Any, low: float, high: float = LARGEST) -> Field:
    return Field(dtype, low, high)


def counter(dtype: Any = "i8") -> Field:
    return Field(dtype, 0, MOST_COUNTED)


def any_float(dtype: Any) -> Field:
    """Infinity and NaN too."""
    return Field(dtype, -inf, inf, nan=True)


def scratch(dtype: Any) -> Field:
    """A field that is written before it is read, and so not stored."""
    return Field(dtype, saved=False)


class Table(NamedTuple):
    """The layout of one array. All zeros means that nothing is learnt."""

    dtype: np.dtype[Any]
    axes: tuple[str, ...]
    saved: bool
    fields: dict[tuple[str, ...], Field]  # those that are stored, by their path in a record


def table(*axes: str, saved: Any = True, **fields: Any) -> Table:
    """A table of records. List wide fields first, so that each is aligned. `padding` is not stored."""
    parts = {name: plain(field) for name, field in fields.items()}
    dtype = np.dtype([(name, part.dtype) for name, part in parts.items()], align=True)
    paths = {(name, *path): field for name, part in parts.items() for path, field in part.fields.items()}
    stored = {path: field for path, field in paths.items() if field.saved and path[0] != "padding"}
    return Table(dtype, axes, saved, stored)


def plain(dtype: Any, *axes: str, saved: bool = True) -> Table:
    """A table of one type, which may be a `Field` or a ready record type."""
    field = dtype if isinstance(dtype, Field) else Field(dtype)
    dtype = np.dtype(field.dtype)
    fields: dict[Any, Field] = (
        {(name,): Field(dtype[name]) for name in dtype.names} if dtype.names else {(): field}
    )
    return Table(dtype, axes, saved, fields)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Zeros that start at a cache line, so that no block of lanes straddles two.

    Large ones are mapped: they take memory only where written, and give it back when dropped.
    """
    size = prod(shape) * dtype.itemsize
    if size < _MAPPED:
        memory = np.zeros(size + _CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if size > _SMALL_PAGES:
        with suppress(AttributeError, OSError):  # huge pages are Linux's, and only a matter of speed
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, pages)


def _bytes(array: Array) -> Array:
    """A view with one more axis, which numpy copies much faster than records."""
    return array[..., None].view(np.uint8)


def _field(records: Array, path: tuple[str, ...]) -> Array:
    return _field(records[path[0]], path[1:]) if path else records


@kernel
def _move_to_front(rows: Array, kept: Array) -> None:
    for to, source in enumerate(kept):
        if to != source:
            copy_row(rows, to, source)


class Tables:
    """`sizes` says how much of each axis is in use. A first axis may have spare zeros beyond that."""

    def __init__(self, layout: dict[str, Table], sizes: dict[str, int]) -> None:
        self.layout = layout
        self.sizes = dict(sizes)
        self.capacity = dict(sizes)
        self.arrays = {name: self._zeros(spec) for name, spec in layout.items()}
        self._groups: dict[Any, Any] = {}
        self._compiled = _COMPILED.setdefault(tuple(layout), {})
        self._cell_bytes = Counter[tuple[str, ...]]()
        for spec in layout.values():
            self._cell_bytes[spec.axes] += spec.dtype.itemsize

    def __getitem__(self, name: str) -> Array:
        """The part in use."""
        return self.arrays[name][: self.sizes[self.layout[name].axes[0]]]

    def groups(self, *kinds: Any) -> list[Any]:
        """One of each kind of NamedTuple, holding the whole arrays that its fields name."""
        if kinds not in self._groups:
            self._groups[kinds] = [kind(*(self.arrays[name] for name in kind._fields)) for kind in kinds]
        return self._groups[kinds]

    def rows(self, axis: str) -> tuple[Array, ...]:
        """The whole saved tables that have a row for each place on `axis`, as bytes."""
        if axis not in self._groups:
            names = [name for name, spec in self.layout.items() if spec.axes[0] == axis and spec.saved]
            arrays = [_bytes(self.arrays[name]) for name in names]
            self._groups[axis] = tuple(array.reshape(len(array), prod(array.shape[1:])) for array in arrays)
        return self._groups[axis]

    def call(self, kernel: Any, *arguments: Any) -> Any:
        """One layout always gives a kernel the same types; finding them out costs more than a row does."""
        if kernel not in self._compiled:
            self._compiled[kernel] = kernel.compile(tuple(map(typeof, arguments)))
        return self._compiled[kernel](*arguments)

    def reserve(self, axis: str, capacity: int) -> None:
        """Reallocate `axis`, which loses whatever lies past `capacity`."""
        self.capacity[axis] = capacity
        self.sizes[axis] = min(self.sizes[axis], capacity)
        self._groups.clear()
        for name, spec in self.layout.items():
            if axis in spec.axes:
                used = tuple(slice(self.sizes[each]) for each in spec.axes)
                old, self.arrays[name] = _bytes(self.arrays[name])[used], self._zeros(spec)
                if len(old) > 1 or old.any():  # so that a pool with only its row 0 takes no memory
                    _bytes(self.arrays[name])[used] = old

    def resize(self, axis: str, size: int) -> None:
        """Leave `axis` with this size and nothing to spare."""
        if size != self.capacity[axis]:
            self.reserve(axis, size)
        self.sizes[axis] = size

    def ensure(self, axis: str, size: int) -> None:
        """Have the capacity for `size`."""
        if size > self.capacity[axis]:
            self.reserve(axis, max(1 << size.bit_length(), 256))

    def keep(self, axis: str, kept: Array) -> Array:
        """Move row `kept[i]`, which is not before `i`, to `i`. Returns each old row's new number, or 0."""
        for rows in self.rows(axis):
            _move_to_front(rows, np.ascontiguousarray(kept, np.intp))
            rows[len(kept) : self.sizes[axis]] = 0
        numbers = np.zeros(self.sizes[axis], np.int32)
        numbers[kept] = np.arange(len(kept), dtype=np.int32)
        self.sizes[axis] = len(kept)
        return numbers

    def clear(self, axis: str, place: int, lane: int) -> None:
        """Forget one lane of one place, in every table whose last axis is `axis`."""
        for _, name, path, _ in self._stored_fields():
            if self.layout[name].axes[-1] == axis:
                _field(self[name], path)[..., place, lane] = 0

    def nbytes(self, **sizes: int) -> int:
        """The memory in use, or what it would be with these sizes."""
        size_of = (self.sizes | sizes).__getitem__
        return sum([cell * prod(map(size_of, axes)) for axes, cell in self._cell_bytes.items()])

    def row_bytes(self, axis: str, **sizes: int) -> int:
        size_of = (self.sizes | sizes).__getitem__
        return sum(
            [
                cell * prod(map(size_of, axes[1:]))
                for axes, cell in self._cell_bytes.items()
                if axes[0] == axis
            ]
        )

    def state(self) -> State:
        """A view of each field, named like `nodes.left`."""
        return {key: _field(self[name], path) for key, name, path, _ in self._stored_fields()}

    def load(self, state: State, fixed: Iterable[str] = ("one",)) -> None:
        """Raises ValueError unless the arrays keep the layout, and the `fixed` axes their present sizes.

        A field that the state lacks is zeros, and one that the layout lacks is ignored.
        """
        sizes = {axis: self.sizes[axis] for axis in fixed if axis in self.sizes}
        given = [entry for entry in self._stored_fields() if entry[0] in state]
        for key, name, _, field in given:
            axes, dtype = self.layout[name].axes, np.dtype(field.dtype)
            check_type(key, state[key], dtype.base, (*map(sizes.get, axes), *dtype.shape))
            sizes.update(zip(axes, state[key].shape, strict=False))
        most = self.nbytes() + _MOST_ZEROS * sum(state[key].nbytes for key, *_ in given) + _HUGE_PAGE
        require(max(self.nbytes(**sizes), *sizes.values()) <= most, "most of the tables are missing")

        self.sizes.update(sizes)
        self.capacity = dict(self.sizes)
        self._groups.clear()
        self.arrays = {name: self._zeros(spec) for name, spec in self.layout.items()}
        for key, name, path, field in given:
            high = max(self.sizes[field.axis] - 1, 0) if field.axis else field.high
            check_range(key, state[key], field.low, high, field.nan)
            _field(self.arrays[name], path)[...] = state[key]

    def _stored_fields(self) -> Iterator[tuple[str, str, tuple[str, ...], Field]]:
        """Of each: its name in a state, its table, its path there, and what it may hold."""
        for name, spec in self.layout.items():
            for path, field in spec.fields.items() if spec.saved else ():
                yield ".".join((name, *path)), name, path, field

    def _zeros(self, spec: Table) -> Array:
        return aligned_zeros(tuple(self.capacity[axis] for axis in spec.axes), spec.dtype)
