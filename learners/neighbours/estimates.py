"""Distances in bulk, from a single-precision matrix product.

Estimates only rule rows out. Whatever they cannot settle is measured exactly, so no result depends on
the rounding of a linear algebra library.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.dense import DenseBatch
from isoup.learners.ranges import ROWS, SCALE, Ranges, mean

DENSE_SHARE = 0.1  # of non-zeros, above which a dense product is the quicker
CHUNK = 64  # rows ruled out by one vectorised comparison
FARTHEST = 1e12  # scaled values are capped, to keep products finite; such a row rules nothing out

Csr = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]]


class Estimates(NamedTuple):
    """The distance from a to b is about `ours[a] + theirs[b] - 2 * products[a, b]`."""

    products: NDArray[np.float32]
    ours: NDArray[np.float32]
    theirs: NDArray[np.float32]
    precision: float


NO_ESTIMATES = Estimates(np.zeros((0, 0), np.float32), np.zeros(0, np.float32), np.zeros(0, np.float32), 0.0)


@compiled
def slack(precision: float, norm: float, distance: float) -> float:
    """More than the error of an estimate near `distance`, given either row's squared norm."""
    return precision * (norm + abs(distance)) + 1e-9


@compiled
def distances_from(estimates: Estimates, row: int) -> NDArray[np.float32]:
    """Turns the row's products into distances, in place."""
    guesses, norms, own = estimates.products[row], estimates.theirs, estimates.ours[row]
    for at in range(len(guesses)):
        guesses[at] = own + norms[at] - guesses[at] - guesses[at]
    return guesses


@compiled
def shortlist(estimates: Estimates, row: int, weights: NDArray[np.float64], k: int) -> NDArray[np.int64]:
    """In order, the places of all that may be among the row's `k` nearest with a weight."""
    guesses = distances_from(estimates, row)
    least, places, count = np.empty(k, np.float32), np.empty(len(guesses), np.int64), 0
    least.fill(np.inf)
    bound = np.float32(np.inf)
    for start in range(0, len(guesses), CHUNK):
        chunk, within = guesses[start : start + CHUNK], False
        for step in range(len(chunk)):
            within |= chunk[step] <= bound
        for step in range(len(chunk) if within else 0):
            if chunk[step] <= bound and weights[start + step] > 0:
                places[count], count = start + step, count + 1
                place = k - 1
                while place > 0 and chunk[step] < least[place - 1]:
                    least[place], place = least[place - 1], place - 1
                least[place] = min(least[place], chunk[step])
                bound = np.float32(least[-1] + 2 * slack(estimates.precision, estimates.ours[row], least[-1]))
    kept = 0
    for place in places[:count]:
        places[kept] = place
        kept += guesses[place] <= bound
    return places[:kept]


class Points(NamedTuple):
    """Scaled rows as a dense or sparse matrix, with their squared norms."""

    matrix: Any
    norms: NDArray[np.float32]

    def take(self, rows: Any) -> "Points":
        return Points(self.matrix[rows], self.norms[rows])


class Space:
    """Turns rows into points, dense or sparse as suits the rows of `sample`."""

    def __init__(self, ranges: Ranges, sample: DenseBatch) -> None:
        self.ranges = ranges
        self.width = max(sample.columns, 1)
        self.dense = len(sample.values) > DENSE_SHARE * self.width * len(sample.weights)

    def points(self, batch: DenseBatch) -> Points:
        start, stop = batch.indptr[0], batch.indptr[-1]
        shape = len(batch.weights), self.width
        if self.dense:
            matrix = np.empty(shape, np.float32)
            spread(self.ranges, batch, matrix)
            return Points(matrix, np.einsum("ij,ij->i", matrix, matrix))
        from scipy.sparse import csr_array

        indices = np.minimum(batch.indices[start:stop], self.width - 1)  # later columns scale to zero
        values = scaled(self.ranges, batch.indices[start:stop], batch.values[start:stop])
        matrix = csr_array((values, indices, batch.indptr - start), shape)
        rows = np.repeat(np.arange(shape[0]), np.diff(batch.indptr))
        return Points(matrix, np.bincount(rows, values * values, shape[0]).astype(np.float32))

    def transposed(self, points: Points) -> Points:
        """The form that `estimates` wants of its second argument."""
        return Points(points.matrix.T if self.dense else points.matrix.T.tocsr(), points.norms)

    def estimates(self, ours: Points, theirs: Points) -> Estimates:
        if self.dense:
            products, terms = ours.matrix @ theirs.matrix, self.width
        else:
            products = np.zeros((len(ours.norms), len(theirs.norms)), np.float32)
            multiply(csr_arrays(ours.matrix), csr_arrays(theirs.matrix), products)
            terms = np.diff(ours.matrix.indptr).max()
        return Estimates(products, ours.norms, theirs.norms, float(terms + 8) * 2.0**-21)


def csr_arrays(matrix: Any) -> Csr:
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int64, copy=False),
        matrix.data,
    )


@compiled
def multiply(left: Csr, right: Csr, products: NDArray[np.float32]) -> None:
    """Add the product of two sparse matrices to a dense one."""
    indptr, indices, values = right
    for row in range(len(products)):
        sums = products[row]
        for entry in range(left[0][row], left[0][row + 1]):
            column, value = left[1][entry], left[2][entry]
            for at in range(np.uint64(indptr[column]), np.uint64(indptr[column + 1])):
                sums[np.uint64(indices[at])] += value * values[at]


@compiled
def spread(ranges: Ranges, batch: DenseBatch, matrix: NDArray[np.float32]) -> None:
    """Fill `matrix` with the scaled rows. Centring them on the mean keeps the products precise."""
    table, width = ranges.table, min(matrix.shape[1], len(ranges.table))
    centre, absent = np.zeros(width), np.zeros(matrix.shape[1], np.float32)
    for column in range(width):
        centre[column] = mean(table, ranges.counts[ROWS], column)
        absent[column] = capped(-centre[column] * table[column, SCALE])
    for row in range(len(matrix)):
        for column in range(len(absent)):
            matrix[row, column] = absent[column]
        for at in range(batch.indptr[row], batch.indptr[row + 1]):
            column, value = batch.indices[at], batch.values[at]
            if column < width:
                deviation = 0.0 if np.isnan(value) else value - centre[column]
                matrix[row, column] = capped(deviation * table[column, SCALE])


@compiled
def scaled(ranges: Ranges, indices: NDArray[np.int32], values: NDArray[np.float64]) -> NDArray[np.float32]:
    result = np.zeros(len(values), np.float32)
    for at, column in enumerate(indices):
        if column < len(ranges.table):
            value = mean(ranges.table, ranges.counts[ROWS], column) if np.isnan(values[at]) else values[at]
            result[at] = capped(value * ranges.table[column, SCALE])
    return result


@compiled
def capped(value: float) -> float:
    return min(max(value, -FARTHEST), FARTHEST)
