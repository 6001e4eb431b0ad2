"""Learners that have a cell for every label of every row, as the papers' do."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import SCORE, Batch, Outcome, Sparse, State
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.sparse import to_matrix


class DenseBatch(NamedTuple):
    """A `Batch` whose truth is a matrix."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    targets: NDArray[np.float32]  # [row, label]: 0, 1 or a real target; NaN is unknown
    weights: NDArray[np.float64]
    modes: NDArray[np.uint8]
    columns: int


class DenseOutcome(NamedTuple):
    scores: NDArray[np.float32]  # [row, label]; unspecified in rows that are not scored
    drift: NDArray[np.bool_]


class DenseLearner(Protocol):
    """A `Learner` but for `process`."""

    Parameters: ClassVar[type]
    tasks: ClassVar[tuple[Task, ...]]
    version: ClassVar[int]

    def __init__(self, parameters: Any, settings: ModelSettings) -> None: ...

    def process(self, batch: DenseBatch) -> DenseOutcome: ...

    def column_bytes(self, labels: int) -> int: ...

    def keep_columns(self, kept: NDArray[np.int32]) -> None: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def extent(self) -> tuple[int, int]: ...

    def state(self) -> State: ...

    def load(self, state: State) -> None: ...


def to_dense(batch: Batch) -> DenseBatch:
    indptr, indices, values, kinds = batch.features
    targets = to_matrix(batch.truth, batch.labels, batch.complete)
    return DenseBatch(indptr, indices, values, targets, batch.weights, batch.modes, len(kinds))


def process_densely(process: Callable[[DenseBatch], DenseOutcome], batch: Batch) -> Outcome:
    scores, drift = process(to_dense(batch))
    return Outcome(Sparse(*scored_rows(scores, batch.modes)), drift)


@compiled
def scored_rows(scores: NDArray[np.float32], modes: NDArray[np.uint8]) -> tuple[Any, ...]:
    """The arrays of a `Sparse` with every label of the SCORE rows."""
    indptr, end = np.zeros(len(modes) + 1, np.int64), 0
    labels, values = np.empty(scores.size, np.int32), np.empty(scores.size, np.float32)
    for row, mode in enumerate(modes):
        for label in range(scores.shape[1] if mode & SCORE else 0):
            labels[end], values[end], end = label, scores[row, label], end + 1
        indptr[row + 1] = end
    return indptr, labels[:end], values[:end]
