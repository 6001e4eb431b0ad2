"""BRkNN over the rows that a rule keeps."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from annotated_types import Ge, Interval
from numpy.typing import NDArray

from isoup.learners.arrays import nest, part
from isoup.learners.contract import COLUMN_SHARE, State
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.neighbours import search
from isoup.learners.neighbours.condense import condense, merge
from isoup.learners.neighbours.distance import PROBE_BYTES
from isoup.learners.neighbours.estimates import NO_ESTIMATES, Points, Space
from isoup.learners.neighbours.rules import BINARY_RELEVANCE, KEEP_ALL, Rule
from isoup.learners.ranges import (
    RANGE_BYTES,
    ROWS,
    Ranges,
    empty_ranges,
    observe_rows,
    ranges_state,
    stored_ranges,
)
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.storage.checks import by_field, require, stored_fields
from isoup.learners.window import Window, resized, sliced, teaching_rows, with_room

TALLIES = ("positive", "known")
MOST_PRODUCTS = 2**22  # estimated at a time
FEWEST_TO_ESTIMATE = 16  # rows of a batch, for the set-up to pay


@dataclass(frozen=True)
class Parameters:
    k: Annotated[int, Interval(ge=1, le=10_000)] = 1
    window: Annotated[int, Ge(1)] = 1000
    shuffle: bool = True


class Selection(NamedTuple):
    """The prototypes among the rows of a batch, and the labels that they carry."""

    rows: NDArray[np.int64]
    targets: NDArray[np.float32]


class BrKnn:
    """Binary relevance k-nearest neighbours: each label is voted on by the `k` nearest stored rows.

    Features are scaled by their running ranges. A stream keeps the last `window` rows that the rule lets
    in; `fit` keeps all of them, and takes the rows in a seeded random order unless `shuffle` is off.
    """

    Parameters: ClassVar[type] = Parameters
    tasks: ClassVar[tuple[Task, ...]] = (Task.CLASSIFICATION,)
    version: ClassVar[int] = 1
    kind: ClassVar[int] = KEEP_ALL
    repeat: ClassVar[bool] = False  # whether `fit` passes over the rows until it adds none

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        self.parameters, self.seed = parameters, settings.seed
        self.rule = Rule(self.kind, float(getattr(parameters, "jaccard", 0)))
        self.prototypes = Window(parameters.window, int(settings.max_bytes * (1 - COLUMN_SHARE)))
        self.ranges, self.tallies = empty_ranges(), np.zeros((0, 2))
        self.columns, self.probe = 0, np.zeros((0, 2))
        self.index: tuple[Space, Points] | None = None  # of the prototypes, for as long as nothing is learnt

    def process(self, batch: DenseBatch) -> DenseOutcome:
        teaches = teaching_rows(batch)
        rows, labels = batch.targets.shape
        self.grow(batch.columns, labels)
        self.prototypes.reserve(teaches.sum(), np.diff(batch.indptr)[teaches].sum(), labels)
        memory = search.Memory(self.prototypes.rows, self.ranges, self.tallies, self.probe)
        if teaches.any():
            self.index = None
        elif self.index is None and rows >= FEWEST_TO_ESTIMATE:
            self.build_index()
        step = max(MOST_PRODUCTS // len(self.prototypes), FEWEST_TO_ESTIMATE) if self.index else rows + 1
        scores = np.empty((rows, labels), np.float32)
        for start in range(0, rows, step):
            some, estimates = sliced(batch, start, start + step), NO_ESTIMATES
            if self.index and len(some.weights) >= FEWEST_TO_ESTIMATE:
                space, points = self.index
                estimates = space.estimates(space.points(some), points)
            scores[start : start + step] = search.process(
                memory, some, teaches[start : start + step], self.rule, self.parameters.k, estimates
            )
        return DenseOutcome(scores, np.zeros(rows, np.bool_))

    def build_index(self) -> None:
        stored = self.prototypes.batch(self.columns)
        space = Space(self.ranges, stored)
        self.index = (space, space.transposed(space.points(stored))) if len(self.prototypes) else None

    def grow(self, columns: int, labels: int) -> None:
        self.columns = max(self.columns, columns)
        self.ranges = Ranges(with_room(self.ranges.table, columns), self.ranges.counts)
        self.probe = with_room(self.probe, columns)
        if labels != (before := len(self.tallies)):
            self.tallies, self.index = resized(self.tallies, labels), None
            self.tallies[before:, search.KNOWN] = self.ranges.counts[ROWS]

    def select(self, batch: DenseBatch) -> Selection:
        """Take the ranges and label rates of a training set, and choose its prototypes."""
        rows = np.flatnonzero(teaching_rows(batch))
        self.ranges, self.columns = empty_ranges(batch.columns), batch.columns
        observe_rows(self.ranges, batch, rows)
        if self.parameters.shuffle:
            rows = np.random.default_rng(self.seed).permutation(rows)
        targets = batch.targets[rows]
        self.tallies = np.column_stack([(targets == 1).sum(0), (targets >= 0).sum(0)]).astype(np.float64)
        if self.kind == KEEP_ALL or not len(rows):
            return Selection(rows, targets)
        training = Window()
        training.extend(batch, rows)
        chosen = condense(training.batch(batch.columns), self.ranges, self.rule, self.repeat)
        if self.kind == BINARY_RELEVANCE:
            targets = merge(targets, chosen)
            chosen = targets == 1
        kept = chosen.any(axis=1)
        return Selection(rows[kept], targets[kept])

    def fit(self, batch: DenseBatch) -> float | None:
        selection, kept = self.select(batch), Window()
        kept.extend(batch, selection.rows)
        self.prototypes.take_over(kept.state() | {"targets": selection.targets}, len(kept))
        self.build_index()
        return None if self.kind == KEEP_ALL else 100 * (1 - len(kept) / max(len(batch.weights), 1))

    def column_bytes(self, labels: int) -> int:
        return RANGE_BYTES + PROBE_BYTES

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        self.ranges = Ranges(with_room(self.ranges.table, kept.max(initial=0) + 1)[kept], self.ranges.counts)
        self.prototypes.keep_columns(kept)
        self.columns, self.index = len(kept), None

    @property
    def nbytes(self) -> int:
        return self.prototypes.nbytes + self.tallies.nbytes + self.columns * self.column_bytes(0)

    @property
    def extent(self) -> tuple[int, int]:
        return self.columns, max(len(self.tallies), self.prototypes.rows.targets.shape[1])

    def state(self) -> State:
        counted = ranges_state(self.ranges, self.columns) | by_field("tallies", self.tallies, TALLIES)
        return nest("prototypes", self.prototypes.state()) | counted

    def load(self, state: State) -> None:
        self.prototypes.load(part("prototypes", state))
        self.ranges, self.tallies = stored_ranges(state), stored_fields(state, "tallies", TALLIES)
        self.columns, self.index = len(self.ranges.table), None
        require(self.prototypes.extent[0] <= self.columns, "a prototype has a column that the model lacks")
