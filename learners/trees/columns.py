"""Reads a row of the batch and scales its values by what each column has shown so far.

A numeric column that most rows fill is *dense*: it is standardised, and its zeros are made explicit.
Any other is only divided by its root mean square, so that sparse rows stay sparse and a word stays 1.
"""

from math import isnan, sqrt
from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import signed, subroutine, unsigned
from isoup.learners.dense import DenseBatch
from isoup.learners.trees.tables import Array, Record, Tables, counter, plain, table

LARGEST_SCALED = 4.0
OUTLIER_DEVIATIONS, OUTLIER_EVIDENCE = 30.0, 10  # one wild value must not set a column's scale for good
DENSE_ABOVE, SPARSE_BELOW = 0.5, 0.25  # shares of the rows since the column appeared

TABLES = {
    # The moments are those of the non-zero values. `born` is the first row, plus one for each missing value.
    "moments": table("columns", seen="f8", mean="f8", squares="f8", born="i8", dense="?"),
    "dense": plain("u4", "columns"),
    "census": table("one", rows=counter(), dense=counter()),
    "values": plain("f8", "columns", saved=False),
    # `scaled` is set here, `pair` by the forest, and the last three by the default learner.
    "entries": table(
        "columns",
        value="f8",
        column="u4",
        pair="u4",
        scaled="f4",
        input="f4",
        query="f4",
        mass="f4",
        saved=False,
    ),
}


class Columns(NamedTuple):
    moments: Array
    dense: Array  # lists the dense columns
    census: Array
    values: Array  # of the open row, by column
    entries: Array


@subroutine
def open_row(columns: Columns, batch: DenseBatch, row: int, scale: bool = True) -> int:
    """Fill `values` and `entries`, and count the entries. A dense column has one even where it is zero."""
    count = unsigned(0)
    for position in range(unsigned(batch.indptr[row]), unsigned(batch.indptr[row + 1])):
        column, value = np.uint32(batch.indices[position]), batch.values[position]
        columns.values[column] = value
        _fill(columns, columns.entries[count], column, value, scale)
        count += unsigned(1)
    for position in range(columns.census[0].dense):
        if columns.values[columns.dense[position]] == 0:
            _fill(columns, columns.entries[count], columns.dense[position], 0.0, scale)
            count += unsigned(1)
    return signed(count)


@subroutine
def _fill(columns: Columns, entry: Record, column: int, value: float, scale: bool) -> None:
    entry.column, entry.value = column, value
    if scale:
        entry.scaled = _scale(columns.moments[column], value, columns.census[0].rows)


@subroutine
def _scale(moments: Record, value: float, rows: int) -> float:
    """The spread includes the value itself, which tames the first rows. A missing value is average."""
    if value == moments.mean and moments.squares == 0:
        return 1.0 if value > 0 else -1.0
    if isnan(value):
        return 0.0
    count, share = moments.seen, 0.0
    if moments.dense:
        count = rows - moments.born
        share = moments.seen / count
    squares = moments.squares + moments.mean * moments.mean * moments.seen * (1 - share)
    deviation = value - moments.mean * share
    scaled = deviation * sqrt((count + 1) / (squares + deviation * deviation + 1e-290))
    return min(max(scaled, -LARGEST_SCALED), LARGEST_SCALED)


@subroutine
def close_row(columns: Columns, entries: Array, learn: bool) -> None:
    """Clear `values` and, if the row is learnt, add it to the moments."""
    census = columns.census[0]
    for entry in entries:
        moments = columns.moments[entry.column]
        columns.values[entry.column] = 0.0
        if not learn or entry.value == 0:
            continue
        if entry.value == moments.mean and moments.squares == 0:
            moments.seen += 1
        elif isnan(entry.value):
            moments.born += 1
        else:
            if moments.seen == 0:
                moments.born = census.rows
            _add_value(moments, entry.value)
            varies = moments.squares > 0 and not moments.dense
            if varies and moments.seen > DENSE_ABOVE * (census.rows + 1 - moments.born):
                moments.dense = True
                columns.dense[census.dense] = entry.column
                census.dense += 1
    if not learn:
        return
    census.rows += 1
    kept = 0
    for position in range(census.dense):
        moments = columns.moments[columns.dense[position]]
        moments.dense = moments.seen >= SPARSE_BELOW * (census.rows - moments.born)
        columns.dense[kept] = columns.dense[position]
        kept += moments.dense
    census.dense = kept


@subroutine
def _add_value(moments: Record, value: float) -> None:
    deviation = value - moments.mean
    if deviation != 0:
        limit = OUTLIER_DEVIATIONS**2 * moments.squares
        if moments.seen >= OUTLIER_EVIDENCE and 0 < limit < deviation * deviation * moments.seen:
            deviation *= sqrt(limit / moments.seen) / abs(deviation)
        step = deviation / (moments.seen + 1)
        moments.mean += step
        moments.squares += deviation * step * moments.seen
    moments.seen += 1


def keep_columns(tables: Tables, kept: Array) -> Array:
    """Returns each old column's new number, or -1."""
    numbers = np.full(tables.sizes["columns"], -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    dense = numbers[tables["dense"][: tables["census"]["dense"][0]]]
    dense = dense[dense >= 0]
    tables.keep("columns", kept)
    tables["dense"][: len(dense)] = dense
    tables["census"]["dense"] = len(dense)
    return numbers
