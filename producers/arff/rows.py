"""The tokens of a line of data, dense or sparse, as values."""

from collections.abc import Callable
from typing import Any, NamedTuple

from producers.arff.tokens import unquote
from producers.record import BadRecord, show
from producers.values import number

Cells = dict[str, Any]  # by attribute; None is missing, and zeros are left out


class Column(NamedTuple):
    name: str
    read: Callable[[str], Any]
    is_label: bool = False
    omitted: Any = 0  # what a sparse row means by leaving it out
    binary: bool = False  # it reads 0 as 0, 1 as 1, and no other number


class Rows:
    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self.implied = [(place, column.omitted) for place, column in enumerate(columns) if column.omitted]

    def read(self, tokens: list[str]) -> tuple[Cells, Cells, float | None]:
        """The features, the labels and the weight."""
        weight = None
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weight, tokens = read_token(Column("the weight", number), tokens[-2]), tokens[:-3]
        features: Cells = {}
        labels: Cells = {}
        for column, value in self.sparse(tokens) if tokens[0] == "{" else self.dense(tokens):
            if value != 0:
                (labels if column.is_label else features)[column.name] = value
        return features, labels, weight

    def dense(self, tokens: list[str]) -> list[tuple[Column, Any]]:
        if len(tokens) != len(self.columns):
            raise BadRecord(f"the row has {len(tokens)} values for {len(self.columns)} attributes")
        return list(zip(self.columns, map(read_token, self.columns, tokens), strict=True))

    def sparse(self, tokens: list[str]) -> list[tuple[Column, Any]]:
        if tokens[-1] != "}" or len(tokens) % 2:
            raise BadRecord("a sparse row must be {index value, index value}")
        values, last = dict(self.implied), -1
        for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
            place = int(index) if index.isdecimal() and len(index) < 18 else -1
            if not 0 <= place < len(self.columns):
                raise BadRecord(f"the index {show(index)} is not from 0 to {len(self.columns) - 1}")
            if place <= last:
                raise BadRecord(f"the index {place} follows {last}; indices must ascend")
            values[place], last = read_token(self.columns[place], token), place
        return [(self.columns[place], values[place]) for place in sorted(values)]


def read_token(column: Column, token: str) -> Any:
    if token == "?":
        return None
    try:
        if token in "{}":
            raise BadRecord("a brace in a value needs quotes")
        return column.read(unquote(token))
    except BadRecord as reason:
        raise BadRecord(f"{show(column.name)}: {reason}") from None
