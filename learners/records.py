"""The shape of an example record, as the learners read it. `producers.record` checks it."""

from typing import TypedDict, cast

MAX_MAGNITUDE = 1e30  # of a feature or target: its square, summed over any stream, is still a float
MAX_WEIGHT = 1e6

Features = dict[str, float | str | None]
# The labels that apply, all others being false; or values by name, all others being unknown.
Truth = list[str] | dict[str, bool] | dict[str, float]


class Schema(TypedDict, total=False):
    labels: list[str]
    features: list[str]


class Record(TypedDict, total=False):
    """An example, a late label, a schema or a flush."""

    id: str
    features: Features
    text: str
    labels: list[str] | dict[str, bool]
    targets: dict[str, float]
    weight: float
    hold: bool  # keep it for corrections although it came labelled
    schema: Schema
    flush: bool


def truth_of(record: Record) -> Truth | None:
    """A record's labels or targets; None if it tells nothing about any."""
    truth = record.get("labels", record.get("targets"))
    return None if truth == {} else truth


def has_content(record: Record) -> bool:
    return "features" in record or "text" in record


def same_truth(one: Truth | None, other: Truth | None) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return set(one) == set(other)
    return one == other


def without_truth(record: Record) -> Record:
    return cast(Record, {key: value for key, value in record.items() if key not in ("labels", "targets")})


def merged(old: Record, new: Record) -> Record:
    """`new`, with the content or the truth of `old` where it has none."""
    if has_content(new):
        old = cast(Record, {key: value for key, value in old.items() if key not in ("features", "text")})
    return old | (without_truth(new) if truth_of(new) is None else new)
