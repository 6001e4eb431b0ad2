"""Parses lines of data, dense or sparse, into columns and values.

It reads bare numbers itself. Any other value gets a placeholder, and Python reads it later: a nominal or
missing feature is *named*, and is read once for all that are spelt alike; the rest are *odd*.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled, kernel, subroutine
from isoup.producers.arff.tokens import (
    CLOSE,
    COMMA,
    DIGITS,
    END,
    LONG_NUMBER,
    NUMBER,
    OPEN,
    WORD,
    Text,
    Token,
    next_token,
)

CELLS, ROWS = 8192, 256  # that one call parses, roughly and at most
LONGEST_NUMBER = 32  # bytes in `spelt`
WORDS, NAMES, NUMBERS, BITS = range(4)  # what a column holds
SOUND, BAD_LENGTH, BAD_SPARSE, BAD_INDEX, BAD_ORDER, BAD_BRACE = range(6)

# `implied` is the first column from this one on that is not zero where a sparse row omits it.
COLUMN = np.dtype([("implied", "i4"), ("holds", "u1"), ("is_label", "?")], align=True)


class Row(NamedTuple):
    """How far each output is filled after a row."""

    values: int
    features: int
    labels: int
    odd: int
    named: int
    spelt: int
    line: int  # counted from the call's first
    integral: bool  # whether its values are all in `integers` too
    inverted: bool  # whether `features` lists the few that are zero, not the many that are not


ROW = np.dtype([(name, "i8") for name in Row._fields])


class Parsed(NamedTuple):
    rows: NDArray[Any]  # the first is all zeros
    values: NDArray[np.float64]  # of features; NaN stands for the next number in `spelt`
    integers: NDArray[np.int64]
    features: NDArray[np.intp]
    labels: NDArray[np.intp]
    marks: NDArray[np.float64]  # the labels' values
    odd: NDArray[np.int64]  # a column, and its token's start and stop; past the last column is the weight
    named: NDArray[np.int64]  # the same, and its place in `values`
    spelt: Text  # long numbers, each followed by a comma


def room_for(columns: int) -> Parsed:
    cells = CELLS + 2 * columns + 1
    return Parsed(
        rows=np.zeros(ROWS + 1, ROW),
        values=np.empty(cells),
        integers=np.empty(cells, np.int64),
        features=np.empty(cells, np.intp),
        labels=np.empty(cells, np.intp),
        marks=np.empty(cells),
        odd=np.empty((cells, 3), np.int64),
        named=np.empty((cells, 4), np.int64),
        spelt=np.empty(LONGEST_NUMBER * cells, np.uint8),
    )


@kernel
def parse(
    text: Text, at: int, columns: NDArray[Any], features: NDArray[np.intp], out: Parsed
) -> tuple[int, ...]:
    """Fill `out` up to the first line that is not sound.

    Returns where it stopped, the rows and the lines before that, the fault there, and two numbers about it.
    """
    count = lines = 0
    while at < len(text) and count < ROWS:
        before, row = out.rows[count], out.rows[count + 1]
        if max(before.values, before.features, before.labels, before.odd) >= CELLS:
            break
        token = next_token(text, at)
        if token[0] != END:
            out.rows[count + 1] = before
            fault, token, place = _row(text, token, columns, out, row)
            if fault:
                return at, count, lines, fault, token[1], place
            _finish(features, out, before, row)
            row.line, count = lines + 1, count + 1
        at, lines = token[2], lines + 1
    return at, count, lines, SOUND, 0, 0


@subroutine
def _row(text: Text, token: Token, columns: NDArray[Any], out: Parsed, row: Any) -> tuple[int, Token, int]:
    """Returns the fault, the last token and the last column. `columns` has a spare one at its end."""
    sparse, place, width = token[0] == OPEN, -1, len(columns) - 1
    if sparse:
        token = next_token(text, token[2])
    while token[0] >= WORD:
        if not sparse:
            place += 1
        elif token[0] != DIGITS or token[3] >= width:
            return BAD_INDEX, token, place
        elif token[3] <= place:
            return BAD_ORDER, token, place
        else:
            _imply(text, columns, out, row, place, int(token[3]))
            place, token = int(token[3]), next_token(text, token[2])
            if token[0] < WORD:
                return BAD_SPARSE, token, place
        if place < width:
            _take(text, token, columns[place], place, out, row)
        token = next_token(text, token[2])
    if sparse:
        if token[0] != CLOSE:
            return BAD_SPARSE, token, place
        _imply(text, columns, out, row, place, width)
        token = next_token(text, token[2])
    if token[0] == OPEN:
        weight = next_token(text, token[2])
        if weight[0] >= WORD and next_token(text, weight[2])[0] == CLOSE:
            _note_odd(out, row, width, weight[1], weight[2])
            token = next_token(text, next_token(text, weight[2])[2])
    if token[0] != END:
        return BAD_SPARSE if sparse else BAD_BRACE, token, place
    return SOUND if sparse or place + 1 == width else BAD_LENGTH, token, place


@subroutine
def _take(text: Text, token: Token, column: Any, place: int, out: Parsed, row: Any) -> None:
    kind, start, stop, value = token
    if (
        kind == LONG_NUMBER
        and column.holds == NUMBERS
        and not column.is_label
        and stop - start < LONGEST_NUMBER
    ):
        for at in range(start, stop):
            out.spelt[row.spelt + at - start] = text[at]
        row.spelt += stop - start + 1
        out.spelt[row.spelt - 1], value = COMMA, np.nan
    elif kind < NUMBER or column.holds < NUMBERS or (column.holds == BITS and value * (value - 1) != 0):
        value, missing = 1.0, stop - start == 1 and text[start] == ord("?")
        if column.is_label or not (missing or column.holds == NAMES):
            _note_odd(out, row, place, start, stop)
        else:
            cell = out.named[row.named]
            cell[0], cell[1], cell[2], cell[3] = place, start, stop, row.values
            row.named += 1
    _put(column, place, value, out, row)


@subroutine
def _put(column: Any, place: int, value: float, out: Parsed, row: Any) -> None:
    """A zero is written over by the next value."""
    if column.is_label:
        out.labels[row.labels], out.marks[row.labels] = place, value
        row.labels += value != 0
    else:
        out.features[row.features], out.values[row.values] = place, value
        row.features += value != 0
        row.values += value != 0


@subroutine
def _note_odd(out: Parsed, row: Any, place: int, start: int, stop: int) -> None:
    out.odd[row.odd, 0], out.odd[row.odd, 1], out.odd[row.odd, 2] = place, start, stop
    row.odd += 1


@subroutine
def _imply(text: Text, columns: NDArray[Any], out: Parsed, row: Any, last: int, following: int) -> None:
    """The columns that a sparse row omits between two, but that are not zero, have an empty token."""
    place = columns[last + 1].implied
    while place < following:
        _take(text, (WORD, 0, 0, 0.0), columns[place], place, out, row)
        place = columns[place + 1].implied


@subroutine
def _finish(features: NDArray[np.intp], out: Parsed, before: Any, row: Any) -> None:
    row.integral = True
    for at in range(before.values, row.values):
        value = out.values[at]
        if not (abs(value) < 2**53 and value == np.floor(value)):
            row.integral = False
            break
        out.integers[at] = value
    start, stop = before.features, row.features
    row.inverted = 8 * (stop - start) > 7 * len(features)
    if stop - start == len(features):
        row.features = start
    elif row.inverted:
        present, absent = start, stop
        for place in features:
            if present < stop and out.features[present] == place:
                present += 1
            else:
                out.features[absent], absent = place, absent + 1
        row.features = start + absent - stop
        for at in range(absent - stop):
            out.features[start + at] = out.features[stop + at]


@compiled
def first_alike(text: Text, cells: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each cell, the first with the same column and token; or itself, where a hash is shared."""
    first, seen = np.arange(len(cells)), np.full(CELLS, -1)
    for number in range(len(cells)):
        place, start, stop = cells[number, 0], cells[number, 1], cells[number, 2]
        slot = place
        for at in range(start, stop):
            slot = slot * 1021 + text[at]
        slot = (slot * 0x1E3779B97F4A7C15 >> 40) % CELLS
        other = seen[slot]
        same = other >= 0 and cells[other, 0] == place and cells[other, 2] - cells[other, 1] == stop - start
        for at in range(stop - start if same else 0):
            same &= text[start + at] == text[cells[other, 1] + at]
        first[number] = seen[slot] = other if same else number
    return first
