"""What people have said of an example's labels, and the truth that is learnt from it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import orjson

from isoup.learners.records import Edit, Record, Truth, truth_of

# The weight of an edit that only removes. Nothing balances these, so they would sink the commonest labels.
BARE_REMOVAL = 0.05


class Labelset(NamedTuple):
    """What was shown."""

    tagged: Sequence[str] = ()
    suggested: Sequence[str] = ()


def revised(earlier: Record, record: Record, shown: Labelset) -> Record:
    """All the feedback so far: `labels` or `targets`, or else the sum of the edits in `add` and `remove`."""
    if (truth := truth_of(record)) is not None:
        return {"targets" if "targets" in record else "labels": truth}  # type: ignore[misc]
    labels = earlier.get("labels", {})
    states = dict.fromkeys(labels, True) if isinstance(labels, list) else dict(labels)
    for edit in (earlier, record):
        states |= dict.fromkeys(edit.get("add", ()), True) | dict.fromkeys(edit.get("remove", ()), False)
    if not isinstance(labels, list) and record.get("reviewed"):
        states = dict.fromkeys(shown.tagged, True) | states
    if isinstance(labels, list) or record.get("reviewed"):
        return {"labels": [name for name, state in states.items() if state]}
    return {"labels": states} if labels else as_edit(states)


def renamed(record: Record, current: Callable[[str], str]) -> Record:
    """With its labels as they are called now, and without retired ones."""
    changed: Any = dict(record)
    for field in changed.keys() & {"labels", "add", "remove"}:
        if isinstance(said := changed[field], list):
            changed[field] = [*dict.fromkeys(filter(None, map(current, said)))]
        else:
            changed[field] = {current(name): state for name, state in said.items() if current(name)} or said
    return changed


class History(NamedTuple):
    """What a settled example keeps of its feedback."""

    learnt: Record
    before: Record  # what that replaced, for an undo
    ignored: Record  # an echo, or what was undone; the same again is a repeat

    @classmethod
    def of(cls, stored: bytes) -> "History":
        learnt = orjson.loads(stored or b"{}")
        return cls(learnt, learnt.pop("before", {}), learnt.pop("ignored", {}))

    def stored(self) -> bytes:
        others = {name: getattr(self, name) for name in self._fields[1:] if getattr(self, name)}
        return orjson.dumps({**self.learnt, **others})

    def undone(self) -> "History":
        return History(self.before, {}, self.learnt) if self.learnt else self


def as_edit(states: dict[str, bool]) -> Record:
    names = sorted(states)
    return {"add": [name for name in names if states[name]], "remove": [n for n in names if not states[n]]}


def truth_from(feedback: Record, shown: Labelset) -> Truth:
    """An edit says nothing of the shown labels that it leaves: taking them as true would teach the model its
    own mistakes. Whoever adds a label has looked for missing ones, so the rest are then taken as false."""
    if (truth := truth_of(feedback)) is not None:
        return truth
    edit = Edit.fromkeys([*shown.tagged, *shown.suggested] if feedback["add"] else (), math.nan)
    edit.update(dict.fromkeys(feedback["add"], 1.0) | dict.fromkeys(feedback["remove"], 0.0))
    edit.complete = bool(feedback["add"])  # type: ignore[attr-defined]
    return edit


def same(one: Record, other: Record) -> bool:
    first, second = one.get("labels"), other.get("labels")
    return set(first) == set(second) if isinstance(first, list) and isinstance(second, list) else one == other
