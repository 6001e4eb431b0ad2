"""Methods that need a whole training set, and the wrapper that runs them on a stream."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from isoup.learners.arrays import nest, part
from isoup.learners.contract import COLUMN_SHARE, SCORE, State
from isoup.learners.dense import DenseBatch, DenseLearner, DenseOutcome
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.storage.checks import stored_count
from isoup.learners.window import Window, sliced, teaching_rows


@runtime_checkable
class Fits(Protocol):
    """An optional part of the learner contract, which `isoup crossval` prefers to one pass in order."""

    def fit(self, batch: DenseBatch) -> float | None:
        """Forget everything and learn a training set, whatever `max_mb` is.

        Returns the reduction rate, the percentage of rows discarded, if the method selects rows.
        """


class BatchLearner(DenseLearner, Fits, Protocol):
    """What `Refit` wraps."""

    @property
    def extent(self) -> tuple[int, int]: ...


@dataclass(frozen=True)
class RefitParameters:
    window: Annotated[int, Ge(1)] = 1000
    period: Annotated[int, Ge(1)] = 1000


class Refit:
    """Fits a method afresh on the last `window` labelled rows, each time `period` more have come.

    So that a young stream has a model, it also fits after 2, 8, 32, ... rows within the first period.
    The window and the fitted method get half of the memory each.
    """

    Parameters: ClassVar[type]
    method: ClassVar[type[BatchLearner]]
    tasks: ClassVar[tuple[Task, ...]] = (Task.CLASSIFICATION,)
    version: ClassVar[int] = 1

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        half = replace(settings, max_mb=settings.max_mb / 2)
        self.fitted = self.method(parameters, half)
        self.window = Window(parameters.window, int(half.max_bytes * (1 - COLUMN_SHARE)))
        self.period = parameters.period
        self.learnt = 0

    def process(self, batch: DenseBatch) -> DenseOutcome:
        scores = np.zeros(batch.targets.shape, np.float32)
        to_score = batch._replace(modes=batch.modes & np.uint8(SCORE))
        to_learn = np.flatnonzero(teaching_rows(batch))
        start = 0
        while True:
            due = self.next_fit() - self.learnt
            taken, to_learn = to_learn[:due], to_learn[due:]
            stop = taken[-1] + 1 if len(taken) == due else len(scores)
            scores[start:stop] = self.fitted.process(sliced(to_score, start, stop)).scores
            self.window.extend(batch, taken)
            self.learnt += len(taken)
            if len(taken) < due:
                return DenseOutcome(scores, np.zeros(len(scores), np.bool_))
            self.refit(self.window.batch(batch.columns))
            start = stop

    def refit(self, window: DenseBatch) -> None:
        self.fitted.fit(window)

    def next_fit(self) -> int:
        early = 2
        while early <= self.learnt:
            early *= 4
        return early if early < self.period else (self.learnt // self.period + 1) * self.period

    def fit(self, batch: DenseBatch) -> float | None:
        return self.fitted.fit(batch)

    def column_bytes(self, labels: int) -> int:
        return self.fitted.column_bytes(labels)

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        self.fitted.keep_columns(kept)
        self.window.keep_columns(kept)

    @property
    def nbytes(self) -> int:
        return self.fitted.nbytes + self.window.nbytes

    @property
    def extent(self) -> tuple[int, int]:
        columns, labels = map(max, self.fitted.extent, self.window.extent)
        return columns, labels

    def state(self) -> State:
        parts = nest("fitted", self.fitted.state()) | nest("window", self.window.state())
        return parts | {"learnt": np.array([self.learnt])}

    def load(self, state: State) -> None:
        self.fitted.load(part("fitted", state))
        self.window.load(part("window", state))
        self.learnt = stored_count(state, "learnt")
