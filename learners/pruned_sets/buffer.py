"""The recent rows, kept once for all leaves, which each choose their classes from their own."""

from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import subroutine
from isoup.learners.contract import State
from isoup.learners.storage.checks import check_range, require
from isoup.learners.trees.tables import Array, Tables, counter, plain, table, within

CELLS_PER_ROW = 48  # on average; it only divides the budget

TABLES = {
    # A row's entries, and then its labels. `mass` and `scaled` are the entry's.
    "cells": table("cells", column=within("i4", -1), scaled="f4", mass="f4"),
    "rows": table("rows", start="i8", entries=counter("i4"), labels=counter("i4")),
    "visits": table("rows", "trees", batch="i8", weight="f8"),  # the batch of the leaf that took the row
    "used": plain("i8", "two"),  # cells and rows
}


class Buffer(NamedTuple):
    cells: Array
    rows: Array
    visits: Array
    used: Array


class RowBuffer:
    def __init__(self, trees: int, budget: int, most_rows: int) -> None:
        self.tables = Tables(TABLES, {"cells": 0, "rows": 0, "trees": trees, "two": 2})
        rows = min(budget // self.tables.nbytes(cells=CELLS_PER_ROW, rows=1), most_rows)
        self.limits = {"cells": rows * CELLS_PER_ROW, "rows": rows}
        self.fit()

    def note_sizes(self) -> None:
        self.tables.sizes["cells"], self.tables.sizes["rows"] = self.tables.arrays["used"].tolist()

    def fit(self) -> None:
        """Drop the oldest rows until at most half of each limit is used, if more than 3/4 of one is."""
        tables, limits = self.tables, self.limits
        rows, cells = tables["rows"], tables.sizes["cells"]
        if 4 * cells > 3 * limits["cells"] or 4 * len(rows) > 3 * limits["rows"]:
            first = int(np.searchsorted(rows["start"], cells - limits["cells"] // 2))
            first = max(first, len(rows) - limits["rows"] // 2)
            start = rows["start"][first] if first < len(rows) else cells
            rows["start"] -= start
            tables.keep("rows", np.arange(first, len(rows)))
            tables.keep("cells", np.arange(start, cells))
            tables["used"][:] = tables.sizes["cells"], tables.sizes["rows"]
        for axis, limit in limits.items():
            if tables.capacity[axis] != limit:
                tables.reserve(axis, limit)

    def rows_of(self, tree: int, batch: int) -> Array:
        return np.flatnonzero(self.tables["visits"]["batch"][:, tree] == batch)

    def labelsets(self, numbers: Array) -> list[tuple[int, ...]]:
        rows, columns = self.tables["rows"][numbers], self.tables["cells"]["column"]
        spans = zip((rows["start"] + rows["entries"]).tolist(), rows["labels"].tolist(), strict=True)
        return [tuple(columns[start : start + count].tolist()) for start, count in spans]

    def renumber_columns(self, numbers: Array) -> None:
        """A forgotten column becomes -1, which has no pair."""
        columns = self.tables["cells"]["column"]
        features = self._is_entry() & (columns >= 0)
        columns[features] = numbers[columns[features]]

    def load(self, state: State, columns: int, labels: int) -> None:
        tables = self.tables
        tables.load(state, fixed=("trees", "two"))
        rows, named = tables["rows"], tables["cells"]["column"]
        bounds = np.cumsum(np.append(0, rows["entries"].astype(int) + rows["labels"]))
        require(
            np.array_equal(np.append(rows["start"], len(named)), bounds)
            and tables["used"].tolist() == [len(named), len(rows)],
            "the buffer's rows do not fit its cells",
        )
        is_entry = self._is_entry()
        check_range("a buffered column", named[is_entry], -1, columns - 1)
        check_range("a buffered label", named[~is_entry], 0, labels - 1)
        known = np.diff(np.cumsum(np.append(0, is_entry & (named >= 0)))[bounds])
        require(known <= columns, "a buffered row has more entries than there are columns")
        self.fit()

    def _is_entry(self) -> Array:
        """For each cell; the others are labels."""
        rows = self.tables["rows"]
        counts = np.column_stack([rows["entries"], rows["labels"]]).ravel()
        return np.repeat(np.tile([True, False], len(rows)), counts)


@subroutine
def keep_row(buffer: Buffer, entries: Array, targets: Array) -> int:
    """The row's number, or -1 if it is too long to keep."""
    start, number = buffer.used[0], buffer.used[1]
    end = start + len(entries)
    for target in targets:
        end += target > 0
    if end > len(buffer.cells) or number == len(buffer.rows):
        return -1
    row, cell = buffer.rows[number], start
    row.start, row.entries, row.labels = start, len(entries), end - start - len(entries)
    for entry in entries:
        kept = buffer.cells[cell]
        kept.column, kept.scaled, kept.mass = entry.column, entry.scaled, entry.mass
        cell += 1
    for label in range(len(targets)):
        if targets[label] > 0:
            buffer.cells[cell].column = label
            cell += 1
    buffer.used[0], buffer.used[1] = end, number + 1
    return number


@subroutine
def is_crowded(buffer: Buffer) -> bool:
    return 4 * buffer.used[0] > 3 * len(buffer.cells) or 4 * buffer.used[1] > 3 * len(buffer.rows)
