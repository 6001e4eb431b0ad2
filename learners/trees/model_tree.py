"""The iSOUP-Tree of Osojnik, Panov and Džeroski (2017), with means or adaptive perceptrons in its leaves."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from annotated_types import Gt, Le

from isoup.learners.compiling import kernel, subroutine
from isoup.learners.contract import LEARN
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.settings import Task
from isoup.learners.trees import outliers
from isoup.learners.trees.columns import Columns, close_row, open_row
from isoup.learners.trees.description import average_over_leaves
from isoup.learners.trees.forest import Forest, can_take, descend, draw_weight, watch_loss
from isoup.learners.trees.lanes import (
    BLOCK,
    LANES,
    Lanes,
    absolute,
    add,
    clip,
    fill,
    load,
    read_block,
    store,
    total,
    where,
    write_block,
)
from isoup.learners.trees.learner import TreeLearner, TreeParameters
from isoup.learners.trees.pairs import find_pairs, send_for_pairs
from isoup.learners.trees.sums import observe
from isoup.learners.trees.tables import Array, Record, table
from isoup.learners.trees.targets import observe_targets, per_spread

ERROR_FADE = 0.95
LARGEST_TARGET = 1e31

TABLES = {"answers": table("blocks", linear=BLOCK, sum=BLOCK, saved=False)}
PERCEPTRON_TABLES = {
    "slopes": table("pairs", "blocks", weight=BLOCK),
    # `lead` is the faded absolute error of the mean, less that of the perceptron.
    "intercepts": table("nodes", "blocks", weight=BLOCK, lead=BLOCK),
}


class Perceptrons(NamedTuple):
    slopes: Array
    intercepts: Array


class RegressionTree(TreeLearner):
    """Each leaf answers with the means of its targets."""

    tasks: ClassVar[tuple[Task, ...]] = tuple(Task)
    layout = TreeLearner.layout | outliers.TABLES | TABLES
    leaf_models = False

    def _take(self, batch: DenseBatch, outcome: DenseOutcome, start: int) -> None:
        if self.settings.task is Task.CLASSIFICATION:
            super()._take(batch, outcome, start)
            return
        batch, spoilt = batch._replace(targets=batch.targets.copy()), np.zeros(self.labels, bool)
        while start < len(batch.targets):
            stop = self.tables.call(outliers.screen, self.tables.arrays["extremes"], batch, start, spoilt)
            super()._take(batch, outcome._replace(scores=outcome.scores[:stop]), start)
            for target in spoilt.nonzero()[0].tolist():
                self.tables.clear("blocks", *divmod(target, LANES))
            start, spoilt[:] = stop, False

    def _run(self, batch: DenseBatch, scores: Array, start: int) -> int:
        return self._run_with(None, 0.0, batch, scores, start)

    def _run_with(
        self, models: Perceptrons | None, step: float, batch: DenseBatch, scores: Array, start: int
    ) -> int:
        tables = self.tables
        forest, columns = tables.groups(Forest, Columns)
        return tables.call(
            run_trees, forest, columns, models, step, tables.arrays["answers"], batch, scores, start
        )


@dataclass(frozen=True)
class ModelTreeParameters(TreeParameters):
    step: Annotated[float, Gt(0), Le(1)] = 0.2  # the share of a row's error that the perceptron corrects


class ModelTree(RegressionTree):
    """For each target, a leaf answers with its perceptron or its mean, whichever has lately erred less."""

    Parameters: ClassVar[type] = ModelTreeParameters
    layout = RegressionTree.layout | PERCEPTRON_TABLES
    leaf_models = True

    def _run(self, batch: DenseBatch, scores: Array, start: int) -> int:
        return self._run_with(self.tables.groups(Perceptrons)[0], self.parameters.step, batch, scores, start)

    def _column_weights(self, block: int, lane: int) -> Array:
        return average_over_leaves(self.tables, self.tables["slopes"]["weight"][:, block, lane])


@kernel
def run_trees(
    forest: Forest,
    columns: Columns,
    perceptrons: Perceptrons | None,
    step: float,
    answers: Array,
    batch: DenseBatch,
    scores: Array,
    start: int,
) -> int:
    """Writes the mean of the trees' answers to `scores`, and learns into the tables."""
    scale = perceptrons is not None  # cuts and means do without
    for row in range(start, len(scores)):
        if not can_take(forest, columns, batch, row):
            return row
        entries, targets = columns.entries[: open_row(columns, batch, row, scale)], batch.targets[row]
        weight = batch.weights[row] if batch.modes[row] & LEARN else 0.0
        if weight > 0 and forest.rules[0].real_targets:
            observe_targets(forest, targets, weight)
        for block in range(len(answers)):
            store(answers[block].sum, 0.0)
        for tree in forest.trees:
            tree.copies = draw_weight(forest, tree, weight)
            tree.leaf = descend(forest.nodes, tree.root, columns.values, tree.copies)
        for number, tree in enumerate(forest.trees):
            if number + 1 < len(forest.trees):
                _send_for(forest, perceptrons, forest.trees[number + 1], entries)
            leaf, copies = tree.leaf, tree.copies
            if perceptrons is not None or copies > 0:
                find_pairs(forest, leaf, entries)
            loss = _answer(forest, perceptrons, leaf, entries, targets, answers)
            if copies > 0:
                if perceptrons is not None:
                    _compare_errors(forest, perceptrons, leaf, targets, answers)
                observe(forest, tree, leaf, entries, targets, copies)
                if perceptrons is not None:
                    _correct(perceptrons, leaf, entries, 1 - (1 - step) ** copies, answers)
                watch_loss(forest, tree, leaf, loss)
        for block in range(len(answers)):
            write_block(scores[row], block, load(answers[block].sum) / len(forest.trees))
        close_row(columns, entries, scale and weight > 0)
    return len(scores)


