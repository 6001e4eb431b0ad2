"""A CSV file as checked example records."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress, islice
from math import hypot, isfinite
from pathlib import Path
from typing import Any

from isoup.learners.records import Record, Schema
from isoup.learners.settings import Task
from isoup.producers.reading import Reading
from isoup.producers.record import MAX_FEATURES, BadRecord, admit, check_count, show
from isoup.producers.table.cells import Dates, Numbers, is_prose, label_splitter, tick, value_reader
from isoup.producers.table.columns import choose_columns
from isoup.producers.table.layout import find_layout, rows_of, sample_rows, take_sample
from isoup.producers.textfile import TextFile, require_utf8

TOTALS = ("total", "totals", "grand total")  # a last row that starts so is no example


def plain_id(cell: str) -> str:
    """7.0, as a data frame may save 7, names the same example."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def is_zero(cell: str) -> bool:
    return bool(cell) and cell.lower().strip(" 0.,+-%$€£") in ("", "false", "e")


class CsvReader:
    """Judges the file by its first lines at once, and reads the rows when iterated."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.file, self.task, mapping = TextFile(path), reading.task, reading.mapping
        lines = map(require_utf8, self.file.lines)
        with self.file.blame():
            head = take_sample(lines)
        wanted = [mapping.id or "id", *mapping.features, *(mapping.texts or ["text"])]
        separator, above = find_layout(head, [*wanted, *(mapping.labels or ["labels"])])
        self.rows = self.numbered(rows_of(chain(head, lines), separator))
        line, self.header = next(islice(self.rows, above, None), (0, []))
        with self.file.blame(line):
            self.columns = choose_columns(self.header, mapping, reading.labels, reading.labelled)
        self.width = 1 + max(place for place, name in enumerate(self.header) if name)
        self.mapping = replace(mapping, labels=tuple(self.columns.labels), separator=None)
        self.readers: dict[int, Callable[[str], Any]] = {}
        self.schema: Schema = {"labels": [], "features": []}
        rows = [row for row in sample_rows(head, separator)[above + 1 :] if len(row) >= self.width]
        if rows:  # before the study of so many columns
            filled = [place for place in self.columns.features.values() if not is_zero(rows[0][place])]
            with self.file.blame(line + 1):
                check_count(filled, MAX_FEATURES, "features")
        self.study([[row[place].strip() for row in rows] for place in range(self.width)], separator, reading)

    def study(self, sample: list[list[str]], separator: str, reading: Reading) -> None:
        """Choose how each column is read, from a sample of its cells."""
        _, texts, features, labels, edits = self.columns
        regression = self.task is Task.REGRESSION
        valued = [*features.values(), *(labels.values() if regression else ())]
        numbers = Numbers({cell for place in valued for cell in sample[place]}, separator, reading.decimal)
        self.plain = numbers.mark == "." and not reading.date_format
        for place in valued:
            self.readers[place] = value_reader(
                sample[place], numbers, Dates(sample[place], reading.date_format)
            )
        for name, place in [*features.items()] if not reading.mapping.features else ():
            if is_prose(sample[place]):
                texts[name] = features.pop(name)
        self.schema["features"] = [*features]
        for name, place in edits.items():
            flag = name == reading.mapping.reviewed
            self.readers[place] = str if flag else label_splitter(sample[place], reading.mapping.separator)
        self.ticked = False
        if regression or reading.labels or len(labels) > 1:
            self.schema["labels"] = [*labels]
            if not regression:
                self.readers |= dict.fromkeys(labels.values(), tick)
                marks = {cell for place in labels.values() for cell in sample[place]}
                with suppress(BadRecord):
                    self.ticked = "" in marks and False not in map(tick, marks)
        else:
            for place in labels.values():
                self.readers[place] = label_splitter(sample[place], reading.mapping.separator)

    def numbered(self, rows: Any) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it starts."""
        line = 1
        with self.file.blame():
            try:
                for row in rows:
                    yield line, [*map(str.strip, row)]
                    line = rows.line_num + 1
            except csv.Error as error:
                raise self.file.error(f"{error}; is a quote left open, or not doubled?", line) from None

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
        record: dict[str, Any] = {} if self.columns.id is None else {"id": plain_id(row[self.columns.id])}
        record["features"] = self.features(row)
        if self.columns.texts:
            record["text"] = "\n".join([row[place] for place in self.columns.texts.values()])
        labels = self.values(row, self.columns.labels)
        if self.ticked and any(labels.values()):  # where no cell says no, a blank does
            labels = {name: bool(mark) for name, mark in labels.items()}
        record |= self.mapping.truth(labels | self.values(row, self.columns.edits), self.task)
        return admit(record, self.task)

    def features(self, row: list[str]) -> dict[str, Any]:
        features = self.columns.features
        if self.plain:
            with suppress(ValueError):  # most tables of many columns hold nothing but numbers
                values = [float(row[place]) for place in features.values()]
                if isfinite(hypot(*values)):
                    return dict(compress(zip(features, values, strict=True), values))
        return {name: value for name, value in self.values(row, features).items() if value != 0}

    def values(self, row: list[str], columns: dict[str, int]) -> dict[str, Any]:
        values = {}
        try:
            for name, place in columns.items():
                values[name] = self.readers[place](row[place])
        except BadRecord as reason:
            raise BadRecord(f"{show(name)}: {reason}") from None
        return values
