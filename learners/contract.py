"""The contract that every learner keeps; `conformance` checks it."""

from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from isoup.learners.settings import ModelSettings, Task

State = dict[str, NDArray[Any]]

# The bits of a row's mode.
SCORE = 1  # a question: it changes nothing
LEARN = 2  # a lesson; with SCORE, it is scored first
FOLLOWS = 4  # it comes straight after the last lesson, so the order of the rows may tell something
REPLACES = 8  # a correction of the last lesson with its key
ONE_SIDED = 16  # no fair sample: its truth is partly a guess, or it was picked for being hard

# The kinds of column. Only a learner that `reads_terms` meets the last three.
FIELD, WORD, PAIR, GRAM, EMBEDDING = range(5)

# Feature names and `column_bytes` get this share of `max_mb`; the learner fits all else in the remainder.
COLUMN_SHARE = 0.5


class Sparse(NamedTuple):
    """Values by row and label, in CSR form. A row lists a label at most once, in any order."""

    indptr: NDArray[np.int64]
    labels: NDArray[np.int32]
    values: NDArray[np.float32]


class Features(NamedTuple):
    """Rows in CSR form. A row lists a column at most once, in any order, and never with the value zero.

    NaN is a missing value. A nominal value has a column of its own, with the value 1. So has a word, unless
    the learner `reads_terms`: then words, pairs of words and character 4-grams come with their counts.
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]
    kinds: NDArray[np.uint8]  # by column


class Batch(NamedTuple):
    """Rows to score, to learn, or to score and then learn. Columns and labels may grow between batches.

    A question lacks the columns that no lesson has had, so those must not affect a lesson's score either.
    """

    features: Features
    truth: Sparse  # 0, 1 or a real target; NaN is unknown
    complete: NDArray[np.bool_]  # whether the labels that `truth` leaves out are false, or else unknown
    weights: NDArray[np.float64]
    modes: NDArray[np.uint8]
    keys: NDArray[np.uint64]  # for the lesson book: a hash of the record's id, or 0
    times: NDArray[np.float64]  # for the lesson book: when the labels were given
    labels: int


class Outcome(NamedTuple):
    scores: Sparse  # of SCORE rows; finite, in [0, 1] for labels, and 0 where a label is left out
    drift: NDArray[np.bool_]  # [row]: learning this row revealed a change of concept


class Learner(Protocol):
    """Scores depend on the rows learnt so far and the seed, never on where batches were cut."""

    Parameters: ClassVar[type]  # a frozen dataclass with a default for every field
    tasks: ClassVar[tuple[Task, ...]]
    version: ClassVar[int]  # of its state's meaning
    reads_terms: ClassVar[bool]
    term_bytes: ClassVar[int]  # the memory that a column costs if it is no field or word

    def __init__(self, parameters: Any, settings: ModelSettings) -> None: ...

    def process(self, batch: Batch) -> Outcome:
        """Take the rows in order, in one compiled loop."""

    def column_bytes(self, labels: int) -> int:
        """The memory that one more field or word costs."""

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        """Renumber column `kept[i]` as `i` and forget all others. `kept` ascends and may name unused ones."""

    @property
    def nbytes(self) -> int:
        """The memory in use, without spare capacity."""

    @property
    def extent(self) -> tuple[int, int]:
        """How many columns and labels its state refers to."""

    def state(self) -> State:
        """Plain numeric arrays, which may share memory with the learner."""

    def load(self, state: State) -> None:
        """Continue from `state`, taking over its arrays, or raise ValueError. `max_mb` may have fallen."""


@runtime_checkable
class ReadsNames(Protocol):
    """A learner to which a label's name and description are evidence."""

    def name_labels(self, labels: NDArray[np.int32], names: Features, descriptions: Features) -> None:
        """A row of each for every label that is new or newly described. Their columns are never evicted."""


@runtime_checkable
class Foreign(Protocol):
    """A learner from outside. It sees names, so these stand in for `process` and `keep_columns`."""

    def process_named(self, batch: Batch, features: list[str], labels: list[str]) -> Outcome:
        """The batch has columns of its own."""

    def forget(self, features: list[str]) -> None: ...
