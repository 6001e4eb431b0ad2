"""The running range and mean of each feature column, where a column absent from a row is zero."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import State
from isoup.learners.dense import DenseBatch
from isoup.learners.storage.checks import by_field, stored_count, stored_fields

# The fields of a column. LISTED counts the rows that name it, KNOWN those where it is not missing.
LOW, HIGH, LISTED, KNOWN, TOTAL, SCALE = range(6)
NAMES = ("low", "high", "listed", "known", "total", "scale")
FIELDS = len(NAMES)
RANGE_BYTES = 8 * FIELDS
# STEADY counts the columns that every row has listed: only their ranges may leave out zero.
ROWS, STEADY = range(2)
NARROWEST = 1e-100  # a narrower range is a constant, as its scaled squares could overflow


class Ranges(NamedTuple):
    table: NDArray[np.float64]  # [column, field]
    counts: NDArray[np.int64]


def empty_ranges(columns: int = 0) -> Ranges:
    return Ranges(np.zeros((columns, FIELDS)), np.zeros(2, np.int64))


def ranges_state(ranges: Ranges, columns: int) -> State:
    counts = {"ranges.rows": ranges.counts[[ROWS]], "ranges.steady": ranges.counts[[STEADY]]}
    return by_field("ranges", ranges.table[:columns], NAMES) | counts


def stored_ranges(state: State) -> Ranges:
    counts = [stored_count(state, "ranges.rows"), stored_count(state, "ranges.steady")]
    return Ranges(stored_fields(state, "ranges", NAMES), np.array(counts))


@compiled
def observe(ranges: Ranges, batch: DenseBatch, row: int) -> None:
    """Widen the ranges to take in a row."""
    table, rows, steady = ranges.table, ranges.counts[ROWS], 0
    for at in range(batch.indptr[row], batch.indptr[row + 1]):
        column, value = batch.indices[at], batch.values[at]
        never_zero = table[column, LISTED] == rows
        steady += never_zero
        table[column, LISTED] += 1
        if np.isnan(value):
            continue
        if never_zero and table[column, KNOWN] == 0:
            table[column, LOW] = table[column, HIGH] = value
        table[column, KNOWN] += 1
        table[column, TOTAL] += value
        if not table[column, LOW] <= value <= table[column, HIGH]:
            widen(table, column, value)
    if steady < ranges.counts[STEADY]:
        for column in range(len(table)):
            if table[column, LISTED] <= rows:
                widen(table, column, 0.0)
    ranges.counts[ROWS], ranges.counts[STEADY] = rows + 1, steady


@compiled
def observe_rows(ranges: Ranges, batch: DenseBatch, rows: NDArray[np.int64]) -> None:
    for row in rows:
        observe(ranges, batch, row)


@compiled
def widen(table: NDArray[np.float64], column: int, value: float) -> None:
    low, high = min(table[column, LOW], value), max(table[column, HIGH], value)
    table[column, LOW], table[column, HIGH] = low, high
    table[column, SCALE] = 1 / (high - low) if high - low > NARROWEST else 0.0


@compiled
def mean(table: NDArray[np.float64], rows: int, column: int) -> float:
    """The mean of a column over the `rows` observed, which stands in for its missing values."""
    return table[column, TOTAL] / max(rows - table[column, LISTED] + table[column, KNOWN], 1.0)
