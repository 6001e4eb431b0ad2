"""A learner with the names of its features and labels, and its threshold."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import COLUMN_SHARE, LEARN, State
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.errors import UserError
from isoup.learners.evaluation.thresholds import Threshold
from isoup.learners.registry import create, is_foreign
from isoup.learners.rows import Prediction, Row, to_batch
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.vocabulary import Vocabulary, VocabularyFullError

FORMAT = 2
# With these two limits, a record that names every label still fits in a Kafka message.
MAX_LABELS = 5000
MAX_LABEL_NAME_BYTES = 200_000
LABEL_BYTES = 1500  # set aside for a label's name and histograms


class TooManyLabelsError(UserError):
    """The model has no room for a record's new labels."""


class Result(NamedTuple):
    """By row. A LEARN row has the scores and decisions of its earlier prediction, or NaN and False."""

    scores: NDArray[np.float32]
    decisions: NDArray[np.bool_]
    truth: NDArray[np.float32]
    notes: NDArray[np.float32]
    drift: NDArray[np.bool_]
    thresholds: NDArray[np.float32]

    def prediction(self, row: int) -> Prediction:
        return Prediction(self.scores[row], self.decisions[row], self.notes[row])


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.regression = settings.task is Task.REGRESSION
        self.learner = create(settings)
        self.threshold = Threshold(settings.threshold)
        self.vocabulary = Vocabulary()
        self.labels: dict[str, int] = {}
        self.clock: Callable[[], float] = time.thread_time
        self.seconds = 0.0  # CPU time spent predicting and learning, since it was made or restored
        if bind := getattr(self.learner, "bind", None):  # a user's own learner sees names, not columns
            bind(self)
        self._share_budget()

    def new_labels(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that the model lacks. Refuses more than it has room for."""
        new = [name for name in dict.fromkeys(names) if name not in self.labels]
        if new:
            count = len(self.labels) + len(new)
            if count > MAX_LABELS:
                raise TooManyLabelsError(f"a model takes at most {MAX_LABELS} labels")
            if len(orjson.dumps([*self.labels, *new])) > MAX_LABEL_NAME_BYTES:
                raise TooManyLabelsError(f"a model's label names take at most {MAX_LABEL_NAME_BYTES} bytes")
            if not self._affords(count):
                raise TooManyLabelsError(f"{count} labels do not fit the memory budget; raise --set max_mb=")
        return new

    def add_labels(self, names: Iterable[str]) -> None:
        if new := self.new_labels(names):
            self.labels.update({name: len(self.labels) + index for index, name in enumerate(new)})
            self._share_budget()

    def add_features(self, names: Iterable[str]) -> None:
        """Give these names the next columns, as far as there is room."""
        with suppress(VocabularyFullError):
            for name in names:
                self.vocabulary[name]

    def process(self, rows: Sequence[Row]) -> Result:
        """Score and learn rows in order. `add_labels` must have been given their labels."""
        batch, rest = self.next_batch(rows)
        if not rest:
            return self._run(batch, rows)
        results = [self._run(batch, rows)]
        while rows := rest:
            batch, rest = self.next_batch(rows)
            results.append(self._run(batch, rows))
        return Result(*map(np.concatenate, zip(*results, strict=True)))

    def settle(self) -> None:
        """The rows to come do not follow on from those learnt, so the last of these must not sway them."""
        if settle := getattr(self.learner, "settle", None):
            settle()

    def next_batch(self, rows: Sequence[Row]) -> tuple[DenseBatch, Sequence[Row]]:
        """A batch, and the rows that must wait for names to be evicted. An eviction voids earlier batches."""
        indices: list[int] = []
        vocabulary, taken = self.vocabulary, 0
        column_of = vocabulary.__getitem__
        try:
            for row in rows:
                indices += map(column_of, row.features)
                taken += 1
        except VocabularyFullError:
            if not taken:
                self.learner.keep_columns(vocabulary.evict())
                return self.next_batch([row._replace(features=vocabulary.fitting(row.features)), *rows[1:]])
            del indices[sum(len(row.features) for row in rows[:taken]) :]
        return to_batch(rows[:taken], indices, self.labels, vocabulary, self.learner.note_depth), rows[taken:]

    def _run(self, batch: DenseBatch, rows: Sequence[Row]) -> Result:
        """The batch holds the first of `rows`."""
        targets, notes = batch.targets, batch.notes
        started = self.clock()
        if targets.size:
            scores, drift = self.learner.process(batch)
        else:
            scores, drift = DenseOutcome(targets, np.zeros(len(targets), bool))
        self.seconds += self.clock() - started

        decisions = np.zeros(scores.shape, bool)
        if LEARN in batch.modes.tobytes():  # labels that came late
            for index, row in enumerate(rows[: len(notes)]):
                if row.mode == LEARN:
                    scores[index] = np.nan
                    if row.earlier:
                        known = len(row.earlier.scores)
                        scores[index, :known], decisions[index, :known] = row.earlier[:2]
        elif not len(notes):
            notes = np.empty((len(targets), *notes.shape[1:]), np.float32)
        if self.regression:
            thresholds = np.full(len(targets), np.nan, np.float32)
        else:
            thresholds = self.threshold.apply(scores, targets, batch.modes, decisions)
        return Result(scores, decisions, targets, notes, drift, thresholds)

    def _affords(self, labels: int) -> bool:
        """Whether half of the columns' share is left after so many labels."""
        return labels * LABEL_BYTES <= COLUMN_SHARE * self.settings.max_bytes / 2

    def _share_budget(self) -> None:
        self.vocabulary.room = int(COLUMN_SHARE * self.settings.max_bytes) - len(self.labels) * LABEL_BYTES
        self.vocabulary.column_bytes = self.learner.column_bytes(max(len(self.labels), 1))
        if self.vocabulary.overfull:
            self.learner.keep_columns(self.vocabulary.evict())

    @property
    def nbytes(self) -> int:
        return self.learner.nbytes + self.vocabulary.nbytes + self.threshold.nbytes

    def state(self) -> State:
        return {
            "about": to_array({"format": FORMAT, "settings": self.settings, "labels": list(self.labels)}),
            **nest("learner", self.learner.state()),
            **nest("vocabulary", self.vocabulary.state()),
            **nest("threshold", self.threshold.state()),
        }

    @classmethod
    def restore(cls, state: State, settings: ModelSettings | None = None) -> Self:
        """The saved model; with `settings`, under their threshold and budget. They must name its learner."""
        saved = saved_settings(state)
        if settings is None and is_foreign(saved.learner):
            raise UserError(f"the model needs a class to be imported; if you trust it, pass {saved.options}")
        if settings is not None and settings.options != saved.options:
            raise UserError(f"the saved model was made with {saved.options}, not {settings.options}")
        model = cls(replace(settings or saved, seed=saved.seed))
        model.labels = {name: index for index, name in enumerate(from_array(state["about"])["labels"])}
        if not model._affords(len(model.labels)):
            raise UserError(f"the model's {len(model.labels)} labels need a larger --set max_mb=")
        model.learner.load(part("learner", state))
        model.vocabulary.load(part("vocabulary", state))
        model.threshold.load(part("threshold", state))
        model._share_budget()
        return model


def saved_settings(state: State) -> ModelSettings:
    """The settings under which a model's state was saved."""
    about = from_array(state["about"])
    if (version := about["format"]) != FORMAT:
        raise UserError(
            f"the model has format {version!r:.20}, and this isoup reads {FORMAT}; "
            "use the isoup that wrote it, or learn the model again"
        )
    return ModelSettings(**about["settings"] | {"task": Task(about["settings"]["task"])})
