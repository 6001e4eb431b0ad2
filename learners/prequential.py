"""Predict, decide, and only then learn: records through the join and the model, to scored rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Self

import numpy as np

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.decision import PRECISION, no_traffic
from isoup.learners.evaluation.scored import Scored, scored_steps
from isoup.learners.join import Join
from isoup.learners.join.steps import FLUSH, PREDICTED, REJECTED, Event, Step
from isoup.learners.label_table import TooManyLabelsError
from isoup.learners.migration.stream import stream_from_v2
from isoup.learners.model import Model
from isoup.learners.records import Record
from isoup.learners.rows import Answers, Row
from isoup.learners.settings import HoldSettings, ModelSettings

WEIGH_EVERY = 512  # records between measurements of the model's size; fixed, so that replays agree
MAX_QUEUED = 500_000  # features and characters, so that long rows take little memory


class Prequential:
    """Queues the join's rows, so that the model takes many in one compiled loop."""

    def __init__(self, model: Model, hold: HoldSettings = HoldSettings()) -> None:  # noqa: B008
        self.model, self.hold = model, hold
        self.join = Join(hold, model.labels, model.add_labels, model.regression)
        self.traffic = no_traffic()
        self._suggests = model.rule.rule == PRECISION
        self.records = 0
        self.model_bytes = model.nbytes
        self._steps: list[Step] = []
        self._rows: list[Row] = []  # of those steps, as far as they are not yet in `_answers`
        self._answers: list[Answers] = []
        self._queued = 0
        self._seconds = model.seconds

    def process(self, events: Iterable[Event]) -> Iterator[Scored]:
        events = iter(events)
        while some := [*islice(events, self._until_weighing())]:
            self.join.prepare(some)
            for offset, time, record in some:
                if isinstance(record, str):
                    self._note(offset, time, REJECTED, record)
                    continue
                try:
                    if "schema" in record or "flush" in record:
                        yield from self._control(offset, time, record)
                    else:
                        self._queue(self.join.take(offset, time, record))
                except TooManyLabelsError as error:
                    self._note(offset, time, REJECTED, str(error))
            self.records += len(some)
            yield from self._scored()
            if self.records % WEIGH_EVERY == 0 or self.records.bit_count() == 1:
                self.model_bytes = self.model.nbytes

    def _until_weighing(self) -> int:
        """It comes at every power of two too, so that a young model has a size."""
        return min((1 << self.records.bit_length()) - self.records, WEIGH_EVERY - self.records % WEIGH_EVERY)

    def _control(self, offset: int, time: float, record: Record) -> Iterator[Scored]:
        if "schema" in record:
            self._answer()
            self.model.declare(record["schema"])
            self._note(offset, time, 0)
        else:
            yield from self._scored()
            self.model_bytes = self.model.nbytes
            self._note(offset, time, FLUSH)

    def _note(self, offset: int, time: float, flags: int, reason: str = "") -> None:
        held, remark = len(self.join.held.waiting), {"reason": reason} if reason else None
        self._steps.append(Step("", offset, time, flags, held, 0, 0.0, None, remark))

    def _queue(self, steps: Iterable[Step | None]) -> None:
        for step in steps:
            if step is None:
                self._answer()
                continue
            self._steps.append(self._remarked(step) if self._suggests and step.flags & PREDICTED else step)
            if row := step.row:
                self._rows.append(row)
                self._queued += len(row.features) + len(row.text)
        if self._queued > MAX_QUEUED:
            self._answer()

    def _remarked(self, step: Step) -> Step:
        """With the further members that its labelset is to have."""
        return step._replace(remark={"suggested": None} | (step.remark or {}))

    def _answer(self) -> None:
        if rows := self._rows:
            self._answers.append(self.model.process(rows, self.traffic))
            self.join.answered(rows, self._answers[-1])
            self._rows, self._queued = [], 0

    def _scored(self) -> Iterator[Scored]:
        self._answer()
        steps, answers, model, before = self._steps, self._answers, self.model, self._seconds
        self._steps, self._answers, self._seconds = [], [], model.seconds
        if steps:
            about = {
                "learner": model.settings.learner,
                "task": model.settings.task,
                "labels": model.labels.names.copy(),
                "model_bytes": self.model_bytes,
                "seconds": model.seconds - before,
            }
            yield scored_steps(about, steps, answers)

    def state(self) -> State:
        about = {name: getattr(self, name) for name in ("records", "model_bytes", "hold")}
        parts = nest("model", self.model.state()) | nest("join", self.join.state())
        return {"about": to_array(about), "traffic": self.traffic, **parts}

    @classmethod
    def restore(
        cls, state: State, settings: ModelSettings | None = None, hold: HoldSettings | None = None
    ) -> Self:
        """Continue from `state`, under its own settings where none are given."""
        model = Model.restore(part("model", state), settings)
        if "traffic" not in state:
            state = stream_from_v2(state)
        about = from_array(state["about"])
        self = cls(model, hold or HoldSettings(**about["hold"]))
        self.records, self.model_bytes = about["records"], about["model_bytes"]
        np.copyto(self.traffic, state["traffic"])
        self.join.load(part("join", state))
        return self
