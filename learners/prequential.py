"""Predict, decide, and only then learn: records through the join and the model, to scored rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Self

import numpy as np

from isoup.learners.amending import amend
from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.decision import PRECISION, no_traffic
from isoup.learners.evaluation.scored import Scored, about_model, scored_steps
from isoup.learners.join.join import Join
from isoup.learners.join.steps import AMENDED, FLUSH, PREDICTED, REJECTED, Event, Step
from isoup.learners.label_table import TooManyLabelsError
from isoup.learners.migration.stream import stream_from_v2
from isoup.learners.model import Model
from isoup.learners.predicting import remark
from isoup.learners.records import CONTROL_FIELDS, Amendment, Record
from isoup.learners.rows import Answers, Row
from isoup.learners.settings import HoldSettings, ModelSettings
from isoup.learners.sharing import Taught, shared_rows

WEIGH_EVERY = 512  # records between measurements of the model's size; fixed, so that replays agree
FIRST_WEIGHINGS = (1, 8, 64)  # so that a young model has a size
KEPT_AMENDMENTS = 20
COUNTS = ("records", "shared", "amended", "model_bytes")
MAX_QUEUED = 500_000  # features and characters, so that long rows take little memory


class Prequential:
    """Queues the join's rows, so that the model takes many in one compiled loop."""

    def __init__(self, model: Model, hold: HoldSettings = HoldSettings()) -> None:  # noqa: B008
        self.model, self.hold = model, hold
        self.join = Join(hold, model.labels, model.add_labels, model.regression)
        self.traffic = no_traffic()
        self._suggests = model.rule.rule == PRECISION
        self.explains = False  # whether labelsets say why
        self.taught: list[Taught] | None = None  # for a stream that shares its lessons to take away
        self.amendments: list[Amendment] = []  # the latest, as a filter on shared lessons
        self.records = self.shared = self.amended = 0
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
                    if not CONTROL_FIELDS.isdisjoint(record):
                        yield from self._control(offset, time, record)
                    else:
                        self._queue(self.join.take(offset, time, record))
                except TooManyLabelsError as error:
                    self._note(offset, time, REJECTED, str(error))
            self.records += len(some)
            yield from self._scored()
            if self.records % WEIGH_EVERY == 0 or self.records in FIRST_WEIGHINGS:
                self.model_bytes = self.model.nbytes

    def _until_weighing(self) -> int:
        early = (count - self.records for count in FIRST_WEIGHINGS if count > self.records)
        return next(early, WEIGH_EVERY - self.records % WEIGH_EVERY)

    def _control(self, offset: int, time: float, record: Record) -> Iterator[Scored]:
        if "schema" in record:
            self._answer()
            self.model.declare(record["schema"])
            self._note(offset, time, 0)
            return
        yield from self._scored()
        if "amend" in record:
            self._amend(record["amend"], time)
        self.model_bytes = self.model.nbytes
        self._note(offset, time, AMENDED if "amend" in record else FLUSH)

    def _amend(self, amendment: Amendment, time: float) -> None:
        if self.taught is not None:  # another partition may already have shared lessons that came after it
            amendment = {"undo_to": time} | amendment
        amend(self.model, amendment)
        self.join.amend(amendment)
        self.amended += 1
        self.amendments = [*self.amendments, amendment][-KEPT_AMENDMENTS:] * (self.taught is not None)

    def learn_shared(self, lessons: Iterable[bytes]) -> None:
        """Those of other partitions. They give no output, and count in no metrics."""
        model, rows = self.model, list[Row]()
        for row in shared_rows(lessons, self.amendments, self.amended - len(self.amendments)):
            if not model.labels.numbers.keys() >= {*(row.truth or ())}:
                model.process(rows, self.traffic)
                rows = []
                try:
                    model.add_labels(row.truth or ())
                except TooManyLabelsError:
                    continue
            rows.append(row)
            self.shared += 1
            self.join.interrupt()
        model.process(rows, self.traffic)

    def _note(self, offset: int, time: float, flags: int, reason: str = "") -> None:
        held, said = len(self.join.held.waiting), {"reason": reason} if reason else None
        self._steps.append(Step("", offset, time, flags, held, 0, 0.0, None, said))

    def _queue(self, steps: Iterable[Step | None]) -> None:
        for step in steps:
            if step is None:
                self._answer()
                continue
            self._steps.append(self._remarked(step) if self._suggests or self.explains else step)
            if row := step.row:
                self._rows.append(row)
                self._queued += len(row.features) + len(row.text)
            if self.explains or self._queued > MAX_QUEUED:  # an explanation needs the model of its moment
                self._answer()

    def _remarked(self, step: Step) -> Step:
        if not (step.flags & PREDICTED and step.row):
            return step
        fields = step.remark and step.remark["fields"]
        return step._replace(remark=remark(self.model, step.row, fields, self.explains))

    def _answer(self) -> None:
        if rows := self._rows:
            self._answers.append(self.model.process(rows, self.traffic))
            self.join.answered(rows, self._answers[-1])
            if self.taught is not None:
                self.taught.append(Taught(rows, self._answers[-1], self.amended))
            self._rows, self._queued = [], 0

    def _scored(self) -> Iterator[Scored]:
        self._answer()
        steps, answers, model, before = self._steps, self._answers, self.model, self._seconds
        self._steps, self._answers, self._seconds = [], [], model.seconds
        if steps:
            yield scored_steps(about_model(model, self.model_bytes, model.seconds - before), steps, answers)

    def state(self) -> State:
        about = {name: getattr(self, name) for name in (*COUNTS, "amendments", "hold")}
        about["shares"] = self.taught is not None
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
        for name in COUNTS:
            setattr(self, name, about.get(name, 0))
        self.amendments, self.taught = about.get("amendments", []), [] if about.get("shares") else None
        np.copyto(self.traffic, state["traffic"])
        self.join.load(part("join", state))
        return self
