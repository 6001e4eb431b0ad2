"""The shape of an example record, as the learners read it. `producers.record` checks it."""

from typing import TypedDict

Features = dict[str, float | str | None]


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
    schema: Schema
    flush: bool
