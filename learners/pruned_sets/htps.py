"""A tree that splits on multi-label entropy, and whose leaves classify among their frequent labelsets."""

from dataclasses import dataclass
from math import log2
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from isoup.learners.arrays import nest, part
from isoup.learners.compiling import kernel, subroutine
from isoup.learners.contract import LEARN, State
from isoup.learners.dense import DenseBatch
from isoup.learners.pruned_sets import classes
from isoup.learners.pruned_sets.buffer import Buffer, RowBuffer, is_crowded, keep_row
from isoup.learners.pruned_sets.classes import Classes, find_posterior, frequent_labelsets, learn_labelset
from isoup.learners.settings import ModelSettings
from isoup.learners.trees.columns import Columns, close_row, open_row
from isoup.learners.trees.drift import adwin
from isoup.learners.trees.forest import Forest, can_take, descend, draw_weight, watch_loss
from isoup.learners.trees.lanes import (
    BLOCK,
    LANES,
    add,
    clip,
    fill,
    load,
    maximum,
    read_block,
    store,
    total,
    where,
    write_block,
)
from isoup.learners.trees.learner import Count, TreeLearner, TreeParameters
from isoup.learners.trees.pairs import find_pairs, send_for_pairs
from isoup.learners.trees.sums import observe
from isoup.learners.trees.tables import Array, Record, table, within

BUFFER_SHARE = 0.25  # of the budget, at most
BUFFERED_BATCHES = 64  # at most
MEAN_SHARE = 0.01  # of a score; it ranks the labels that the likely classes lack
MISFIT_RISE = 0.15  # in the share of rows with no class of their own, at which a leaf chooses again

TABLES = {
    # A leaf takes its rows in batches, numbered through the forest. `misfits` had no class of their own.
    "intake": table("nodes", batch="i8", misfits="i8", usual_misfits="i8"),
    "choosing": table("trees", leaf=within("i4", 0, 0)),
    "votes": table("blocks", sum=BLOCK, saved=False),
}


class Leaves(NamedTuple):
    intake: Array
    choosing: Array
    votes: Array


@dataclass(frozen=True)
class HtpsParameters(TreeParameters):
    buffer: Annotated[int, Ge(1), Le(10**6)] = 1000  # rows from which a leaf chooses its classes
    support: Count = 2  # rows of the buffer that make a labelset frequent
    classes: Annotated[int, Ge(1), Le(1024)] = 64  # in a leaf, at most
    drift: bool = False


