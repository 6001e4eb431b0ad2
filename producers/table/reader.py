"""A CSV file as checked example records."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress, islice
from math import hypot, isfinite
from pathlib import Path
from typing import Any

from isoup.learners.records import Record
from isoup.learners.settings import Task
from isoup.learners.spelling import Dates, Numbers
from isoup.producers.documents import ABSENT, Document, find, flatten, fold, joined, texts_of
from isoup.producers.fields import blaming
from isoup.producers.reading import Reader, Reading
from isoup.producers.record import MAX_FEATURES, BadRecord, admit, check_count, show
from isoup.producers.table.cells import is_prose, is_zero, looks_like_data, value_reader
from isoup.producers.table.columns import choose_columns, nested
from isoup.producers.table.labels import LabelColumns
from isoup.producers.table.layout import Layout, find_layout, sample_rows, take_sample
from isoup.producers.table.rows import Rows
from isoup.producers.textfile import TextFile, require_utf8

TOTALS = ("total", "totals", "grand total")  # a last row that starts so is no example
NO_HEADER = "the first row must name the columns; or name them with --header, as in --header text,labels"


def plain_id(cell: str) -> str:
    """7.0, as a data frame may save 7, names the same example."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


class CsvReader(Reader):
    """Judges the file by its first lines at once, and reads the rows when iterated."""

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(file := TextFile(path))
        self.task, mapping = reading.task, reading.mapping
        lines = map(require_utf8, file.lines)
        with file.blame():
            head = take_sample(lines)
        wanted = [*mapping.paths, "id", "text", "labels"]
        layout = find_layout(head, wanted, len(reading.header))
        self.rows = self.numbered(Rows(chain(head, lines), layout.separator, layout.width))
        line, self.header = 0, [*reading.header]
        if not reading.header:
            line, self.header = next(islice(self.rows, layout.header, None), (0, []))
        self.width = 1 + max((place for place, name in enumerate(self.header) if name), default=0)
        below = sample_rows(head, layout.separator, layout.width)[layout.header + (not reading.header) :]
        rows = [row for row in below if len(row) >= self.width and row != self.header and any(row)]
        with file.blame(line):
            named = reading.header or not {*map(fold, wanted)}.isdisjoint(map(fold, self.header))
            if not named and any(self.header) and looks_like_data(self.header[: self.width], rows):
                raise BadRecord(NO_HEADER)
            self.columns = choose_columns(self.header, reading)
        if rows:  # before the study of so many columns
            filled = [place for (place,) in self.columns.features.values() if not is_zero(rows[0][place])]
            with file.blame(line + 1):
                check_count(filled, MAX_FEATURES, "features")
        with file.blame(0):
            self.study([[row[place] for row in rows] for place in range(self.width)], layout, reading)

    def study(self, sample: list[list[str]], layout: Layout, reading: Reading) -> None:
        """Choose how each column is read, from a sample of its cells and by the model that it is for."""
        columns, saved = self.columns, reading.saved
        for name, (place,) in [*columns.features.items()] if columns.guessed else ():
            if name not in reading.mapping.columns and is_prose(sample[place]):
                columns.texts[name] = columns.features.pop(name)
        self.mapping = columns.mapping(reading.mapping)
        paths = columns.by_name().items()
        self.inside = {path for path, places in paths if nested(path, self.header[places[0]]) != path}
        self.features = {name: places[0] for name, places in columns.features.items()}
        targets = {name: places[0] for name, places in columns.labels.items() if self.task is Task.REGRESSION}
        typed = self.features.keys() & {*saved.get("types", ()), *self.inside}
        valued = {name: place for name, place in (self.features | targets).items() if name not in typed}
        cells = set() if reading.decimal else {cell for place in valued.values() for cell in sample[place]}
        numbers = Numbers(
            cells, reading.decimal or saved.get("decimal", "." if layout.separator == "," else None)
        )
        pattern, days = reading.date_format or saved.get("date_format"), saved.get("days", {})
        dates = {name: Dates(sample[place], pattern, days.get(name)) for name, place in valued.items()}
        self.readers: dict[str, Callable[[str], Any]] = dict.fromkeys(typed, str)
        self.readers |= {
            name: value_reader(sample[place], numbers, dates[name]) for name, place in valued.items()
        }
        self.plain = numbers.mark == "." and not pattern and not typed
        if not reading.labelled:
            columns = replace(columns, labels={}, edits={})
        self.labels = LabelColumns(columns, self.header, sample, reading, self.readers)
        self.schema = {"labels": self.labels.declared, "features": [*self.features]}
        self.spelling = {
            "decimal": numbers.mark,
            "date_format": pattern,
            "days": {name: column.day for name, column in dates.items() if column.day},
            "separator": self.labels.shown_separator,
            "label_values": self.labels.mapping.label_values,
        }
        if self.labels.flags and len(columns.labels) == 1:  # or its cells would later pass for names
            self.mapping = replace(self.mapping, label_values=self.labels.mapping.label_values)

    def numbered(self, rows: Rows) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it starts."""
        with self.file.blame():
            try:
                for row in rows:
                    yield rows.line, row
            except csv.Error as error:
                raise self.file.error(f"{error}; is a quote left open, or not doubled?", rows.line) from None

    def __iter__(self) -> Iterator[Record]:
        # Files that were joined repeat their header.
        rows = (entry for entry in self.rows if "".join(entry[1]).strip("-") and entry[1] != self.header)
        entry = next(rows, None)
        while entry:
            line, row = entry
            after = None
            if row[0].rstrip(":").lower() in TOTALS and not (after := next(rows, None)):
                return
            try:
                record = self.record(row)
            except BadRecord as reason:
                raise self.file.error(str(reason), line) from None
            yield record
            entry = after or next(rows, None)

    def record(self, row: list[str]) -> Record:
        if len(row) < self.width or any(row[self.width :]):
            raise BadRecord(f"the header has {self.width} columns, but the row has {len(row)}")
        columns = self.columns
        record: Document = {}
        for path, (place,) in columns.id.items():
            record["id"] = self.value(path, row[place]) if path in self.inside else plain_id(row[place])
        record["features"] = self.values(row)
        if columns.texts:
            cells = ((path, row[place]) for path, places in columns.texts.items() for place in places)
            record["text"] = joined(
                text for path, cell in cells for text in texts_of(path, self.value(path, cell))
            )
        if columns.keep:
            record["fields"] = {path: self.value(path, row[place]) for path, (place,) in columns.keep.items()}
        return admit(record | self.labels.truth(row), self.task)

    def value(self, path: str, cell: str) -> Any:
        """The cell or, where `path` goes on from its column's name, what its JSON holds there."""
        if path not in self.inside:
            return cell
        if (value := find({path.partition(".")[0]: cell or None}, path)) is ABSENT:
            raise BadRecord(f"{show(cell)} has no {show(path)}")
        return value

    def values(self, row: list[str]) -> Document:
        if self.plain and self.features:
            with suppress(ValueError):  # most tables of many columns hold nothing but numbers
                numbers = [float(row[place]) for place in self.features.values()]
                if isfinite(hypot(*numbers)):
                    return dict(compress(zip(self.features, numbers, strict=True), numbers))
        values: Document = {}
        for name, place in self.features.items():
            if name in self.inside:
                flatten(name, self.value(name, row[place]), values, self.mapping.verbatim)
            elif (value := blaming("", name, self.readers[name], row[place])) != 0:
                values[name] = value
        return values
