"""Pairs examples with their labels, edits and corrections. Gives questions to score and lessons to learn."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import orjson

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import FOLLOWS, LEARN, ONE_SIDED, REPLACES, SCORE, State
from isoup.learners.decision import SUGGESTED, TAGGED
from isoup.learners.join import feedback
from isoup.learners.join.examples import Examples, digest_of
from isoup.learners.join.feedback import Labelset
from isoup.learners.join.held import STAMP, Entry, Held, Shelf
from isoup.learners.join.steps import (
    CORRECTED,
    EARLY,
    ECHOING,
    EDITED,
    KEY_BITS,
    LABELLED,
    LATE,
    LOST,
    PREDICTED,
    REPEATED,
    UNDECLARED,
    Event,
    Step,
    key_of,
)
from isoup.learners.join.trust import Trust
from isoup.learners.label_table import LabelTable, TooManyLabelsError
from isoup.learners.records import (
    TRUTH_FIELDS,
    Amendment,
    Edit,
    Record,
    has_content,
    is_edit,
    truth_of,
)
from isoup.learners.rows import KEPT_SCORES, SHOWN, Answers, Row
from isoup.learners.settings import HoldSettings

# None asks for the rows so far to be `answered` before the join goes on.
Steps = Iterator[Step | None]
EVERY_SCORE = 2**16
MAX_EARLY = 100  # edits that wait for one example


class Join:
    def __init__(
        self,
        settings: HoldSettings,
        labels: LabelTable,
        add_labels: Callable[[list[str]], None],
        regression: bool,
    ) -> None:
        self.held, self.examples, self.trust = Held(settings), Examples(), Trust()
        self.labels, self.add_labels, self.regression = labels, add_labels, regression
        self._follows = 0  # FOLLOWS, if the last row was the lesson of the last example
        self._asked: list[int] = []  # the key of the last row and its FOLLOWS, if it was a question
        self._unanswered: set[int] = set()

    def prepare(self, events: Sequence[Event]) -> None:
        """Fetch at once the examples that these records' labels will need."""
        late = (record for *_, record in events if isinstance(record, dict) and not has_content(record))
        if self.held.nbytes:
            self.examples.prefetch(self.held.find(key_of(record["id"])) for record in late if "id" in record)

    def take(self, offset: int, time: float, record: Record) -> Steps:
        """Raises TooManyLabelsError, with nothing changed, if there is no room for the record's labels."""
        self._offset, self._time, self._flags = offset, time, 0
        key, content, truth = key_of(record["id"]), has_content(record), record.get("labels")
        plain = type(truth) is list and all(map(self.labels.numbers.__contains__, truth))
        if not plain and not TRUTH_FIELDS.isdisjoint(record):
            record = self._admitted(record)
        entry = None
        if self.held.nbytes:
            if content:
                self.held.tick(time)
            entry = self.held.find(key)
        if entry and entry.shelf is not Shelf.EARLY:
            yield from self._again(key, record, entry)
        elif not content:
            yield self._early(key, record, entry)
        elif plain and not entry:
            yield self._at_once(key, record, record["labels"], record.get("hold", False))
        else:
            yield from self._new(key, record, orjson.loads(entry.feedback) if entry else [])

    def _admitted(self, record: Record) -> Record:
        """Without labels that a closed table lacks; one-sided objects become edits."""
        changed: Any = dict(record)
        for field in ("labels", "targets", "add", "remove"):
            said = changed.get(field) or ()
            if self.labels.closed and not all(map(self.labels.numbers.__contains__, said)):
                known = [name for name in said if name in self.labels.numbers]
                changed[field] = known if isinstance(said, list) else {name: said[name] for name in known}
                self._flags |= UNDECLARED
        self.labels.new(names_in(changed))
        labels = changed.get("labels")
        if labels and isinstance(labels, dict) and self.trust.only_ever_true(labels):
            changed["add"] = [*changed.pop("labels")]
        return changed

    def _early(self, key: int, record: Record, entry: Entry | None) -> Step:
        """Labels before their example."""
        if not says_something(record):
            return self._step(record["id"], 0)
        earlier = orjson.loads(entry.feedback)[1 - MAX_EARLY :] if entry and is_edit(record) else []
        self.held.put(key, Entry(Shelf.EARLY, self._time, feedback=orjson.dumps([*earlier, record])))
        return self._step(record["id"], EARLY)

    def _new(self, key: int, record: Record, early: list[Record]) -> Steps:
        """An example that is not held. Its labels may have come first."""
        said = [*early, record] if says_something(record) else early
        hold = bool(early) or record.get("hold", False) or is_edit(record)
        if not said:
            yield self._question(key, record, Entry(Shelf.WAITING, self._time))
            return
        truth = truth_of(said[-1])
        if truth is not None and all(map(self.labels.numbers.__contains__, truth)):
            yield self._at_once(key, said[-1] | record if early else record, truth, hold, said[-1])
            return
        yield self._question(key, record, None)  # new labels must not show in its answer
        yield None
        (shown,) = self._answers.shown([len(self._answers.drift) - 1], EVERY_SCORE)
        given: Record = {}
        for each in said:
            given = feedback.revised(given, each, self._labelset(shown))
        entry = self._located(Entry(Shelf.SETTLED, self._time, shown=shown), record)
        try:
            row = self._lesson(key, said[-1] | record, given, shown)
        except TooManyLabelsError:  # the room went while they waited, which is no fault of the example
            self.held.put(key, entry._replace(shelf=Shelf.WAITING))
            self.held.lost += 1
            yield self._step(record["id"], 0)
            return
        if hold:
            self.held.put(key, entry._replace(with_content=said[-1] is record, feedback=orjson.dumps(given)))
        yield self._step(record["id"], LABELLED, row)

    def _at_once(
        self, key: int, record: Record, truth: Any, hold: bool, source: Record | None = None
    ) -> Step:
        """A question and its lesson in one row. The labels came in `source`, by default the record itself."""
        if hold:
            given = orjson.dumps(feedback.revised({}, source or record, Labelset()))
            entry = Entry(
                Shelf.SETTLED, self._time, with_content=has_content(source or record), feedback=given
            )
            self.held.put(key, self._located(entry, record))
        row = row_of(record, truth, SCORE | LEARN | self._follows, key, self._time)
        self._follows, self._asked = FOLLOWS, []
        return self._step(record["id"], PREDICTED | LABELLED, row, fields=record.get("fields"))

    def _question(self, key: int, record: Record, entry: Entry | None) -> Step:
        """The `entry` is held with the example, and later with its answer."""
        if entry:
            scores = len(self.labels) if self.regression else KEPT_SCORES
            self.held.put(key, self._located(entry._replace(shown=b""), record), scores * SHOWN.itemsize)
            self._unanswered.add(key)
        row = row_of(record, None, SCORE | self._follows, key, self._time)
        self._follows, self._asked = 0, [key, self._follows]
        return self._step(record["id"], PREDICTED, row, fields=record.get("fields"))

    def _again(self, key: int, record: Record, entry: Entry) -> Steps:
        """More about a held example: a newer version, its labels, a correction or a repeat."""
        earlier: Record = orjson.loads(entry.feedback) if entry.feedback else {}
        content, says = has_content(record), says_something(record)
        # An empty list in a ticket whose labels come by another way says nothing of them.
        cleared = record.get("cleared") and earlier.get("labels") and (entry.with_content or not content)
        if key in self._unanswered and (says or cleared):
            yield None
            entry = self.held.find(key) or entry
        if content and not (says and digest_of(record) == entry.digest):
            yield self._question(key, record, entry._replace(time=self._time))
            if says or cleared:
                yield None
                entry = self._located(entry, record)
        if says or cleared:
            record = record if says else record | {"labels": []}
            yield from self._label(key, record, entry, earlier)
        elif not content:
            yield self._step(record["id"], 0)

    def _label(self, key: int, record: Record, entry: Entry, earlier: Record) -> Steps:
        given = feedback.revised(earlier, record, self._labelset(entry.shown if is_edit(record) else b""))
        if earlier and feedback.same(earlier, given):
            yield self._step(record["id"], REPEATED)
            return
        labels, delay = given.get("labels"), max(self._time - entry.time, 0.0)
        if not earlier and isinstance(labels, list) and not record.get("reviewed"):
            numbers = {self.labels.numbers.get(name, -2) for name in labels}
            believed = self.trust.believes(numbers, entry.shown, key / 2**KEY_BITS)
            self._flags |= ECHOING * self.trust.echoing
        else:
            believed = True
        if not believed:
            row = Row({}, labels, 0.0, 0, shown=entry.shown)
        elif example := record if has_content(record) else self.examples.of(entry, record["id"]):
            if self.labels.new(names_in(given)):
                yield None
            row = self._lesson(key, example | record, given, entry.shown)
        else:
            self.held.remove(key)
            self.held.lost += 1
            yield self._step(record["id"], 0)
            return
        settled = {"time": self._time, "with_content": has_content(record), "feedback": orjson.dumps(given)}
        if has_content(record):  # the labels refer to this version, and it will stay longer in the input
            entry = self._located(entry, record)
        shown = (self.held.find(key) or entry).shown  # of the newest version
        self.held.put(key, entry._replace(shelf=Shelf.SETTLED, shown=shown, **settled))  # type: ignore[arg-type]
        if earlier:
            yield self._step(record["id"], CORRECTED, row._replace(mode=row.mode | REPLACES, shown=b""))
        else:
            yield self._step(record["id"], LABELLED | LATE, row, delay)

    def _lesson(self, key: int, record: Record, given: Record, shown: bytes) -> Row:
        """Of an example that was answered before. If it brings new labels, no row may be unanswered."""
        truth = feedback.truth_from(given, self._labelset(shown if "add" in given else b""))
        self.add_labels([*truth])
        in_turn = self._asked[:1] == [key]
        mode = LEARN | (self._asked[1] if in_turn else 0) | ONE_SIDED * isinstance(truth, Edit)
        self._follows, self._asked = FOLLOWS * in_turn, []
        self._flags |= EDITED * isinstance(truth, Edit)
        return row_of(record, truth, mode, key, self._time, shown)

    def _located(self, entry: Entry, record: Record) -> Entry:
        return self.examples.located(entry, record, self._offset)

    def _labelset(self, shown: bytes) -> Labelset:
        if not shown:
            return Labelset()
        answer = [
            (self.labels.name_of(label), bits) for label, bits, _ in np.frombuffer(shown, SHOWN).tolist()
        ]
        return Labelset._make(
            [name for name, bits in answer if name and bits & bit] for bit in (TAGGED, SUGGESTED)
        )

    def _step(
        self, id: str, flags: int, row: Row | None = None, delay: float = 0.0, fields: Any = None
    ) -> Step:
        held, remark = self.held, fields and {"fields": fields}
        expired, flags = held.aged + held.lost, flags | self._flags | LOST * (held.lost > 0)
        held.aged = held.lost = self._flags = 0
        return Step(id, self._offset, self._time, flags, len(held.waiting), expired, delay, row, remark)

    def answered(self, rows: Sequence[Row], answers: Answers) -> None:
        """Note what was shown of the examples that are held."""
        self._answers = answers
        if self._unanswered:
            waiting = self._unanswered
            places = {row.key: at for at, row in enumerate(rows) if row.key in waiting and row.mode & SCORE}
            kept = EVERY_SCORE if self.regression else KEPT_SCORES
            for key, shown in zip(places, answers.shown([*places.values()], kept), strict=True):
                self.held.show(key, shown)
            self._unanswered = set()

    def interrupt(self) -> None:
        """The model has learnt something else, so the next row follows on from nothing."""
        self._follows, self._asked = 0, []

    def amend(self, amendment: Amendment) -> None:
        """Settled labels stay, so that a ticket sent again with undone labels is a mere repeat."""
        for id in amendment.get("erase", ()):
            self.held.remove(key_of(id))
        first, last = amendment.get("undo_from", math.inf), amendment.get("undo_to", math.inf)
        for key in [
            key for key, data in self.held.early.items() if first <= STAMP.unpack_from(data)[0] <= last
        ]:
            self.held.remove(key)
        self.interrupt()

    def state(self) -> State:
        about = {"trust": asdict(self.trust), "follows": self._follows, "asked": self._asked}
        return {"about": to_array(about)} | nest("held", self.held.state())

    def load(self, state: State) -> None:
        about = from_array(state["about"])
        self.trust, self._follows, self._asked = Trust(**about["trust"]), about["follows"], about["asked"]
        self.held.load(part("held", state))


def names_in(record: Record) -> list[str]:
    return [*(truth_of(record) or ()), *record.get("add", ()), *record.get("remove", ())]


def says_something(record: Record) -> bool:
    return truth_of(record) is not None or is_edit(record)


def row_of(record: Record, truth: Any, mode: int, key: int, time: float, shown: bytes = b"") -> Row:
    features, text = record.get("features") or {}, record.get("text", "")
    return Row(features, truth, record.get("weight", 1.0), mode, text, key, time, shown)
