"""How the values of each attribute are read, by its type and by whether it is a label."""

from collections.abc import Callable
from typing import Any, NamedTuple

from isoup.learners.settings import Task
from isoup.producers.arff.header import Attribute, Kind
from isoup.producers.arff.parser import BITS, NAMES, NUMBERS, WORDS
from isoup.producers.record import BadRecord, show
from isoup.producers.values import TRUTH, iso_date, java_date, number


class Column(NamedTuple):
    name: str
    read: Callable[[str], Any]
    is_label: bool = False
    omitted: Any = 0  # what a sparse row means by leaving it out
    nominal: bool = False  # whether `read` gives a declared value, as text

    @property
    def holds(self) -> int:
        if self.nominal:
            return NAMES
        return NUMBERS if self.read is number else BITS if self.read is bit else WORDS


def feature_column(attribute: Attribute) -> Column:
    name, _, kind, values = attribute
    if kind is Kind.NUMERIC:
        return Column(name, number)
    if kind is Kind.DATE:
        return Column(name, java_date(values[0]) if values else iso_date)
    if kind is Kind.NOMINAL:
        return nominal_column(attribute, int if set(values) == {"0", "1"} else str)
    return Column(name, str)


def label_column(attribute: Attribute, task: Task) -> Column:
    name, _, kind, values = attribute
    if kind is Kind.NUMERIC:
        column = Column(name, number) if task is Task.REGRESSION else Column(name, bit)
    elif kind is Kind.NOMINAL and task is Task.REGRESSION:
        column = nominal_column(attribute, number)
    elif kind is Kind.NOMINAL and len(values) <= 2 and all(value.lower() in TRUTH for value in values):
        column = nominal_column(attribute, lambda value: int(TRUTH[value.lower()]))
    elif kind is Kind.HIERARCHICAL and task is not Task.REGRESSION:
        column = Column(name, str)
    elif task is Task.REGRESSION:
        raise BadRecord(f"the target {show(name)} is not numeric")
    else:
        raise BadRecord(
            f"the label {show(name)} must have the two values 0 and 1, false and true, or no and yes"
        )
    return column._replace(is_label=True)


def nominal_column(attribute: Attribute, meaning: Callable[[str], Any]) -> Column:
    meanings = {value: meaning(value) for value in attribute.values}
    omitted = meanings[attribute.values[0]]
    if meanings == {"0": 0, "1": 1}:
        return Column(attribute.name, bit, omitted=omitted)

    def read(text: str) -> Any:
        try:
            return meanings[text]
        except KeyError:
            raise BadRecord(f"{show(text)} is not one of its declared values") from None

    return Column(attribute.name, read, omitted=omitted, nominal=meaning is str)


def bit(text: str) -> float | None:
    if (value := number(text)) not in (0, 1, None):
        raise BadRecord(f"{show(text)} is neither 0 nor 1 (real targets need --task regression)")
    return value
