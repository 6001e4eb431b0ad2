"""The weights of each column for the labels that it has met, and their sums over a row.

A column starts with a short list of labels and weights. One that meets many labels also gets a full row for
the first `NEAR` labels, which is summed sixteen at a time. A list that is full drops its weakest weights.
Lists and rows lie in one pool of floats, which is packed, and if need be pruned, when it fills up.
"""

from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import kernel, signed, single, subroutine, unsigned
from isoup.learners.default.sparse.terms import GROUPS
from isoup.learners.sparse import pointers, row_numbers
from isoup.learners.trees.lanes import LANES, load, prefetch, store
from isoup.learners.trees.tables import Array, Record, counter, plain, table, within

NEAR = 1024
LONGEST_LIST = 128
PAIR = unsigned(2)  # cells: a label and its weight
LESSON_CELLS = 1 << 20  # more than a lesson and its rehearsals usually take
MOST_CHANGES = 63  # labels in one update: each has a bit of one integer

TABLES = {
    "runs": table(
        "columns",
        row="u4",
        list="u4",
        width=within("u2", 0, NEAR),
        length=within("u1", 0, LONGEST_LIST),
        capacity=within("u1", 0, LONGEST_LIST),
    ),
    "cells": plain("f4", "cells"),
    "pool": table("one", used=counter(), limit=counter()),
    "biases": plain("f4", "labels"),
    # `sums` hold for the `touched` labels: the near ones, and those in the row's lists. All have `marks`.
    "sums": plain("f4", "labels", saved=False),
    "touched": plain("u4", "labels", saved=False),
    "marks": plain("?", "labels", saved=False),
    "visit": table("one", near="i8", touched="i8", saved=False),
    # By group, what a value of 1 adds to the label's weight. Row 0 stays zero, for labels with no place.
    "changes": table("changes", amounts=("f4", GROUPS), label="u4", saved=False),
    "places": plain("u1", "labels", saved=False),
}


class Weights(NamedTuple):
    runs: Array
    cells: Array
    pool: Array
    biases: Array
    sums: Array
    touched: Array
    marks: Array
    visit: Array
    changes: Array
    places: Array


@subroutine
def sum_weights(weights: Weights, entries: Array) -> None:
    """Fill `sums` and `touched`."""
    visit, cells, sums = weights.visit[0], weights.cells, weights.sums
    touched, marks, near = weights.touched, weights.marks, visit.near
    count, far = unsigned(near), near == NEAR
    for label in touched[near : visit.touched]:
        sums[label], marks[label] = 0, False
    for start in range(0, near, LANES):
        store(sums[start:], load(weights.biases[start:]))
    for entry in entries:
        run = weights.runs[entry.column]
        prefetch(cells, run.row if run.width else run.list)
    for entry in entries:
        run, value = weights.runs[entry.column], entry.input
        row = unsigned(run.row)
        for near_label in range(unsigned(run.width)):
            sums[near_label] += cells[row + near_label] * value
        for at in range(unsigned(run.list), unsigned(run.list + 2 * run.length), unsigned(2)):
            label = np.uint32(cells[at])
            sums[label] += cells[at + unsigned(1)] * value
            if far:  # as `touch` does, but with no branch to mispredict
                touched[count], count = label, count + unsigned(not marks[label])
                marks[label] = True
    visit.touched = count
    for label in touched[near:count]:
        sums[label] += weights.biases[label]


@subroutine
def touch(weights: Weights, label: int) -> None:
    """See to it that the label has a sum."""
    if not weights.marks[label]:
        visit = weights.visit[0]
        weights.marks[label], weights.sums[label] = True, weights.biases[label]
        weights.touched[visit.touched] = label
        visit.touched += 1


@subroutine
def change_weights(weights: Weights, entries: Array, count: int) -> None:
    """Apply rows 1 to `count` of `changes` to the entries' columns."""
    changes, cells = weights.changes, weights.cells
    for place in range(1, count + 1):
        weights.places[changes[place].label] = place
    for entry in entries:
        run, value, group, found = weights.runs[entry.column], entry.value, entry.group, 0
        for at in range(unsigned(run.list), unsigned(run.list + 2 * run.length), unsigned(2)):
            place = weights.places[np.uint32(cells[at])]
            cells[at + unsigned(1)] += changes[place].amounts[group] * value
            found |= 1 << signed(place)
        for place in range(1, count + 1):
            change = changes[unsigned(place)]
            if change.label < run.width:
                cells[run.row + change.label] += change.amounts[group] * value
            elif not found >> place & 1:
                _insert(weights, run, change.label, change.amounts[group] * value)
    for place in range(1, count + 1):
        weights.places[changes[place].label] = 0


@subroutine
def _insert(weights: Weights, run: Record, label: int, weight: float) -> None:
    cells = weights.cells
    if run.length == run.capacity:
        _make_room(weights, run)
    if label < run.width:
        cells[run.row + label] += weight
    elif run.length < run.capacity:
        cells[run.list + 2 * run.length], cells[run.list + 2 * run.length + 1] = label, weight
        run.length += 1


