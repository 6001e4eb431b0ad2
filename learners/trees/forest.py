"""The nodes of one or more trees, and what their leaves know about each column.

A leaf has a *pair* for each column that it has met, which carries the weights of the leaf's model. A pair has
a list of *bins*, each summing the targets of the rows up to its cut. Zeros have no bin: they are the leaf's
total less the rest. So a row costs its non-zeros × labels. Row 0 of each table means "none".
"""

from math import isnan
from typing import NamedTuple

import numpy as np

from learners.contract import Batch
from learners.trees.columns import Columns
from learners.trees.drift import PAGE_HINKLEY, page_hinkley
from learners.trees.lanes import BLOCK, kernel, prefetch, subroutine
from learners.trees.tables import Array, Record, plain, table

TABLES = {
    "status": table(
        "one",
        **dict.fromkeys(["nodes", "pairs", "bins"], "i8"),  # rows in use
        free_bin="i8",  # heads the list of bins that splits have released
        **dict.fromkeys(["spare_bytes", "pair_bytes", "bin_bytes"], "i8"),
        labels="i8",
        wanted="i8",  # the pairs and bins that the next row may add
        due="?",  # the kernel must pause after this row, for the learner to tend the trees
        full="?",
    ),
    "rules": table(
        "one",
        **dict.fromkeys(["grace", "log_confidence", "tie"], "f8"),
        leaf_price="f8",  # a split must remove the loss of this many rows for each leaf that there is
        entropy_range="f8",  # if set, the merit is the fall in entropy, not in variance
        **dict.fromkeys(["max_depth", "max_cuts", "max_nodes"], "i8"),
        **dict.fromkeys(["real_targets", "drift", "bagging"], "?"),
        saved=False,
    ),
    "trees": table("trees", random="u8", root="i4", ripe="i4", stale="i4"),
    "nodes": table(
        "nodes",
        cut="f8",  # values up to it go left. A ripe leaf holds its chosen cut, and the pair as `column`.
        examples="f8",  # weight, inherited and observed
        observed="f8",  # weight in the bins
        next_attempt="f8",
        age="i8",  # rows, for the leaf models that count them
        drift=PAGE_HINKLEY,
        **dict.fromkeys(["column", "left", "right", "parent", "depth", "first_pair"], "i4"),
    ),
    "means": table("nodes", "blocks", mean=BLOCK, count=BLOCK, sum=BLOCK),
    "pairs": table("pairs", leaf="i4", column="i4", next="i4", first_bin="i4", cuts="i4", uses="f4"),
    "bins": table("bins", cut="f8", count="f8", next="i4", pair="i4"),
    "sums": table("bins", "blocks", sum=BLOCK),
    # Sums are taken from `origin`, a real target's first value, which keeps float32 precise.
    "targets": table("blocks", origin=BLOCK, mean=BLOCK, spread=BLOCK, count=BLOCK),
    "work": table("blocks", row=BLOCK, known=BLOCK, zeros=BLOCK, left=BLOCK, saved=False),
    "lookup": plain("i4", "slots", saved=False),
}


class Forest(NamedTuple):
    status: Array
    rules: Array
    trees: Array
    nodes: Array
    means: Array
    pairs: Array
    bins: Array
    sums: Array
    targets: Array
    work: Array
    lookup: Array  # finds the pair of a leaf and a column, by open addressing


