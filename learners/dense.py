"""Learners that have a cell for every label of every row, as the papers' do."""

from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from isoup.learners.contract import State
from isoup.learners.settings import ModelSettings, Task


class DenseBatch(NamedTuple):
    """A `Batch` whose truth is a matrix."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    targets: NDArray[np.float32]  # [row, label]: 0, 1 or a real target; NaN is unknown
    weights: NDArray[np.float64]
    modes: NDArray[np.uint8]
    notes: NDArray[np.float32]
    columns: int


class DenseOutcome(NamedTuple):
    scores: NDArray[np.float32]  # [row, label]; unspecified in rows that are not scored
    drift: NDArray[np.bool_]


class DenseLearner(Protocol):
    """A `Learner` but for `process`."""

    Parameters: ClassVar[type]
    tasks: ClassVar[tuple[Task, ...]]
    note_depth: int

    def __init__(self, parameters: Any, settings: ModelSettings) -> None: ...

    def process(self, batch: DenseBatch) -> DenseOutcome: ...

    def column_bytes(self, labels: int) -> int: ...

    def keep_columns(self, kept: NDArray[np.int32]) -> None: ...

    @property
    def nbytes(self) -> int: ...

    def state(self) -> State: ...

    def load(self, state: State) -> None: ...
