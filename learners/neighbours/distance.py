"""The squared Euclidean distance between min-max scaled sparse rows."""

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.dense import DenseBatch
from isoup.learners.ranges import LISTED, ROWS, SCALE, Ranges, mean

# The fields of a probe's column: the row's value, and what it adds to the distance from a row without it.
VALUE, ALONE = range(2)
PROBE_BYTES = 16


@compiled
def aim(probe: NDArray[np.float64], ranges: Ranges, batch: DenseBatch, row: int) -> float:
    """Spread a row over the cleared `probe`. Returns the `offset` to pass to `distance`."""
    table, seen, offset = ranges.table, ranges.counts[ROWS], 0.0
    for at in range(batch.indptr[row], batch.indptr[row + 1]):
        column, value = batch.indices[at], batch.values[at]
        probe[column, VALUE] = mean(table, seen, column) if np.isnan(value) else value
        if table[column, LISTED] < seen:  # otherwise no row is without it, and it may be far from zero
            probe[column, ALONE] = (probe[column, VALUE] * table[column, SCALE]) ** 2
            offset += probe[column, ALONE]
    return offset


@compiled
def clear(probe: NDArray[np.float64], batch: DenseBatch, row: int) -> None:
    for at in range(batch.indptr[row], batch.indptr[row + 1]):
        probe[batch.indices[at], VALUE] = probe[batch.indices[at], ALONE] = 0.0


@compiled
def distance(
    probe: NDArray[np.float64],
    offset: float,
    ranges: Ranges,
    indices: NDArray[np.int32],
    values: NDArray[np.float64],
) -> float:
    """From the probe to an observed row, at a cost that follows that row's non-zeros."""
    table, total = ranges.table, offset
    for at in range(len(indices)):
        column, value = np.uint32(indices[at]), values[at]
        if np.isnan(value):
            value = mean(table, ranges.counts[ROWS], indices[at])
        total += ((value - probe[column, VALUE]) * table[column, SCALE]) ** 2 - probe[column, ALONE]
    return total