@subroutine
def _make_room(weights: Weights, run: Record) -> None:
    """For one more label in a full list. If the pool is full too, nothing may come of it."""
    cells, pool, near, sizes = weights.cells, weights.pool[0], 0, single(0)
    for at in range(run.list, run.list + 2 * run.length, 2):
        near += cells[at] < NEAR
        sizes += abs(cells[at + 1])
    width, capacity, weakest = (
        _width(weights.visit[0].near),
        min(max(2 * run.capacity, 8), LONGEST_LIST),
        single(-1),
    )
    row, start = run.row, run.list
    crowded = near + run.width // 8 >= max(width // 8, 4) or (
        capacity == run.capacity and 8 * near >= capacity
    )
    if crowded and run.width < width and pool.used + width <= pool.limit:
        run.row, pool.used = pool.used, pool.used + width
        for label in range(width):
            cells[run.row + label] = cells[row + label] if label < run.width else 0.0
        run.width = width
    elif capacity > run.capacity and pool.used + 2 * capacity <= pool.limit:
        run.list, run.capacity, pool.used = pool.used, capacity, pool.used + 2 * capacity
    else:
        weakest = sizes / single(run.length)
    stop, run.length = start + 2 * run.length, 0
    for at in range(start, stop, 2):
        if cells[at] < run.width:
            cells[run.row + int(cells[at])] += cells[at + 1]
        elif abs(cells[at + 1]) > weakest:
            cells[run.list + 2 * run.length], cells[run.list + 2 * run.length + 1] = cells[at], cells[at + 1]
            run.length += 1


@subroutine
def _width(labels: int) -> int:
    return (labels + LANES - 1) // LANES * LANES


@subroutine
def is_crowded(used: int, limit: int) -> bool:
    """Whether the pool must be packed, since the next lesson may find too little room."""
    return limit - used < min(limit // 4, LESSON_CELLS)


@kernel
def pack(runs: Array, idfs: Array, cells: Array, weakest: float, packed: Array) -> int:
    """Count the cells that weights above `weakest` need and, unless `packed` is empty, move them there.

    It must have two cells to spare: every weight is written, and a weak one is then written over.
    """
    used = unsigned(0)
    for column, run in enumerate(runs):
        least, in_row, listed = single(weakest / idfs[column]), 0, 0
        row, pairs = cells[run.row : run.row + run.width], cells[run.list : run.list + 2 * run.length]
        for label in range(unsigned(len(row))):
            in_row += abs(row[label]) > least
        for at in range(unsigned(1), unsigned(len(pairs)), PAIR):
            listed += abs(pairs[at]) > least
        width = len(row) if 8 * in_row >= len(row) or in_row + listed > LONGEST_LIST else 0
        listed += 0 if width else in_row
        if len(packed):
            to = used + unsigned(width)
            run.row, run.width, run.list, run.length, run.capacity = used, width, to, listed, listed
            for label in range(unsigned(width)):
                packed[used + label] = row[label]
            for label in range(unsigned(width), unsigned(len(row))):
                to = _keep(packed, to, single(label), row[label], least)
            for at in range(unsigned(0), unsigned(len(pairs)), PAIR):
                to = _keep(packed, to, pairs[at], pairs[at + unsigned(1)], least)
        used += unsigned(width + 2 * listed)
    return signed(used)


@subroutine
def _keep(packed: Array, to: int, label: float, weight: float, least: float) -> int:
    packed[to], packed[to + unsigned(1)] = label, weight
    return to + PAIR * unsigned(abs(weight) > least)


def listed_weights(runs: Array, cells: Array) -> tuple[Array, Array, Array]:
    """Of each weight that is not zero: its place among the `runs`, its label and its value."""
    widths, lengths = runs["width"].astype(np.int64), runs["length"].astype(np.int64)
    in_row, in_list = row_numbers(pointers(widths)), row_numbers(pointers(lengths))
    labels = np.arange(len(in_row)) - pointers(widths)[in_row]
    pairs = runs["list"][in_list] + 2 * (np.arange(len(in_list)) - pointers(lengths)[in_list])
    values = np.append(cells[runs["row"][in_row] + labels], cells[pairs + 1])
    kept = values != 0
    return np.append(in_row, in_list)[kept], np.append(labels, cells[pairs].astype(int))[kept], values[kept]


@kernel
def is_sound(runs: Array, cells: Array, labels: int) -> bool:
    taken = 0
    for run in runs:
        taken += run.width + 2 * run.capacity
        inside = max(run.row + run.width, run.list + 2 * run.capacity, taken) <= len(cells)
        if not inside or run.length > run.capacity or run.width % LANES or run.width > _width(labels):
            return False
        for at in range(run.list, run.list + 2 * run.length, 2):
            if not 0 <= cells[at] < labels:
                return False
    return True
