"""A learner's memory: arrays with named axes, which grow, shrink, and are counted and saved together."""

import mmap
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numba import typeof
from numpy.typing import NDArray

from isoup.learners.compiling import kernel
from isoup.learners.contract import State
from isoup.learners.trees.lanes import copy_row

Array = NDArray[Any]
Record = Any  # one element of a structured array, whose fields compiled code reads as attributes

_CACHE_LINE = 64
_HUGE_PAGE = 1 << 21

_COMPILED: dict[tuple[str, ...], dict[Any, Callable[..., Any]]] = {}  # by layout and kernel


class Table(NamedTuple):
    """The layout of one array. All zeros means that nothing is learnt."""

    dtype: np.dtype[Any]
    axes: tuple[str, ...]
    saved: bool


def table(*axes: str, saved: Any = True, **fields: Any) -> Table:
    """A table of records. List wide fields first, so that each is aligned."""
    return Table(np.dtype(list(fields.items()), align=True), axes, saved)


def plain(dtype: Any, *axes: str, saved: bool = True) -> Table:
    return Table(np.dtype(dtype), axes, saved)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Zeros that start at a cache line, so that no block of lanes straddles two.

    Large ones are mapped: they take memory only where written, and give it back when dropped.
    """
    size = prod(shape) * dtype.itemsize
    if size < _HUGE_PAGE:
        memory = np.zeros(size + _CACHE_LINE, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    pages = mmap.mmap(-1, -(-size // _HUGE_PAGE) * _HUGE_PAGE, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # huge pages are Linux's, and only a matter of speed
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, pages)


def _bytes(array: Array) -> Array:
    """A view with one more axis, which numpy copies much faster than records."""
    return array[..., None].view(np.uint8)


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
        return {name: _bytes(self[name]) for name, spec in self.layout.items() if spec.saved}

    def load(self, state: State) -> None:
        saved = {name: spec for name, spec in self.layout.items() if spec.saved}
        for name, spec in saved.items():
            self.sizes.update(zip(spec.axes, state[name].shape[:-1], strict=True))
        self.capacity = dict(self.sizes)
        self._groups.clear()
        self.arrays = {name: self._zeros(spec) for name, spec in self.layout.items()}
        for name in saved:
            rows = _bytes(self.arrays[name])
            if (state[name].shape, state[name].dtype) != (rows.shape, rows.dtype):
                raise ValueError(f"the table {name!r} does not fit the others")
            rows[...] = state[name]

    def _zeros(self, spec: Table) -> Array:
        return aligned_zeros(tuple(self.capacity[axis] for axis in spec.axes), spec.dtype)
