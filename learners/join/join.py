"""Pairs examples with their labels, edits and corrections. Gives questions to score and lessons to learn."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import orjson

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import FOLLOWS, LEARN, ONE_SIDED, REPLACES, SCORE, State
from isoup.learners.decision import SUGGESTED, TAGGED
from isoup.learners.join import feedback, held
from isoup.learners.join.examples import Examples, digest_of
from isoup.learners.join.feedback import History, Labelset
from isoup.learners.join.held import SETTLED, STAMP, WAITING, Entry, Held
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
    Amendment,
    Record,
    Truth,
    has_content,
    is_edit,
    says_something,
    truth_of,
)
from isoup.learners.rows import KEPT_SCORES, SHOWN_STRUCT, Answers, Row, row_of
from isoup.learners.settings import HoldSettings

# None asks for the rows so far to be `answered` before the join goes on.
Steps = Iterable[Step | None]
NOTHING, NO_HISTORY = Labelset(), History({}, {}, {})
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
        self._asked = self._asked_follows = 0  # the key of the last row and its FOLLOWS, if it was a question
        self._unanswered: set[int] = set()

    def prepare(self, events: Sequence[Event]) -> None:
        """Fetch at once the examples that these records' labels will need."""
        late = (record for _, _, record in events if isinstance(record, dict) and not has_content(record))
        if self.held.nbytes and self.examples.fetch:
            self.examples.prefetch(self.held.find(key_of(record["id"])) for record in late if "id" in record)

    def take(self, offset: int, time: float, record: Record) -> Steps:
        """Raises TooManyLabelsError, with nothing changed, if there is no room for the record's labels."""
        self._offset, self._time, self._flags = offset, time, 0
        key, content, truth = key_of(record["id"]), has_content(record), record.get("labels")
        plain = type(truth) is list and self._knows(truth)
        says = plain or says_something(record)
        if says and not plain:
            record = self._admitted(record)
        entry = None
        if self.held.nbytes:
            if content:
                self.held.tick(time)
            entry = self.held.find(key)
        if entry and entry.shelf != held.EARLY:
            return self._again(key, record, entry)
        if not content:
            return [self._early(key, record, entry)]
        if plain and not entry:
            return [self._at_once(key, record, record["labels"], record if record.get("hold") else None)]
        if not (says or entry):
            return [self._question(key, record, Entry(WAITING, time))]
        said = (orjson.loads(entry.feedback) if entry else []) + [record] * says_something(record)
        return self._labelled(key, record, said, entry.time if entry and not says else time)

    def _current(self, record: Record) -> Record:
        return feedback.renamed(record, self.labels.current) if self.labels.amended else record

    def _knows(self, names: Iterable[str]) -> bool:
        return all(map(self.labels.numbers.__contains__, names))

    def _admitted(self, record: Record) -> Record:
        """Without labels that a closed table lacks; one-sided objects become edits."""
        changed: Any = dict(record)
        for field in ("labels", "targets", "add", "remove"):
            said = changed.get(field) or ()
            if self.labels.closed and not self._knows(said):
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
        if entry and record.get("cleared"):
            record = record | {"labels": []}
        if not says_something(record):
            return self._step(record["id"], 0)
        earlier = orjson.loads(entry.feedback)[1 - MAX_EARLY :] if entry and is_edit(record) else []
        self.held.put(key, Entry(held.EARLY, self._time, feedback=orjson.dumps([*earlier, record])))
        return self._step(record["id"], EARLY)

    def _labelled(
        self, key: int, record: Record, said: list[Record], said_at: float
    ) -> Iterator[Step | None]:
        """A new example, and what has been said of its labels: before it, or in the record itself."""
        last, truth = said[-1], truth_of(said[-1])
        hold = said[0] is not record or record.get("hold") or is_edit(record)
        if truth is not None and self._knows(truth):
            step = self._at_once(key, last | record, truth, last if hold else None)
            yield step._replace(row=step.row and step.row._replace(time=said_at))
            return
        yield self._question(key, record, None)  # new labels must not show in its answer
        yield None
        (shown,) = self._answers.shown([len(self._answers.drift) - 1], EVERY_SCORE)
        given: Record = {}
        for each in said:
            given = feedback.revised(given, self._current(each), self._labelset(shown))
        entry = Entry(
            SETTLED, self._time, with_content=last is record, feedback=orjson.dumps(given), shown=shown
        )
        try:
            row = self._lesson(key, last | record, given, shown)._replace(time=said_at)
        except TooManyLabelsError:  # the room went while they waited, which is no fault of the example
            entry, row = Entry(WAITING, self._time, shown=shown), None
            self.held.lost += 1
        if hold:
            self._hold(key, entry, record)
        yield self._step(record["id"], LABELLED if row else 0, row)

    def _at_once(self, key: int, record: Record, truth: Truth, source: Record | None) -> Step:
        """A question and its lesson in one row. It is held if the `source` of its labels is given."""
        if source:
            given = orjson.dumps(feedback.revised({}, source, NOTHING))
            self._hold(
                key, Entry(SETTLED, self._time, with_content=has_content(source), feedback=given), record
            )
        row = row_of(record, truth, SCORE | LEARN | self._follows, key, self._time)
        self._follows, self._asked = FOLLOWS, 0
        return self._step(record["id"], PREDICTED | LABELLED, row, 0.0, record.get("fields"))

    def _question(self, key: int, record: Record, entry: Entry | None) -> Step:
        """The `entry` is held with the example, and later with its answer."""
        if entry:
            self._hold(key, entry, record, len(self.labels) if self.regression else KEPT_SCORES)
            self._unanswered.add(key)
        row = row_of(record, None, SCORE | self._follows, key, self._time)
        self._follows, self._asked, self._asked_follows = 0, key, self._follows
        return self._step(record["id"], PREDICTED, row, 0.0, record.get("fields"))

    def _hold(self, key: int, entry: Entry, example: Record, scores_to_come: int = 0) -> None:
        self.examples.locate(entry, example, self._offset)
        self.held.put(key, entry, scores_to_come * SHOWN_STRUCT.size)

    def _again(self, key: int, record: Record, entry: Entry) -> Iterator[Step | None]:
        """More about a held example: a newer version, its labels, a correction or a repeat."""
        past = History.of(entry.feedback) if entry.feedback else NO_HISTORY
        earlier = self._current(past.learnt)
        content, says = has_content(record), says_something(record)
        # An empty list in a ticket whose labels come by another way says nothing of them.
        if (
            not says
            and record.get("cleared")
            and earlier.get("labels")
            and (entry.with_content or not content)
        ):
            record, says = record | {"labels": []}, True
        if says and key in self._unanswered:
            yield None
            entry = self.held.find(key) or entry
        newest = entry
        if content and not (says and digest_of(record) == entry.digest):
            yield self._question(key, record, replace(entry, time=self._time, shown=b""))
            if says:
                yield None
                newest = self.held.find(key) or entry
        if says:
            given = feedback.revised(
                earlier, self._current(record), self._labelset(entry.shown) if is_edit(record) else NOTHING
            )
            known = [earlier] if record.get("reviewed") else [earlier, self._current(past.ignored)]
            if entry.feedback and any(feedback.same(each, given) for each in known):
                yield self._step(record["id"], REPEATED)
                return
            if not self._knows(names_in(given)):
                yield None
            yield self._label(key, record, given, earlier, entry, newest)
        elif not content:
            yield self._step(record["id"], 0)

    def _label(
        self, key: int, record: Record, given: Record, earlier: Record, entry: Entry, newest: Entry
    ) -> Step:
        """The labels were `given` for what `entry` shows, which a new version of the example has made old."""
        id, content, delay = record["id"], has_content(record), max(self._time - entry.time, 0.0)
        corrects, history = bool(entry.feedback), History(given, earlier, {})
        if not (corrects or record.get("reviewed") or self._believes(key, given, entry)):
            row, history = Row({}, given["labels"], 0.0, 0, shown=entry.shown), History({}, {}, given)
        elif example := record if content else self.examples.of(entry, id):
            row = self._lesson(key, example | record, given, entry.shown)
        else:
            self.held.remove(key)
            self.held.lost += 1
            return self._step(id, 0)
        newest.shelf, newest.time, newest.with_content = SETTLED, self._time, content
        newest.feedback = history.stored() if history.before or history.ignored else orjson.dumps(given)
        if content:  # this version will stay longer in the input
            self.examples.locate(newest, record, self._offset)
        self.held.put(key, newest)
        if corrects:
            return self._step(id, CORRECTED, row._replace(mode=row.mode | REPLACES, shown=b""))
        return self._step(id, LABELLED | LATE, row, delay)

    def _believes(self, key: int, given: Record, entry: Entry) -> bool:
        if not isinstance(labels := given.get("labels"), list):
            return True
        believed = self.trust.believes(
            {*map(self.labels.numbers.get, labels)}, entry.shown, key / 2**KEY_BITS
        )
        self._flags |= ECHOING * self.trust.echoing
        return believed

    def _lesson(self, key: int, record: Record, given: Record, shown: bytes) -> Row:
        """Of an example that was answered before. If it brings new labels, no row may be unanswered."""
        edited, in_turn = "add" in given, self._asked == key
        truth = feedback.truth_from(given, self._labelset(shown) if edited else NOTHING)
        if not self._knows(truth):
            self.add_labels([*truth])
        mode = LEARN | self._asked_follows * in_turn | ONE_SIDED * edited
        self._follows, self._asked = FOLLOWS * in_turn, 0
        self._flags |= EDITED * edited
        row = row_of(record, truth, mode, key, self._time, shown)
        return row._replace(weight=row.weight * feedback.BARE_REMOVAL) if edited and not given["add"] else row

    def _labelset(self, shown: bytes) -> Labelset:
        answer = [(self.labels.name_of(label), bits) for label, bits, _ in SHOWN_STRUCT.iter_unpack(shown)]
        return Labelset._make(
            [name for name, bits in answer if name and bits & bit] for bit in (TAGGED, SUGGESTED)
        )

    def _step(
        self, id: str, flags: int, row: Row | None = None, delay: float = 0.0, fields: Any = None
    ) -> Step:
        kept, expired, flags, self._flags = self.held, 0, flags | self._flags, 0
        if kept.aged or kept.lost:
            expired, flags = kept.aged + kept.lost, flags | LOST * (kept.lost > 0)
            kept.aged = kept.lost = 0
        remark = {"fields": fields} if fields else None
        return tuple.__new__(
            Step, (id, self._offset, self._time, flags, len(kept.waiting), expired, delay, row, remark)
        )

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
        self._follows, self._asked = 0, 0

    def amend(self, amendment: Amendment) -> None:
        """A ticket that is sent again with the labels that were undone is a mere repeat."""
        for id in amendment.get("erase", ()):
            self.held.remove(key_of(id))
        first, last = amendment.get("undo_from", math.inf), amendment.get("undo_to", math.inf)
        for shelf in (self.held.early, self.held.settled) if "undo_from" in amendment else ():
            for key in [key for key, data in shelf.items() if first <= STAMP.unpack_from(data)[0] <= last]:
                if (entry := self.held.find(key)) and entry.shelf == SETTLED:
                    self.held.put(key, replace(entry, feedback=History.of(entry.feedback).undone().stored()))
                else:
                    self.held.remove(key)
        self.interrupt()

    def state(self) -> State:
        about = {
            "trust": asdict(self.trust),
            "follows": self._follows,
            "asked": [self._asked, self._asked_follows],
        }
        return {"about": to_array(about)} | nest("held", self.held.state())

    def load(self, state: State) -> None:
        about = from_array(state["about"])
        self.trust, self._follows = Trust(**about["trust"]), about["follows"]
        self._asked, self._asked_follows = about["asked"]
        self.held.load(part("held", state))


def names_in(record: Record) -> list[str]:
    return [*(truth_of(record) or ()), *record.get("add", ()), *record.get("remove", ())]
