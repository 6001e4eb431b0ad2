"""What every learner built on trees shares: the contract, kept by a kernel that pauses for the grower."""

from dataclasses import dataclass
from math import log
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Le, Lt
from numpy.typing import NDArray

from isoup.learners.contract import COLUMN_SHARE, State
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.trees import columns, forest
from isoup.learners.trees.branches import STALE_COUNT
from isoup.learners.trees.consistency import check_forest
from isoup.learners.trees.description import Description, describe_trees, strongest
from isoup.learners.trees.grower import Grower
from isoup.learners.trees.lanes import LANES
from isoup.learners.trees.tables import Array, Table, Tables, counter, plain

Count = Annotated[int, Ge(1), Le(10**9)]
Share = Annotated[float, Ge(0), Le(1)]
Depth = Annotated[int, Ge(0), Le(10**9)]
PRESUMED_ROWS = 200  # at most, that a new label counts as absent from; more would slow its learning
BATCH_TYPES = tuple(map(np.dtype, ["i8", "i4", "f8", "f4", "f8", "u1"]))


@dataclass(frozen=True)
class TreeParameters:
    grace: Count = 200  # examples in a leaf between attempts to split it
    delta: Annotated[float, Gt(0), Lt(1)] = 1e-7  # the chance of choosing the wrong column
    tie: Share = 0.05  # the bound under which any good column will do
    cuts: Annotated[int, Ge(1), Le(1000)] = 12  # tried for a numeric column in a leaf
    max_depth: Depth = 100  # 0 switches splitting off
    drift: bool = True  # replace a subtree whose loss has risen