@subroutine
def can_take(forest: Forest, columns: Columns, batch: Batch, row: int) -> bool:
    """Whether nothing is due, and the tables have the capacity for all that the budget lets this row add."""
    status = forest.status[0]
    most = (batch.indptr[row + 1] - batch.indptr[row] + columns.census[0].dense) * len(forest.trees)
    status.wanted = min(most, status.spare_bytes // min(status.pair_bytes, status.bin_bytes))
    room = min(min(len(forest.pairs), len(forest.lookup) // 2) - status.pairs, len(forest.bins) - status.bins)
    return status.wanted <= room and not status.due


@subroutine
def afford(status: Record, cost: int) -> bool:
    """Take `cost` from the budget, or else ask for room to be made."""
    if cost > status.spare_bytes:
        status.due = status.full = True
        return False
    status.spare_bytes -= cost
    return True


@subroutine
def find_leaf(nodes: Array, number: int, values: Array) -> int:
    """A missing value follows most of the examples."""
    while nodes[number].left:
        node = nodes[number]
        value = values[node.column]
        if isnan(value):
            number = node.left if nodes[node.left].examples >= nodes[node.right].examples else node.right
        else:
            number = node.left if value <= node.cut else node.right
    return number


@subroutine
def _first_slot(index: Array, leaf: int, column: int) -> int:
    return ((column + leaf * 0x3779B1) * 0x1E3779B97F4A7C15 >> 32) & (len(index) - 1)


@subroutine
def _slot(index: Array, pairs: Array, leaf: int, column: int) -> int:
    """Where the pair is in the index, or else where it belongs."""
    slot = _first_slot(index, leaf, column)
    while index[slot] and (pairs[index[slot]].leaf != leaf or pairs[index[slot]].column != column):
        slot = (slot + 1) & (len(index) - 1)
    return slot


@subroutine
def find_pairs(forest: Forest, leaf: int, entries: Array, weights: Array) -> None:
    """Set each entry's `pair`, and send for its `weights` and its first bin.

    The first pass has no branch to mispredict, so its cache misses overlap.
    """
    for entry in entries:
        likely = forest.lookup[_first_slot(forest.lookup, leaf, entry.column)]
        prefetch(forest.pairs, likely)
        prefetch(weights, likely)
    for entry in entries:
        entry.pair = forest.lookup[_slot(forest.lookup, forest.pairs, leaf, entry.column)]
        prefetch(forest.bins, forest.pairs[entry.pair].first_bin)
        prefetch(forest.sums, forest.pairs[entry.pair].first_bin)


@subroutine
def add_pair(forest: Forest, leaf: int, column: int) -> int:
    """The new pair, or 0 if the budget is spent."""
    status = forest.status[0]
    if not afford(status, status.pair_bytes):
        return 0
    number = status.pairs
    status.pairs += 1
    forest.lookup[_slot(forest.lookup, forest.pairs, leaf, column)] = number
    pair, node = forest.pairs[number], forest.nodes[leaf]
    pair.leaf, pair.column = leaf, column
    pair.next, node.first_pair = node.first_pair, number
    return number


@kernel
def link_pairs(index: Array, pairs: Array, nodes: Array, start: int) -> None:
    """Enter the pairs from `start` on in the index and in their leaves' lists."""
    for number in range(start, len(pairs)):
        pair = pairs[number]
        index[_slot(index, pairs, pair.leaf, pair.column)] = number
        pair.next, nodes[pair.leaf].first_pair = nodes[pair.leaf].first_pair, number


@kernel
def release_bins(status: Array, pairs: Array, bins: Array, number: int, visited: Array) -> int:
    """Free the bins of a list of pairs. Writes the pairs' numbers to `visited`, and returns how many."""
    count = 0
    while number:
        pair = pairs[number]
        while pair.first_bin:
            freed = pair.first_bin
            pair.first_bin = bins[freed].next
            bins[freed].pair, bins[freed].next, status[0].free_bin = 0, status[0].free_bin, freed
        pair.cuts = 0
        visited[count] = number
        number, count = pair.next, count + 1
    return count


@subroutine
def draw_weight(forest: Forest, tree: Record) -> int:
    """How many times a tree learns the row: once, or in a bag a Poisson(1) draw from its own generator."""
    if not forest.rules[0].bagging:
        return 1
    tree.random = tree.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    chance, count = np.exp(-1.0), 0
    uniform = (tree.random >> np.uint64(32)) * 2.0**-32
    while uniform > chance:
        uniform -= chance
        count += 1
        chance /= count
    return count


@subroutine
def record_visit(forest: Forest, tree: Record, number: int, weight: float, loss: float) -> None:
    """Count a row at a leaf and its ancestors, and mark the highest of them whose loss has risen."""
    watching = forest.rules[0].drift
    while number:
        node = forest.nodes[number]
        node.examples += weight
        if page_hinkley(node.drift, loss) and watching:
            tree.stale = number
            forest.status[0].due = True
        number = node.parent