@subroutine
def _send_for(forest: Forest, perceptrons: Perceptrons | None, tree: Record, entries: Array) -> None:
    """A bag outgrows the processor's cache, so each member's memory is loaded while the one before works."""
    if perceptrons is not None:
        send_for_pairs(forest, tree.leaf, entries, perceptrons.slopes, tree.copies > 0)
    elif tree.copies > 0:
        send_for_pairs(forest, tree.leaf, entries, forest.pairs, True)


@subroutine
def _in_range(forest: Forest, answer: Lanes) -> Lanes:
    real = forest.rules[0].real_targets
    return clip(answer, -LARGEST_TARGET if real else 0.0, LARGEST_TARGET if real else 1.0)


@subroutine
def _answer(
    forest: Forest, perceptrons: Perceptrons | None, leaf: int, entries: Array, targets: Array, answers: Array
) -> float:
    """Add the leaf's answer to `answers`, and return its loss."""
    loss = fill(0.0)
    for block in range(len(answers)):
        answer = load(forest.means[leaf, block].mean)
        if perceptrons is not None:
            intercept = perceptrons.intercepts[leaf, block]
            linear = load(intercept.weight)
            for entry in entries:
                linear += load(perceptrons.slopes[entry.pair, block].weight) * entry.scaled
            store(answers[block].linear, linear)
            answer = where(load(intercept.lead) > 0.0, linear, answer)
        answer = _in_range(forest, answer)
        add(answers[block].sum, answer)
        error = (read_block(targets, block) - answer) * per_spread(forest, block)
        loss += clip(error * error, 0.0, 100.0)
    return total(loss)


@subroutine
def _compare_errors(
    forest: Forest, perceptrons: Perceptrons, leaf: int, targets: Array, answers: Array
) -> None:
    """Update `lead`, and put the errors in `answers`. A real target's first value is its intercept."""
    for block in range(len(answers)):
        intercept, means = perceptrons.intercepts[leaf, block], forest.means[leaf, block]
        target, linear = read_block(targets, block), load(answers[block].linear)
        known, lead = target == target, load(intercept.lead)
        gain = absolute(target - load(means.mean)) - absolute(target - _in_range(forest, linear))
        store(intercept.lead, where(known, lead * ERROR_FADE + gain - 1e-30, lead))  # never subnormal
        error = where(known, target - linear, 0.0)
        if forest.rules[0].real_targets:
            add(intercept.weight, where(load(means.count) > 0.0, 0.0, error))
            error = where(load(means.count) > 0.0, error, 0.0)
        store(answers[block].linear, error)


@subroutine
def _correct(perceptrons: Perceptrons, leaf: int, entries: Array, step: float, answers: Array) -> None:
    """The Widrow-Hoff rule. Divided by the row's squared length, no step can overshoot."""
    length = np.float32(1)
    for entry in entries:
        length += entry.scaled * entry.scaled
    for block in range(len(answers)):
        change = load(answers[block].linear) * (step / length)
        add(perceptrons.intercepts[leaf, block].weight, change)
        for entry in entries:
            if entry.pair:
                add(perceptrons.slopes[entry.pair, block].weight, change * entry.scaled)
