"""A shortcut for rows that are mostly bare numbers, which orjson can read whole.

It decides nothing: it gives what `Rows` would give, or leaves the line to `Rows`, which raises every error.
"""

# ruff: noqa: B905 (zip with a keyword is slower)

from bisect import bisect_left
from itertools import compress, groupby
from math import hypot
from operator import itemgetter

import orjson

from learners.records import MAX_MAGNITUDE
from producers.arff.rows import Cells, Column, read_token
from producers.arff.tokens import tokenise
from producers.values import number

NUMERALS = b"0123456789+-.eE"
BITS = frozenset((0, 1))


class NumericRows:
    @staticmethod
    def suits(columns: list[Column]) -> bool:
        """Whether the labels stand side by side."""
        return sum(is_label for is_label, _ in groupby(column.is_label for column in columns)) == 1

    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self.worded = [
            place for place, column in enumerate(columns) if not (column.binary or column.read is number)
        ]
        self.zero_if_omitted = not self.worded and not any(column.omitted for column in columns)
        self.names = [column.name for column in columns]
        self.labels = [column.name for column in columns if column.is_label]
        self.start = self.names.index(self.labels[0])
        self.stop = self.start + len(self.labels)
        self.features = dict.fromkeys(column.name for column in columns if not column.is_label)
        self.binary_features = {column.name for column in columns if column.binary and not column.is_label}
        self.binary_labels = any(column.binary for column in columns if column.is_label)

    def read(self, line: str) -> tuple[Cells, Cells] | None:
        """The features and the labels."""
        try:
            if line[0] != "{":
                return self.with_words(line) if self.worded or "?" in line else self.dense(line)
            return self.sparse(line) if self.zero_if_omitted else None
        except (ValueError, TypeError, IndexError):
            return None

    def dense(self, line: str) -> tuple[Cells, Cells] | None:
        values = orjson.loads(f"[{line}]")
        # hypot refuses every JSON value but numbers, tr-u-e and f-alse.
        if len(values) != len(self.names) or hypot(*values) > MAX_MAGNITUDE or "u" in line or "f" in line:
            return None
        marks = values[self.start : self.stop]
        del values[self.start : self.stop]
        if all(values):
            features = self.features.copy()  # quicker than growing a new dict
            features.update(zip(self.features, values))
        else:
            features = dict(compress(zip(self.features, values), values))
        return self.if_binary(features, dict(zip(compress(self.labels, marks), filter(None, marks))))

    def with_words(self, line: str) -> tuple[Cells, Cells] | None:
        """A dense row in which a few values are no numbers: they are read one by one, the rest whole."""
        if "?" in line:
            tokens = line.rstrip("\n").split(",")
            places = [*self.worded, *(place for place, token in enumerate(tokens) if token == "?")]
        else:
            tokens, places = line.rsplit(",", len(self.names) - self.worded[0]), self.worded
        words = {place: tokenise(tokens[place - len(self.names)]) for place in places}
        for place in words:
            tokens[place - len(self.names)] = "1"
        if "%" in line or not (row := self.dense(",".join(tokens))):
            return None
        for place, (token,) in words.items():
            column = self.columns[place]
            cells = row[column.is_label]
            cells[column.name] = read_token(column, token)
            if cells[column.name] == 0:
                del cells[column.name]
        return row

    def sparse(self, line: str) -> tuple[Cells, Cells] | None:
        indices = line[1:-4].replace(" 1,", ",")
        ones = line[-4:] == " 1}\n" and " " not in indices and "e" not in indices and "-" not in indices
        if ones:  # a set of words, whose indices alone need parsing
            places = orjson.loads(f"[{indices}]")
            sound = len(line) - len(indices) == 2 * len(places) + 3  # each had its " 1"
        else:
            places, values = sparse_numbers(line)
            sound = all(values) and hypot(*values) <= MAX_MAGNITUDE
        names = itemgetter(*places, places[0])(self.names)  # one more, so that it is always a tuple
        cells = dict.fromkeys(names, 1) if ones else dict(zip(names, values))
        if not sound or len(cells) != len(places) or places != sorted(places):
            return None
        labels = {}
        for name in names[bisect_left(places, self.start) : bisect_left(places, self.stop)]:
            labels[name] = cells.pop(name)
        return (cells, labels) if ones else self.if_binary(cells, labels)

    def if_binary(self, features: Cells, labels: Cells) -> tuple[Cells, Cells] | None:
        """The row, if the binary columns hold nothing but 0 and 1."""
        if self.binary_labels and not BITS.issuperset(labels.values()):
            return None
        if self.binary_features and any(
            features[name] != 1 for name in features.keys() & self.binary_features
        ):
            return None
        return features, labels


def sparse_numbers(line: str) -> tuple[list[int], list[float]]:
    """The indices and values of `{index value,index value}`. Raises ValueError for any other line."""
    text = line.rstrip(" \n")
    body = text[1:-1].encode().replace(b", ", b",")
    numbers = orjson.loads(b"[%b]" % body.replace(b" ", b","))
    separators = body.translate(None, NUMERALS) + b","
    if separators != b" ," * (len(numbers) // 2) or body[:1] == b"-" or text[-1] != "}":
        raise ValueError
    return numbers[::2], numbers[1::2]
