"""Learners that have a cell for every label of every row, as the papers' do."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import FOLLOWS, LEARN, SCORE, Batch, Outcome, Sparse, State
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.sparse import to_matrix

ALWAYS_TAKEN, TIMES_THE_USUAL = 50, 10  # labels of one record
REMEMBERED_LESSONS = 100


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


class Strays:
    """Keeps a record with absurdly many labels from the learners, which would vote and split by them.

    Such records still count towards what is usual, so if they keep coming they are learnt.
    """

    def __init__(self, usual: Sequence[float] = (0, 0)) -> None:
        self.usual = np.array(usual, np.float64).reshape(
            2
        )  # the lessons, and the mean number of their labels

    def skip(self, batch: Batch) -> None:
        """Take LEARN from the modes of such rows."""
        _skip_strays(self.usual, batch.truth.indptr, batch.truth.values, batch.modes)


@compiled
def _skip_strays(
    usual: NDArray[np.float64],
    indptr: NDArray[np.int64],
    truth: NDArray[np.float32],
    modes: NDArray[np.uint8],
) -> None:
    for row, mode in enumerate(modes):
        if mode & LEARN:
            labels = (truth[indptr[row] : indptr[row + 1]] > 0).sum()
            if usual[0] and labels > ALWAYS_TAKEN + TIMES_THE_USUAL * usual[1]:
                modes[row] = mode & (SCORE | FOLLOWS)
            usual[0] = min(usual[0] + 1, REMEMBERED_LESSONS)
            usual[1] += (labels - usual[1]) / usual[0]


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