class Htps(TreeLearner):
    """Until it has chosen its own classes, a leaf uses its parent's, and the root its means."""

    Parameters: ClassVar[type] = HtpsParameters
    layout = TreeLearner.layout | classes.TABLES | TABLES
    tree_share = 1 - BUFFER_SHARE

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        super().__init__(parameters, settings)
        budget = int(self.budget * BUFFER_SHARE / self.tree_share)
        self.buffer = RowBuffer(self.tables.sizes["trees"], budget, BUFFERED_BATCHES * parameters.buffer)
        self._replay(0, 0, np.zeros(0, np.int64))  # so that a warm-up compiles every kernel

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.buffer.tables.nbytes()

    def state(self) -> State:
        return super().state() | nest("buffer", self.buffer.tables.state())

    def load(self, state: State) -> None:
        super().load(state)
        self.buffer.load(part("buffer", state), *self.extent)

    def _sizes(self, blocks: int) -> dict[str, int]:
        count = self.parameters.classes
        return {"blocks": blocks, "classes": count, "class_blocks": -(-count // LANES)}

    def _run(self, batch: DenseBatch, scores: Array, start: int, detectors: Array | None = None) -> int:
        parts = (
            *self.tables.groups(Forest, Columns, Classes, Leaves),
            *self.buffer.tables.groups(Buffer),
            detectors,
        )
        done = self.tables.call(run_htps, *parts, self.parameters.buffer, batch, scores, start)
        self.buffer.note_sizes()
        return done

    def _tend(self) -> bool:
        for tree, leaf in enumerate(self.tables["choosing"]["leaf"].tolist()):
            if leaf:
                self._choose_classes(tree, leaf)
        self.tables["choosing"]["leaf"] = 0
        self.buffer.fit()
        return super()._tend()

    def _choose_classes(self, tree: int, leaf: int) -> None:
        """Train the leaf anew on its last batch; unless it has classes, and most of those rows are gone."""
        tables, parameters = self.tables, self.parameters
        rows = self.buffer.rows_of(tree, tables["intake"]["batch"][leaf])
        if 2 * len(rows) < parameters.buffer and tables["priors"]["count"][leaf].any():
            return
        self._clear_classes(leaf)
        chosen = frequent_labelsets(self.buffer.labelsets(rows), parameters.support, parameters.classes)
        for number, labelset in enumerate(chosen):
            tables["labelsets"]["labels"][leaf, number].flat[list(labelset)] = 1
        tables["priors"]["count"][leaf].flat[: len(chosen)] = 1e-6
        tables["intake"]["usual_misfits"][leaf] = (
            self._replay(tree, leaf, rows) * parameters.buffer // max(len(rows), 1)
        )

    def _replay(self, tree: int, leaf: int, rows: Array) -> int:
        parts = *self.tables.groups(Forest, Classes), *self.buffer.tables.groups(Buffer)
        return replay(*parts, self.tables.arrays["entries"], tree, leaf, rows)

    def _clear_classes(self, leaf: int) -> None:
        tables = self.tables
        pairs = tables["pairs"]["leaf"] == leaf
        tables["tallies"][pairs] = tables["pair_mass"][pairs] = 0
        tables["labelsets"][leaf] = tables["priors"][leaf] = tables["intake"]["usual_misfits"][leaf] = 0

    def _forget(self, leaf: int, share: float) -> None:
        self._clear_classes(leaf)
        self.tables["means"][leaf] = 0

    def _renumber_columns(self, numbers: Array) -> None:
        super()._renumber_columns(numbers)
        self.buffer.renumber_columns(numbers)


@kernel
def run_htps(
    forest: Forest,
    columns: Columns,
    classes: Classes,
    leaves: Leaves,
    buffer: Buffer,
    detectors: Array | None,
    batch_size: int,
    batch: DenseBatch,
    scores: Array,
    start: int,
) -> int:
    """Writes the mean of the trees' answers to `scores`, and learns into the tables."""
    forest.rules[0].entropy_range = log2(max(scores.shape[1], 2))
    for row in range(start, len(scores)):
        if not can_take(forest, columns, batch, row):
            return row
        entries, targets = columns.entries[: open_row(columns, batch, row)], batch.targets[row]
        for entry in entries:
            entry.mass = 0.0 if columns.moments[entry.column].dense else abs(entry.scaled)
        weight = batch.weights[row] if batch.modes[row] & LEARN else 0.0
        kept, risen = keep_row(buffer, entries, targets) if weight > 0 else -1, False
        for cell in leaves.votes:
            store(cell.sum, 0.0)
        for number, tree in enumerate(forest.trees):
            copies = draw_weight(forest, tree, weight)
            leaf = descend(forest.nodes, tree.root, columns.values, copies)
            send_for_pairs(forest, leaf, entries, classes.tallies, copies > 0)
            find_pairs(forest, leaf, entries)
            error = _answer(forest, classes, leaf, entries, targets, leaves.votes)
            if detectors is not None and weight > 0:
                risen |= adwin(detectors[number], error)
            if copies > 0:
                observe(forest, tree, leaf, entries, targets, copies)
                serial = 1 + columns.census[0].rows
                if _take_in(
                    forest.nodes[leaf],
                    leaves.intake[leaf],
                    classes,
                    leaf,
                    entries,
                    targets,
                    copies,
                    serial,
                    batch_size,
                ):
                    leaves.choosing[number].leaf, forest.status[0].due = leaf, True
                if kept >= 0:
                    visit = buffer.visits[kept, number]
                    visit.batch, visit.weight = leaves.intake[leaf].batch, copies
                watch_loss(forest, tree, leaf, error)
        if detectors is not None and risen:
            _condemn_worst(forest, detectors)
        forest.status[0].due |= is_crowded(buffer)
        for block in range(len(leaves.votes)):
            write_block(scores[row], block, clip(load(leaves.votes[block].sum) / len(forest.trees), 0.0, 1.0))
        close_row(columns, entries, weight > 0)
    return len(scores)


@subroutine
def _answer(
    forest: Forest, classes: Classes, leaf: int, entries: Array, targets: Array, votes: Array
) -> float:
    """Add each label's chance to `votes`; one that no class has gets its mean. Returns the Jaccard error."""
    find_posterior(classes, leaf, entries)
    both = either = fill(0.0)
    for block in range(len(votes)):
        chance = covered = fill(0.0)
        for number in range(classes.labelsets.shape[1]):
            labels = load(classes.labelsets[leaf, number, block].labels)
            chance += labels * classes.posterior[number // LANES].value[number % LANES]
            covered += labels
        mean, target = load(forest.means[leaf, block].mean), read_block(targets, block)
        chance = where(covered > 0.0, chance + MEAN_SHARE * (mean - chance), mean)
        add(votes[block].sum, chance)
        tagged = where(chance < 0.5, 0.0, 1.0)
        both += maximum(tagged * target, 0.0)
        either += maximum(maximum(tagged, target), 0.0)
    return 1 - total(both) / total(either) if total(either) else 0.0


@subroutine
def _take_in(
    node: Record,
    intake: Record,
    classes: Classes,
    leaf: int,
    entries: Array,
    targets: Array,
    weight: float,
    serial: int,
    size: int,
) -> bool:
    """Learn the row, unknown labels as absent, and tell whether the leaf should now choose its classes."""
    if node.age % size == 0:
        intake.batch, intake.misfits = serial, 0
    node.age += 1
    for block in range(len(classes.row_labels)):
        store(classes.row_labels[block].value, maximum(read_block(targets, block), 0.0))
    intake.misfits += not learn_labelset(classes, leaf, entries, weight)
    outgrown = intake.misfits > min(intake.usual_misfits + MISFIT_RISE * size, size - 1)
    return node.age % size == 0 and (node.age == size or outgrown)


@subroutine
def _condemn_worst(forest: Forest, detectors: Array) -> None:
    worst = 0
    for number in range(len(detectors)):
        if detectors[number].mean > detectors[worst].mean:
            worst = number
    forest.trees[worst].stale, forest.status[0].due = forest.trees[worst].root, True


@kernel
def replay(
    forest: Forest, classes: Classes, buffer: Buffer, scratch: Array, tree: int, leaf: int, rows: Array
) -> int:
    """Teach the leaf's naive Bayes these rows of the buffer. Returns how many had no class of their own."""
    misfits = 0
    for number in rows:
        row, count = buffer.rows[number], 0
        for cell in buffer.cells[row.start : row.start + row.entries]:
            if cell.column >= 0:
                entry = scratch[count]
                entry.column, entry.scaled, entry.mass = cell.column, cell.scaled, cell.mass
                count += 1
        find_pairs(forest, leaf, scratch[:count])
        for labels in classes.row_labels:
            store(labels.value, 0.0)
        for cell in buffer.cells[row.start + row.entries : row.start + row.entries + row.labels]:
            classes.row_labels[cell.column // LANES].value[cell.column % LANES] = 1
        misfits += not learn_labelset(classes, leaf, scratch[:count], buffer.visits[number, tree].weight)
    return misfits
