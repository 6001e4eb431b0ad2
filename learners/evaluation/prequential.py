"""Predict, threshold, and only then learn; also when the labels come later, twice or first."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import LEARN, SCORE, State
from isoup.learners.evaluation.held import (
    Entry,
    Held,
    Shelf,
    pack_prediction,
    prediction_size,
    unpack_prediction,
)
from isoup.learners.evaluation.scored import (
    CORRECTED,
    DRIFT,
    EARLY,
    FLUSH,
    LABELLED,
    LATE,
    PREDICTED,
    REJECTED,
    REPEATED,
    Scored,
)
from isoup.learners.model import Model, Result, TooManyLabelsError
from isoup.learners.records import Record, Truth, has_content, merged, same_truth, truth_of, without_truth
from isoup.learners.rows import Row
from isoup.learners.settings import HoldSettings, ModelSettings
from isoup.learners.vocabulary import numeric_features

# A record's offset, its time in seconds, and the checked record with an id, or None if it was rejected.
Event = tuple[int, float, Record | None]

WEIGH_EVERY = 512  # records between measurements of the model's size; fixed, so that replays agree
PLANNED_FEATURES = 500_000  # past which the plan is run, so that long rows take little memory
SETTLE_AFTER = 50  # predictions in a row with no label, after which the last labels say nothing of the next


class Prequential:
    """Plans records one by one, and runs the plan through the model whenever a record needs its results."""

    def __init__(self, model: Model, hold: HoldSettings = HoldSettings()) -> None:  # noqa: B008
        self.model = model
        self.hold = hold
        self.held = Held(hold)
        self.records = 0
        self.unlabelled = 0  # predictions since the last learnt row
        self.model_bytes = model.nbytes
        self._finished: list[Scored] = []
        self._begin()

    def process(self, events: Iterable[Event]) -> Iterator[Scored]:
        for self._offset, self._time, record in events:
            try:
                self._plan(record)
            except TooManyLabelsError as error:
                self._refusals[self._offset] = str(error)
                self._note("", REJECTED)
            if self.unlabelled == SETTLE_AFTER:
                self._run()
                self.model.settle()
            self.records += 1
            if self.records % WEIGH_EVERY == 0 or self.records.bit_count() == 1:
                self._weigh()
            elif self._features > PLANNED_FEATURES:
                self._run()
            while self._finished:
                yield self._finished.pop(0)
        self._run()
        while self._finished:
            yield self._finished.pop(0)

    def _plan(self, record: Record | None) -> None:
        if record is None:
            self._note("", REJECTED)
        elif "schema" in record:
            self._run()
            self.model.add_labels(record["schema"].get("labels", ()))
            self.model.add_features(record["schema"].get("features", ()))
            self._note("", 0)
        elif "flush" in record:
            self._weigh()
            self._note("", FLUSH)
        else:
            truth = truth_of(record)
            known = truth is None or all(map(self.model.labels.__contains__, truth))
            new_labels = [] if known else self.model.new_labels(truth or ())
            entry = None
            if self.held.nbytes:
                if has_content(record):  # labels may run far ahead in time, from a topic of their own
                    self.held.expire(self._time)
                entry = self.held.find(record["id"], self._time)
            if truth is not None and entry and entry.shelf is not Shelf.EARLY:
                self._label(record, entry, new_labels)
            elif truth is not None and not has_content(record):
                self._keep(Shelf.EARLY, record)
                self._note(record["id"], EARLY)
            elif entry:
                self._expected_example(record, entry, new_labels)
            else:
                self._example(record, truth, new_labels)

    def _example(self, record: Record, truth: Truth | None, new_labels: list[str]) -> None:
        key, features, weight = record["id"], numeric_features(record), record.get("weight", 1.0)
        if truth is None:
            room = bytes(prediction_size(len(self.model.labels), self.model.learner.note_depth))
            self._unanswered[key] = (self._keep(Shelf.WAITING, record, room), len(self._rows))
            self._note(key, PREDICTED, Row(features, mode=SCORE))
            return
        if record.get("hold"):
            self._keep(Shelf.SETTLED, record)
        if new_labels:  # they must not show in the row's own prediction
            self._note(key, PREDICTED, Row(features, mode=SCORE))
            earlier = self._run_rows().prediction(-1)
            self._add_labels(new_labels)
            self._note(key, LABELLED, Row(features, truth, weight, LEARN, earlier))
        else:
            self._note(key, PREDICTED | LABELLED, Row(features, truth, weight))

    def _expected_example(self, record: Record, entry: Entry, new_labels: list[str]) -> None:
        """An example whose labels came first, or a newer version of one that is held."""
        if entry.shelf is Shelf.SETTLED:
            self._keep(Shelf.SETTLED, merged(entry.record, record))
            self._note(record["id"], PREDICTED, Row(numeric_features(record), mode=SCORE))
            return
        if entry.shelf is Shelf.EARLY:
            record = merged(entry.record, record) | {"hold": True}
            try:
                new_labels = self.model.new_labels(truth_of(record) or ())
            except TooManyLabelsError:  # the room went while they waited, which is no fault of the example
                record, new_labels = without_truth(record), []
                self.held.expired += 1
        self._example(record, truth_of(record), new_labels)

    def _label(self, record: Record, entry: Entry, new_labels: list[str]) -> None:
        """Labels for a held example: its first, a correction or a repeat."""
        key, example = record["id"], entry.record
        if entry.shelf is Shelf.SETTLED and same_truth(truth_of(example), truth_of(record)):
            self._note(key, REPEATED)
            return
        if key in self._unanswered:
            self._run()
        self._add_labels(new_labels)
        example = merged(example, record)
        self._keep(Shelf.SETTLED, example)
        row = Row(numeric_features(example), truth_of(example), example.get("weight", 1.0), LEARN)
        if entry.shelf is Shelf.SETTLED:
            self._note(key, CORRECTED, row)
        else:
            earlier = unpack_prediction(entry.prediction, self.model.learner.note_depth)
            self._note(key, LABELLED | LATE, row._replace(earlier=earlier), max(self._time - entry.time, 0))

    def _keep(self, shelf: Shelf, record: Record, prediction: bytes = b"") -> Entry:
        # orjson's result sits in a larger buffer, which a copy sheds.
        entry = Entry(shelf, self._time, bytes(memoryview(orjson.dumps(record))), prediction)
        self.held.put(record["id"], entry)
        return entry

    def _add_labels(self, new_labels: list[str]) -> None:
        if new_labels:
            self._run()
            self.model.add_labels(new_labels)

    def _note(self, key: str, flags: int, row: Row | None = None, delay: float = 0.0) -> None:
        held = self.held
        self._notes.append((key, self._offset, self._time, flags, len(held.waiting), held.expired, delay))
        held.expired = 0
        if row:
            self._rows.append(row)
            self._features += len(row.features)
            self.unlabelled = 0 if row.mode & LEARN else self.unlabelled + 1

    def _weigh(self) -> None:
        self._run()
        self.model_bytes = self.model.nbytes

    def _begin(self) -> None:
        self._notes: list[tuple[str, int, float, int, int, int, float]] = []
        self._rows: list[Row] = []
        self._features = 0
        self._unanswered: dict[str, tuple[Entry, int]] = {}
        self._refusals: dict[int, str] = {}

    def _run(self) -> None:
        if self._notes:
            self._run_rows()

    def _run_rows(self) -> Result:
        model, started = self.model, self.model.seconds
        result = model.process(self._rows)
        for entry, row in self._unanswered.values():
            entry.prediction = pack_prediction(result.prediction(row))

        ids, offsets, times, flag_list, held, expired, delays = zip(*self._notes, strict=True)
        flags = np.array(flag_list, np.uint16)
        reached = flags & (PREDICTED | LABELLED | CORRECTED) > 0
        flags[spread(result.drift, reached, False)] |= DRIFT
        self._finished.append(
            Scored(
                learner=model.settings.learner,
                task=model.settings.task,
                labels=list(model.labels),
                model_bytes=self.model_bytes,
                seconds=model.seconds - started,
                ids=list(ids),
                offsets=np.array(offsets, np.int64),
                times=np.array(times, np.float64),
                flags=flags,
                held=np.array(held, np.int32),
                expired=np.array(expired, np.int32),
                delays=np.array(delays, np.float32),
                thresholds=spread(result.thresholds, reached, np.nan),
                scores=spread(result.scores, reached, np.nan),
                decisions=spread(result.decisions, reached, False),
                truth=spread(result.truth, reached, np.nan),
                refusals=self._refusals,
            )
        )
        self._begin()
        return result

    def state(self) -> State:
        about = {name: getattr(self, name) for name in ("records", "unlabelled", "model_bytes", "hold")}
        return (
            {"about": to_array(about)} | nest("model", self.model.state()) | nest("held", self.held.state())
        )

    @classmethod
    def restore(
        cls, state: State, settings: ModelSettings | None = None, hold: HoldSettings | None = None
    ) -> Self:
        """Continue from `state`, under its own settings where none are given."""
        about = from_array(state["about"])
        self = cls(Model.restore(part("model", state), settings), hold or HoldSettings(**about["hold"]))
        self.records, self.unlabelled = about["records"], about["unlabelled"]
        self.model_bytes = about["model_bytes"]
        self.held.load(part("held", state))
        return self


def spread(values: NDArray[Any], reached: NDArray[np.bool_], blank: float) -> NDArray[Any]:
    """`values` in the rows that reached the model, and `blank` in the others."""
    if len(values) == len(reached):
        return values
    rows = np.full((len(reached), *values.shape[1:]), blank, values.dtype)
    rows[reached] = values
    return rows
