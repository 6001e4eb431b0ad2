"""Making, cutting and joining `Sparse` rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import Sparse

Indices = NDArray[np.int64]


def empty(rows: int) -> Sparse:
    return Sparse(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


def from_matrix(matrix: NDArray[np.float32], listed: NDArray[np.bool_] | None = None) -> Sparse:
    """The `listed` cells; by default those that are not NaN."""
    listed = ~np.isnan(matrix) if listed is None else listed
    return Sparse(pointers(listed.sum(1)), np.nonzero(listed)[1].astype(np.int32), matrix[listed])


def to_matrix(rows: Sparse, labels: int, complete: NDArray[np.bool_] | None = None) -> NDArray[np.float32]:
    """What a row leaves out is 0, or NaN if it is not `complete`."""
    return _to_matrix(*rows, labels, np.ones(len(rows.indptr) - 1, bool) if complete is None else complete)


@compiled
def _to_matrix(
    indptr: Indices,
    labels: NDArray[np.int32],
    values: NDArray[np.float32],
    width: int,
    complete: NDArray[np.bool_],
) -> NDArray[np.float32]:
    matrix = np.zeros((len(complete), width), np.float32)
    for row in range(len(complete)):
        for label in range(0 if complete[row] else width):
            matrix[row, label] = np.nan
        for at in range(indptr[row], indptr[row + 1]):
            matrix[row, labels[at]] = values[at]
    return matrix


def pointers(lengths: ArrayLike) -> Indices:
    """The `indptr` of rows with these lengths."""
    lengths = np.asarray(lengths, np.int64)
    indptr = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=indptr[1:])
    return indptr


def row_numbers(indptr: Indices) -> Indices:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def places(indptr: Indices, chosen: NDArray[np.integer]) -> tuple[Indices, Indices]:
    """The `indptr` of some rows alone, and where their entries are now."""
    lengths = indptr[chosen + 1] - indptr[chosen]
    taken = pointers(lengths)
    return taken, np.repeat(indptr[chosen] - taken[:-1], lengths) + np.arange(taken[-1])


def take(rows: Sparse, chosen: Indices) -> Sparse:
    indptr, at = places(rows.indptr, chosen)
    return Sparse(indptr, rows.labels[at], rows.values[at])


def keep(rows: Sparse, entries: NDArray[np.bool_]) -> Sparse:
    return Sparse(pointers(entries)[rows.indptr], rows.labels[entries], rows.values[entries])


def concatenate(parts: Sequence[Sparse]) -> Sparse:
    indptr = pointers(np.concatenate([part.indptr[1:] - part.indptr[:-1] for part in parts]))
    labels, values = [part.labels for part in parts], [part.values for part in parts]
    return Sparse(indptr, np.concatenate(labels), np.concatenate(values))


def check(rows: Sparse, count: int, labels: int) -> None:
    """Raise ValueError unless a kernel can trust these to be `count` rows over so many labels."""
    indptr, columns, values = rows
    if (
        (indptr.dtype, columns.dtype, values.dtype) != (np.int64, np.int32, np.float32)
        or indptr.shape != (count + 1,)
        or not columns.shape == values.shape == (indptr[-1],)
        or indptr[0]
        or (np.diff(indptr) < 0).any()
        or (len(columns) and not 0 <= columns.min() <= columns.max() < labels)
    ):
        raise ValueError("sparse rows do not fit together")
