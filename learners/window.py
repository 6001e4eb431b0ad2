"""The most recent labelled rows, bounded by their number and by bytes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import LEARN, State
from isoup.learners.dense import DenseBatch
from isoup.learners.storage.checks import require, stored

FIRST, END, MAX_ROWS, MAX_BYTES = range(4)
UNLIMITED = 2**62


class Rows(NamedTuple):
    """Rows FIRST to END of CSR arrays that have room to spare."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    targets: NDArray[np.float32]
    weights: NDArray[np.float64]
    span: NDArray[np.int64]


class Window:
    """Owns the `rows` that kernels `push` to, and keeps room for them."""

    def __init__(self, max_rows: int = UNLIMITED, max_bytes: int = UNLIMITED) -> None:
        self.rows = Rows(
            np.zeros(1, np.int64),
            np.zeros(0, np.int32),
            np.zeros(0),
            np.zeros((0, 0), np.float32),
            np.zeros(0),
            np.array([0, 0, min(max_rows, UNLIMITED), min(max_bytes, UNLIMITED)]),
        )

    def __len__(self) -> int:
        return int(self.rows.span[END] - self.rows.span[FIRST])

    @property
    def nbytes(self) -> int:
        return stored_bytes(self.rows)

    @property
    def extent(self) -> tuple[int, int]:
        """The columns and labels that the rows reach."""
        return int(self.state()["indices"].max(initial=-1)) + 1, self.rows.targets.shape[1]

    def reserve(self, rows: int, values: int, labels: int) -> None:
        """Make room for more rows. A label that is new did not apply to the rows that are held."""
        now = self.rows
        end = now.span[END]
        fits = end + rows <= len(now.weights) and now.indptr[end] + values <= len(now.values)
        if fits and labels == now.targets.shape[1]:
            return
        held = self.state()
        rows, values = rows + len(self) * 5 // 4, values + len(held["values"]) * 5 // 4
        self.take_over(
            {
                "indptr": resized(held["indptr"], rows + 1),
                "indices": resized(held["indices"], values),
                "values": resized(held["values"], values),
                "targets": resized(held["targets"], rows, labels),
                "weights": resized(held["weights"], rows),
            },
            len(self),
        )
        if labels != now.targets.shape[1]:
            trim(self.rows)

    def extend(self, batch: DenseBatch, rows: NDArray[np.int64]) -> None:
        values = int((batch.indptr[rows + 1] - batch.indptr[rows]).sum())
        self.reserve(len(rows), values, batch.targets.shape[1])
        push_rows(self.rows, batch, rows)

    def batch(self, columns: int) -> DenseBatch:
        """The rows, oldest first, to be learnt."""
        modes = np.full(len(self), LEARN, np.uint8)
        return DenseBatch(**self.state(), modes=modes, columns=columns)

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        held = self.state()
        stays = np.isin(held["indices"], kept)
        held["indptr"] = np.append(0, np.cumsum(stays))[held["indptr"]]
        held["indices"] = np.searchsorted(kept, held["indices"][stays]).astype(np.int32)
        held["values"] = held["values"][stays]
        self.take_over(held, len(self))

    def state(self) -> State:
        rows = self.rows
        first, end = rows.span[FIRST], rows.span[END]
        start, stop = rows.indptr[first], rows.indptr[end]
        return {
            "indptr": rows.indptr[first : end + 1] - start,
            "indices": rows.indices[start:stop],
            "values": rows.values[start:stop],
            "targets": rows.targets[first:end],
            "weights": rows.weights[first:end],
        }

    def load(self, state: State) -> None:
        weights = stored(state, "weights", np.float64, None, low=0)
        values = stored(state, "values", np.float64, None, nan=True)
        indptr = stored(state, "indptr", np.int64, len(weights) + 1)
        ascends = indptr[0] == 0 and indptr[-1] == len(values) and (indptr[:-1] <= indptr[1:]).all()
        require(ascends, "the rows do not fit their values")
        indices = stored(state, "indices", np.int32, len(values), low=0)
        targets = stored(state, "targets", np.float32, len(weights), None, low=0, high=1, nan=True)
        arrays = {"indptr": indptr, "indices": indices, "values": values, "targets": targets}
        self.take_over(arrays | {"weights": weights}, len(weights))
        trim(self.rows)

    def take_over(self, arrays: State, rows: int) -> None:
        self.rows = self.rows._replace(**arrays)
        self.rows.span[FIRST], self.rows.span[END] = 0, rows


def resized(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """A copy of `array` whose leading dimensions are cut, or filled with zeros, to `shape`."""
    result = np.zeros(shape + array.shape[len(shape) :], array.dtype)
    shared = tuple(slice(min(sizes)) for sizes in zip(shape, array.shape, strict=False))
    result[shared] = array[shared]
    return result


def with_room(array: NDArray[Any], length: int) -> NDArray[Any]:
    """`array`, lengthened in steps that keep the cost of repeated growth linear."""
    return array if length <= len(array) else resized(array, max(length, len(array) * 5 // 4))


def teaching_rows(batch: DenseBatch) -> NDArray[np.bool_]:
    """Which rows are to be learnt, have a weight, and know a label."""
    return (batch.modes & LEARN > 0) & (batch.weights > 0) & ~np.isnan(batch.targets).all(axis=1)


def sliced(batch: DenseBatch, start: int, stop: int) -> DenseBatch:
    """Some of the rows, without copying. Their `indptr` need not start at zero."""
    rows = slice(start, stop)
    return batch._replace(
        indptr=batch.indptr[start : stop + 1],
        targets=batch.targets[rows],
        weights=batch.weights[rows],
        modes=batch.modes[rows],
    )


@compiled
def stored_bytes(rows: Rows) -> int:
    first, end = rows.span[FIRST], rows.span[END]
    return 12 * (rows.indptr[end] - rows.indptr[first]) + (16 + 4 * rows.targets.shape[1]) * (end - first)


@compiled
def trim(rows: Rows) -> None:
    """Drop the oldest rows until the rest are within the limits."""
    while (
        rows.span[END] - rows.span[FIRST] > rows.span[MAX_ROWS] or stored_bytes(rows) > rows.span[MAX_BYTES]
    ):
        rows.span[FIRST] += 1


@compiled
def push(rows: Rows, batch: DenseBatch, row: int) -> None:
    """Append a row of the batch, in room that `Window.reserve` has made."""
    end = rows.span[END]
    to = rows.indptr[end]
    for at in range(batch.indptr[row], batch.indptr[row + 1]):
        rows.indices[to], rows.values[to] = batch.indices[at], batch.values[at]
        to += 1
    for label in range(batch.targets.shape[1]):
        rows.targets[end, label] = batch.targets[row, label]
    rows.indptr[end + 1], rows.weights[end] = to, batch.weights[row]
    rows.span[END] += 1
    trim(rows)


@compiled
def push_rows(rows: Rows, batch: DenseBatch, chosen: NDArray[np.int64]) -> None:
    for row in chosen:
        push(rows, batch, row)
