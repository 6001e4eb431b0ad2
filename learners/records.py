"""The shape of an example record, as the learners read it. `producers.record` checks it."""

from typing import Any, TypedDict, cast

MAX_MAGNITUDE = 1e30  # of a feature or target: its square, summed over any stream, is still a float
MAX_WEIGHT = 1e6
CONTROL_FIELDS = frozenset({"schema", "flush", "amend"})
SAYING_FIELDS = frozenset({"labels", "targets", "add", "remove", "reviewed"})
TRUTH_FIELDS = SAYING_FIELDS | {"cleared"}

Features = dict[str, Any]  # numbers, strings and None
# The labels that apply, all others being false; or values by name, all others being unknown.
Truth = list[str] | dict[str, bool] | dict[str, float]


class Edit(dict[str, float]):
    """What is taken to be true after feedback on only some labels. NaN is unknown."""

    complete = False  # whether the labels that it leaves out are false


class Schema(TypedDict, total=False):
    labels: list[str]
    features: list[str]
    descriptions: dict[str, str]  # of some of `labels`
    fields: dict[str, Any]  # how the file that follows was read, for the model to keep


class Amendment(TypedDict, total=False):
    erase: list[str]  # ids
    undo_from: float  # epoch seconds
    undo_to: float
    rename: dict[str, str]
    retire: list[str]


class Record(TypedDict, total=False):
    """An example, a late label, an edit of the shown labelset, a schema, a flush or an amendment."""

    id: str
    features: Features
    text: str
    labels: list[str] | dict[str, bool]
    targets: dict[str, float]
    add: list[str]  # an edit; never beside `labels`
    remove: list[str]
    reviewed: bool  # a person checked the whole labelset
    cleared: bool  # its labels are empty: none applies if it had some, and otherwise they are not known yet
    fields: dict[str, Any]  # the user's own, for the labelset
    weight: float
    hold: bool  # keep it for corrections although it came labelled
    schema: Schema
    flush: bool
    amend: Amendment


def truth_of(record: Record) -> Truth | None:
    """A record's labels or targets; None if it tells nothing about any."""
    truth = record.get("labels", record.get("targets"))
    return None if truth == {} else truth


def has_content(record: Record) -> bool:
    return "features" in record or "text" in record


def is_edit(record: Record) -> bool:
    return "labels" not in record and any(map(record.get, ("add", "remove", "reviewed")))


def says_something(record: Record) -> bool:
    """Of its labels or targets."""
    return not SAYING_FIELDS.isdisjoint(record) and (truth_of(record) is not None or is_edit(record))


def without_truth(record: Record) -> Record:
    return cast(Record, {key: value for key, value in record.items() if key not in TRUTH_FIELDS})


def merged(old: Record, new: Record) -> Record:
    """`new`, with the content or the truth of `old` where it has none."""
    if has_content(new):
        old = cast(Record, {key: value for key, value in old.items() if key not in ("features", "text")})
    return old | (without_truth(new) if truth_of(new) is None else new)