class TreeLearner:
    """A subclass adds its tables to `layout`, and runs its kernel in `_run`."""

    Parameters: ClassVar[type] = TreeParameters
    tasks: ClassVar[tuple[Task, ...]] = (Task.CLASSIFICATION,)
    layout: ClassVar[dict[str, Table]] = forest.TABLES | columns.TABLES | {"labels": plain(counter(), "one")}
    version: ClassVar[int] = 1
    leaf_models = True  # whether pairs carry weights
    tree_share = 1.0  # of the learner's budget, for `tables`

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        self.parameters = parameters
        self.settings = settings
        self.budget = int(self.tree_share * (1 - COLUMN_SHARE) * settings.max_bytes)
        sizes = {"one": 1, "nodes": 1, "pairs": 1, "bins": 1, "cells": forest.CELLS_PER_PAIR, "columns": 0}
        sizes |= {"trees": getattr(parameters, "members", 1)} | self._sizes(0)
        self.tables = Tables(self.layout, sizes)
        self.grower = Grower(self.tables, self.budget, settings.seed)
        self._ready()
        self.grower.split(self.leaf_models)  # so that a warm-up compiles every kernel

    def process(self, batch: DenseBatch) -> DenseOutcome:
        batch = DenseBatch._make([*map(np.ascontiguousarray, batch, BATCH_TYPES), batch.columns])
        rows, labels = batch.targets.shape
        if batch.columns > self.tables.sizes["columns"]:
            self._add_columns(batch.columns)
        if labels > self.labels:
            self._presume_absent(labels)
        outcome = DenseOutcome(np.empty((rows, labels), np.float32), np.zeros(rows, bool))
        self._take(batch, outcome, 0)
        return outcome

    def _take(self, batch: DenseBatch, outcome: DenseOutcome, done: int) -> None:
        """The rows from `done` on, as far as the outcome has scores."""
        while True:
            done = self._run(batch, outcome.scores, done)
            if not self.grower.pause() and done == len(outcome.scores):
                return
            if self._tend():
                outcome.drift[done - 1] = True
            self.grower.resume()

    def column_bytes(self, labels: int) -> int:
        return self.tables.row_bytes("columns", blocks=-(-labels // LANES))

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        self._add_columns(int(kept.max(initial=-1)) + 1)
        self._renumber_columns(columns.keep_columns(self.tables, kept))
        self.grower.resume()

    @property
    def nbytes(self) -> int:
        return self.tables.nbytes()

    @property
    def extent(self) -> tuple[int, int]:
        return self.tables.sizes["columns"], self.labels

    def state(self) -> State:
        return self.tables.state()

    def load(self, state: State) -> None:
        self.tables.load(state, fixed=("one", "trees"))
        self._check()
        self.grower.reindex()
        self._ready()

    def describe(self, top: int) -> Description:
        """The trees, and the `top` columns that weigh most for each label."""
        columns = [strongest(self._column_weights(*divmod(at, LANES)), top) for at in range(self.labels)]
        return Description(trees=describe_trees(self.tables, self.labels), strongest=columns)

    def _check(self) -> None:
        """Raises ValueError if the tables, just loaded, contradict each other."""
        check_forest(self.tables, self.parameters.cuts)

    def _column_weights(self, block: int, lane: int) -> Array:
        """Each column's weight for one label, if the learner has such weights."""
        return np.zeros(0)

    def _run(self, batch: DenseBatch, scores: Array, start: int) -> int:
        """Take rows from `start` on, until the grower is needed. Returns the first row not taken."""
        raise NotImplementedError

    def _sizes(self, blocks: int) -> dict[str, int]:
        """The axes that follow from the budget and from the number of blocks of labels."""
        return {"blocks": blocks}

    def _forget(self, leaf: int, share: float) -> None:
        """Make ready to learn anew a leaf that replaces a stale subtree with this share of the examples."""
        counts = self.tables["means"]["count"][leaf]
        np.minimum(counts, STALE_COUNT, out=counts)

    def _renumber_columns(self, numbers: Array) -> None:
        self.grower.renumber_columns(numbers)

    def _ready(self) -> None:
        parameters, rules = self.parameters, self.tables["rules"]
        self.labels = int(self.tables["labels"][0])
        rules["grace"], rules["tie"] = parameters.grace, parameters.tie
        rules["log_confidence"] = -log(parameters.delta)
        rules["max_depth"], rules["max_cuts"] = parameters.max_depth, parameters.cuts
        rules["drift"] = parameters.drift
        rules["real_targets"] = self.settings.task is Task.REGRESSION
        rules["bagging"] = hasattr(parameters, "members")
        self.grower.reshape(**self._sizes(self.tables.sizes["blocks"]))

    def _add_columns(self, count: int) -> None:
        self.tables.ensure("columns", count)
        self.tables.sizes["columns"] = max(count, self.tables.sizes["columns"])

    def _add_labels(self, count: int) -> None:
        self.labels = self.tables["labels"][0] = count
        if count > self.tables.sizes["blocks"] * LANES:
            self.grower.reshape(**self._sizes(-(-count // LANES)))

    def _presume_absent(self, labels: int) -> None:
        """Add labels that did not apply to the rows so far, or one row would set their means to 1."""
        before = self.labels
        self._add_labels(labels)
        if before and self.settings.task is Task.CLASSIFICATION:
            rows = min(self.tables["nodes"]["examples"].max(), PRESUMED_ROWS)
            self.tables["means"]["count"][1:, *np.divmod(np.arange(before, labels), LANES)] = rows

    def _tend(self) -> bool:
        """Do what the last row made due. Returns whether it revealed a drift."""
        tables, trees = self.tables, self.tables["trees"]
        self.grower.split(self.leaf_models)
        (stale,) = trees["stale"].nonzero()
        if len(stale):
            tops, examples = trees["stale"][stale], tables["nodes"]["examples"]
            shares = examples[tops] / examples[trees["root"][stale]]
            trees["stale"] = 0
            for leaf, share in zip(self.grower.collapse(tops.tolist()), shares, strict=True):
                self._forget(leaf, share)
        if self.grower.status["full"]:
            self.grower.evict()
        self.grower.fit()
        return len(stale) > 0
