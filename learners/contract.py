"""The contract that every learner keeps; `learners.conformance` checks it."""

from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from isoup.learners.settings import ModelSettings, Task

State = dict[str, NDArray[Any]]

SCORE = 1
LEARN = 2

# Feature names and `column_bytes` get this share of `max_mb`; the learner fits all else in the remainder.
COLUMN_SHARE = 0.5


class Batch(NamedTuple):
    """Sparse rows in CSR form, each to be scored, learnt, or scored and then learnt.

    A row lists a column at most once, in any order, and never with the value zero. NaN is a missing value.
    Words and nominal values have a column each, with the value 1. Between batches `columns` and the
    number of labels may grow; a column that no row has used yet must not affect any score.
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    targets: NDArray[np.float32]  # [row, label]: 0, 1 or a real target; NaN is unknown
    weights: NDArray[np.float64]
    modes: NDArray[np.uint8]  # SCORE, LEARN or SCORE | LEARN
    # [row, note_depth, label]. The learner writes a SCORE row's notes, and gets them back in the LEARN row
    # when the labels come late (NaN where there are none). It has no rows if every mode is SCORE | LEARN.
    notes: NDArray[np.float32]
    columns: int


class Outcome(NamedTuple):
    scores: NDArray[np.float32]  # [row, label]; finite, in [0, 1] for labels, unspecified if not scored
    drift: NDArray[np.bool_]  # [row]: learning this row revealed a change of concept


class Learner(Protocol):
    """Scores depend on the rows learnt so far and the seed, never on where batches were cut."""

    Parameters: ClassVar[type]  # a frozen dataclass with a default for every field
    tasks: ClassVar[tuple[Task, ...]]
    note_depth: int

    def __init__(self, parameters: Any, settings: ModelSettings) -> None: ...

    def process(self, batch: Batch) -> Outcome:
        """Take the rows in order, in one compiled loop."""

    def column_bytes(self, labels: int) -> int:
        """The memory that one more feature column costs."""

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        """Renumber column `kept[i]` as `i` and forget all others. `kept` ascends and may name unused ones."""

    @property
    def nbytes(self) -> int:
        """The memory in use, without spare capacity."""

    def state(self) -> State:
        """Plain numeric arrays, which may share memory with the learner."""

    def load(self, state: State) -> None:
        """Continue from `state`, taking over its arrays; shrink it if `max_mb` has fallen."""
