"""The parser's arrays as rows of values by name, and its faults as messages."""

# ruff: noqa: B905 (zip with a keyword is slower)

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from isoup.learners.records import Record
from isoup.producers.arff import parser
from isoup.producers.arff.columns import Column
from isoup.producers.arff.tokens import Cursor, decode, next_token, unquote
from isoup.producers.record import BadRecord, show
from isoup.producers.values import number

Cells = dict[str, Any]  # by attribute; None is missing, and zeros are left out
Builder = Callable[[Cells, Cells, float | None, bool], Record]  # features, labels, weight, whether in range
WEIGHT = Column("the weight", number)
SHORT_TOKEN = 100  # bytes; the values of shorter ones are remembered


class Rows:
    """`build` makes the records, but for those of bare numbers with no more than `plain` features."""

    def __init__(self, cursor: Cursor, columns: list[Column], build: Builder, plain: int) -> None:
        self.cursor, self.columns, self.build, self.plain = cursor, [*columns, WEIGHT], build, plain
        self.names = np.array([column.name for column in columns], object)
        self.layout = layout = np.zeros(len(self.columns), parser.COLUMN)
        layout["holds"] = [column.holds for column in self.columns]
        layout["is_label"] = [column.is_label for column in self.columns]
        implied = [place if column.omitted else len(columns) for place, column in enumerate(self.columns)]
        layout["implied"] = np.minimum.accumulate(implied[::-1])[::-1]
        self.features = np.flatnonzero(~layout["is_label"][:-1])
        self.feature_names: list[str] = self.names[self.features].tolist()
        self.all_features: Cells = dict.fromkeys(self.feature_names)
        self.parsed = parser.room_for(len(columns))
        self.recall = lru_cache(4096)(self._read)

    def batches(self) -> Iterator[Iterator[Record]]:
        """Each must be used up before the next. The file's `line` is that of the last record."""
        cursor = self.cursor
        while cursor.has_lines():
            before = cursor.file.line
            cursor.at, count, lines, *fault = parser.parse(
                cursor.text, cursor.at, self.layout, self.features, self.parsed
            )
            numbers, count, error = self._values(count)
            yield self._records(count, numbers)
            if error:
                raise cursor.file.error(str(error), before + int(self.parsed.rows["line"][count + 1]))
            cursor.file.line = before + lines
            if fault[0]:
                with cursor.file.blame():
                    cursor.take_line()  # which raises what is wrong with its tokens
                    raise BadRecord(self._explain(*fault))

    def _values(self, count: int) -> tuple[tuple[Any, Any], int, BadRecord | None]:
        """The features' values, as floats and as integers; the rows before the first bad one; its fault."""
        out, error = self.parsed, None
        last = parser.Row(*out.rows[count].item())
        values, integers, named = (
            out.values[: last.values],
            out.integers[: last.values],
            out.named[: last.named],
        )
        if last.spelt:
            values[np.isnan(values)] = orjson.loads(b"[%b]" % out.spelt[: last.spelt - 1].tobytes())
        if not last.named:
            return (values.data, integers.data), count, None
        first, meanings = parser.first_alike(self.cursor.text, named), np.empty(len(named), object)
        try:
            distinct = np.flatnonzero(first == np.arange(len(first)))
            for cell, (place, start, stop, _) in zip(distinct.tolist(), named[distinct].tolist()):
                meanings[cell] = self._read(place, self.cursor.block[start:stop])
        except BadRecord as reason:
            count, error = int(np.searchsorted(out.rows["named"][: count + 1], cell, "right")) - 1, reason
        objects = (integers if out.rows["integral"][1 : count + 1].all() else values).astype(object)
        objects[named[:, 3]] = meanings[first]
        return (objects.tolist(),) * 2, count, error

    def _records(self, count: int, numbers: tuple[Any, Any]) -> Iterator[Record]:
        out, file, before = self.parsed, self.cursor.file, self.cursor.file.line
        last = parser.Row(*out.rows[count].item())
        names = self.names[out.features[: last.features]].tolist()
        labels, odd = self.names[out.labels[: last.labels]].tolist(), out.odd[: last.odd].tolist()
        marks, plain = out.marks.data, self.plain
        ends = out.rows[1 : count + 1].view((np.int64, len(last))).tolist()
        value = name = label = cell = 0  # where the row starts in each
        for values_end, names_end, labels_end, odd_end, _, _, line, integral, inverted in ends:
            file.line = before + line
            values = numbers[integral][value:values_end]
            if inverted:  # filling a copy is quicker than growing a dict
                features = self.all_features.copy()
                for zero in names[name:names_end]:
                    del features[zero]
                features.update(zip(features if name < names_end else self.feature_names, values))
            else:
                features = dict(zip(names[name:names_end], values))
            if cell == odd_end and values_end - value <= plain:
                yield {"features": features, "labels": labels[label:labels_end]}
            else:
                yield self._complete(
                    features, dict(zip(labels[label:labels_end], marks[label:])), odd[cell:odd_end]
                )
            value, name, label, cell = values_end, names_end, labels_end, odd_end

    def _complete(self, features: Cells, labels: Cells, odd: list[list[int]]) -> Record:
        try:
            weight, in_range, block = None, True, self.cursor.block
            for place, start, stop in odd:
                column = self.columns[place]
                value = (self.recall if stop - start < SHORT_TOKEN else self._read)(place, block[start:stop])
                in_range = in_range and type(value) is not float
                if column is WEIGHT:
                    weight = value
                elif value == 0:
                    del (labels if column.is_label else features)[column.name]
                else:
                    (labels if column.is_label else features)[column.name] = value
            return self.build(features, labels, weight, in_range and weight is None)
        except BadRecord as reason:
            raise self.cursor.file.error(str(reason)) from None

    def _read(self, place: int, token: bytes) -> Any:
        column = self.columns[place]
        if not token or token == b"?":
            return None if token else column.omitted
        text = unquote(decode(token))
        try:
            return column.read(text)
        except BadRecord as reason:
            raise BadRecord(f"{show(column.name)}: {reason}") from None

    def _explain(self, fault: int, start: int, place: int) -> str:
        stop, width = next_token(self.cursor.text, start)[2], len(self.names)
        token = self.cursor.block[start:stop].decode(errors="replace")
        return {
            parser.BAD_LENGTH: f"the row has {place + 1} values for {width} attributes",
            parser.BAD_SPARSE: "a sparse row must be {index value, index value}",
            parser.BAD_INDEX: f"the index {show(token)} is not from 0 to {width - 1}",
            parser.BAD_ORDER: f"the index {token} follows {place}; indices must ascend",
            parser.BAD_BRACE: "a brace in a value needs quotes",
        }[fault]
