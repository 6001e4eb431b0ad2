"""The nodes of one or more trees, and what their leaves know about each column.

A leaf has a *pair* for each column that it has met, which carries the weights of the leaf's model, and *bins*
that sum the targets of the rows up to their cuts. Zeros have no bin: they are the leaf's total less the rest.
So a row costs its non-zeros × labels. Row 0 of each table means "none".
"""

from math import inf, isnan
from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import subroutine
from isoup.learners.dense import DenseBatch
from isoup.learners.trees.columns import Columns
from isoup.learners.trees.drift import PAGE_HINKLEY, page_hinkley
from isoup.learners.trees.lanes import BLOCK
from isoup.learners.trees.tables import (
    Array,
    Record,
    any_float,
    counter,
    index,
    plain,
    scratch,
    table,
    within,
)

CELLS_PER_PAIR = 12  # at most, in the index
RUN_SIZES = 11  # powers of two, up to the most bins of a pair

CUT, WEIGHT = within("f8", -inf), within("f8", 0)
SUM = any_float(BLOCK)  # of huge targets, it may overflow
DUE = within("u4", 0, 0)  # a node that waits for the grower, as none does between batches

TABLES = {
    "status": table(
        "one",
        **dict.fromkeys(["nodes", "pairs", "bins"], "i8"),  # rows in use
        due="?",  # the kernel must pause after this row, for the learner to tend the trees
        full="?",
        cells="i8",  # of the lookup, in use
        **dict.fromkeys(["spare_bytes", "pair_bytes", "bin_bytes"], "i8"),
        wanted_pairs="i8",  # the most that the next row may add
        wanted_bins="i8",
        saved=False,
    ),
    "rules": table(
        "one",
        **dict.fromkeys(["grace", "log_confidence", "tie"], "f8"),
        leaf_price="f8",  # a split must remove the loss of this many rows for each leaf that there is
        entropy_range="f8",  # if set, the merit is the fall in entropy, not in variance
        **dict.fromkeys(["max_depth", "max_cuts", "max_nodes"], "i8"),
        errors="?",  # the bins sum a model's errors, not the targets
        **dict.fromkeys(["real_targets", "drift", "bagging"], "?"),
        saved=False,
    ),
    "trees": table(
        "trees",
        random="u8",
        copies=scratch("f8"),
        root=index("nodes"),
        leaf=scratch("u4"),
        ripe=DUE,
        stale=DUE,
    ),
    "nodes": table(
        "nodes",
        cut=CUT,  # values up to it go left. A ripe leaf holds its chosen cut, and the pair as `column`.
        column="u4",
        **dict.fromkeys(["left", "right", "parent"], index("nodes")),
        examples=WEIGHT,  # weight, inherited and observed
        drift=PAGE_HINKLEY,
        observed=WEIGHT,  # weight in the bins
        next_attempt="f8",
        age=counter(),  # rows, for the leaf models that count them
        depth="i4",
    ),
    "means": table("nodes", "blocks", mean=BLOCK, count=BLOCK, sum=SUM),
    # A pair that has met one value, as a word's has, is its own bin. Any other has a run of `bins`.
    "pairs": table(
        "pairs",
        cut=CUT,
        count=WEIGHT,
        column=index("columns"),
        first_bin=index("bins"),
        leaf=index("nodes"),
        uses=counter("f4"),
    ),
    "pair_sums": table("pairs", "blocks", sum=SUM),
    # The first bin of a run holds its `length`, or if the run is free, the next free one of its size.
    "bins": table("bins", cut=CUT, count=WEIGHT, length="u4", pair=index("pairs")),
    "sums": table("bins", "blocks", sum=SUM),
    "free_runs": table("one", first=("u4", RUN_SIZES)),
    # Sums are taken from `origin`, a real target's first value, which keeps float32 precise.
    "targets": table("blocks", origin=BLOCK, mean=BLOCK, spread=BLOCK, count=BLOCK),
    "work": table("blocks", row=BLOCK, side=BLOCK, block="u4", padding=("u4", 15), saved=False),
    "directories": table("nodes", start="u4", slots="u4", pairs="u4", saved=False),
    "lookup": plain("u4", "pairs", "cells", saved=False),
}


class Forest(NamedTuple):
    status: Array
    rules: Array
    trees: Array
    nodes: Array
    means: Array
    pairs: Array
    pair_sums: Array
    bins: Array
    sums: Array
    free_runs: Array
    targets: Array
    work: Array
    directories: Array
    lookup: Array


@subroutine
def can_take(forest: Forest, columns: Columns, batch: DenseBatch, row: int) -> bool:
    """Whether nothing is due, and the tables have the capacity for all that the budget lets this row add."""
    status = forest.status[0]
    pairs = (batch.indptr[row + 1] - batch.indptr[row] + columns.census[0].dense) * len(forest.trees)
    status.wanted_pairs = min(pairs, status.spare_bytes // status.pair_bytes)
    status.wanted_bins = min(pairs * (forest.rules[0].max_cuts + 2), status.spare_bytes // status.bin_bytes)
    return (
        status.pairs + status.wanted_pairs <= len(forest.pairs)
        and status.bins + status.wanted_bins <= len(forest.bins)
        and not status.due
    )


@subroutine
def afford(status: Record, cost: int) -> bool:
    """Take `cost` from the budget, or else ask for room to be made."""
    if cost > status.spare_bytes:
        status.due = status.full = True
        return False
    status.spare_bytes -= cost
    return True


@subroutine
def descend(nodes: Array, number: int, values: Array, weight: float) -> int:
    """The row's leaf. Its weight is counted on the way. A missing value follows most of the examples."""
    while True:
        node = nodes[number]
        node.examples += weight
        if not node.left:
            return number
        value = values[node.column]
        if isnan(value):
            number = node.left if nodes[node.left].examples >= nodes[node.right].examples else node.right
        else:
            number = node.left if value <= node.cut else node.right


@subroutine
def draw_weight(forest: Forest, tree: Record, weight: float) -> float:
    """The row's weight for one tree: in a bag, times a Poisson(1) draw from the tree's own generator."""
    if not (forest.rules[0].bagging and weight):
        return weight
    tree.random = tree.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    chance, count = np.exp(-1.0), 0
    uniform = (tree.random >> np.uint64(32)) * 2.0**-32
    while uniform > chance:
        uniform -= chance
        count += 1
        chance /= count
    return weight * count


@subroutine
def watch_loss(forest: Forest, tree: Record, number: int, loss: float) -> None:
    """Add a loss at a leaf. If drift is watched, mark the highest node of its path whose loss has risen."""
    watching = forest.rules[0].drift
    while number:
        risen = page_hinkley(forest.nodes[number].drift, loss)
        if not watching:
            return
        if risen:
            tree.stale, forest.status[0].due = number, True
        number = forest.nodes[number].parent
