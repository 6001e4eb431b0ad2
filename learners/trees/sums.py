"""Adds a row to the statistics of its leaf."""

from math import isnan

from isoup.learners.compiling import single, subroutine
from isoup.learners.trees.bins import MISSING, find_bin
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.lanes import Lanes, absolute, add, largest, load, read_block, store, where
from isoup.learners.trees.pairs import add_pair
from isoup.learners.trees.splits import is_ripe
from isoup.learners.trees.tables import Array, Record
from isoup.learners.trees.targets import update_mean


@subroutine
def observe(forest: Forest, tree: Record, leaf: int, entries: Array, targets: Array, weight: float) -> None:
    """Add a row to its leaf. An unknown target is summed as the leaf's mean, which favours no split."""
    blocks = 0
    for block in range(len(forest.work)):
        cell, target = forest.means[leaf, block], read_block(targets, block)
        update_mean(cell, target, weight)
        filled = where(target == target, target, load(cell.mean))
        blocks += stage(
            forest.work[blocks], block, (filled - load(forest.targets[block].origin)) * weight, 0.0
        )
    add_to_sums(forest, tree, leaf, entries, forest.work[:blocks], weight)


@subroutine
def stage(cell: Record, block: int, addend: Lanes, negligible: float) -> bool:
    """Put a block of what is to be summed in a cell of `work`, and tell whether it is worth summing."""
    cell.block = block
    store(cell.row, addend)
    return largest(absolute(addend)) > negligible


@subroutine
def add_to_sums(
    forest: Forest, tree: Record, leaf: int, entries: Array, staged: Array, weight: float
) -> None:
    """Sum the staged blocks, giving entries the pairs that they lack, and mark the leaf if it is ripe."""
    node, rules = forest.nodes[leaf], forest.rules[0]
    growing = node.depth < rules.max_depth and forest.status[0].nodes + 2 <= rules.max_nodes
    for entry in entries:
        owner = entry.pair
        if not owner:
            entry.pair = add_pair(forest, leaf, entry.column)
            owner = entry.pair
            if not owner:
                continue
        pair, value = forest.pairs[owner], entry.value
        pair.uses += single(1)
        if not growing or value == 0:
            continue
        if pair.cut != value:
            value = MISSING if isnan(value) else value
            if pair.first_bin or (pair.count and pair.cut != value):
                number = find_bin(forest, owner, value)
                if number:
                    forest.bins[number].count += weight
                    _add(forest.sums, number, staged)
                continue
            pair.cut = value
        pair.count += weight
        _add(forest.pair_sums, owner, staged)
    if growing:
        node.observed += weight
        _add(forest.means, leaf, staged)
        if node.observed >= max(node.next_attempt, rules.grace) and is_ripe(forest, leaf):
            tree.ripe = leaf
            forest.status[0].due = True


@subroutine
def _add(sums: Array, number: int, staged: Array) -> None:
    for cell in staged:
        add(sums[number, cell.block].sum, load(cell.row))
