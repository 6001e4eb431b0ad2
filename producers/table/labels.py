"""The labels, targets and edits in a table's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from isoup.learners.settings import Task
from isoup.producers.documents import ABSENT, Document, find
from isoup.producers.fields import blaming
from isoup.producers.label_values import (
    LabelValues,
    flag_of,
    is_blank,
    items_of,
    judge_field,
    judge_fields,
    judge_separators,
    printed,
)
from isoup.producers.reading import Reading
from isoup.producers.record import as_label
from isoup.producers.table.columns import Columns, nested

USUAL_SEPARATORS = "|;,"
BESIDE_COLUMNS = "|;"  # where names have a column each, a comma is part of one


class LabelColumns:
    """Judges them by a sample of each column's cells. `readers` has a function for each target's cells."""

    def __init__(
        self,
        columns: Columns,
        header: list[str],
        sample: list[list[str]],
        reading: Reading,
        readers: dict[str, Callable[[str], Any]],
    ) -> None:
        self.task, self.readers, self.header = reading.task, readers, header
        self.places, self.edits = columns.labels, columns.edits
        separator, form = reading.mapping.separator, reading.mapping.label_values
        cells = [
            self.cell(path, place, cell)
            for path, place in self.each(columns.labels)
            for cell in sample[place]
        ]
        lists = [
            cell
            for path, place in self.each(self.edits)
            if path != reading.mapping.reviewed
            for cell in sample[place]
        ]
        self.several = bool(reading.labels) or len(self.places) > 1
        self.repeated = not self.several and len([*self.each(self.places)]) > 1
        if self.task is Task.REGRESSION:
            cells = []
        elif self.several:
            form = form or judge_fields(cells) or LabelValues.FLAGS
        self.flags = self.several and form != LabelValues.NAMES
        name = next(iter(self.places | self.edits), "")
        self.shown_separator = None
        if separator is None:
            usual = BESIDE_COLUMNS if (self.several or self.repeated) and not self.flags else USUAL_SEPARATORS
            separator = blaming("", name, judge_separators, lists if self.flags else cells + lists, usual)
            self.shown_separator = separator if len(separator) == 1 else None
        separator = separator and f"{separator}\n"
        if not form:
            form = LabelValues.NAMES if self.repeated else blaming("", name, judge_field, cells, separator)
        self.mapping = replace(
            reading.mapping, labels=(*self.places,), separator=separator, label_values=form
        )
        self.declared = (
            [*dict.fromkeys(map(as_label, self.places))] if self.flags or self.task is Task.REGRESSION else []
        )
        # Where no cell says no, a blank does.
        self.ticked = self.flags and None in cells and {0, -1}.isdisjoint(map(flag_of, cells))

    @staticmethod
    def each(places: dict[str, list[int]]) -> list[tuple[str, int]]:
        return [(path, place) for path, group in places.items() for place in group]

    def cell(self, path: str, place: int, cell: str) -> Any:
        if is_blank(cell):
            return None
        if "." not in path or (name := nested(path, self.header[place])) == path:
            return cell
        value = find({name: cell if cell[0] not in "[{" else printed(cell) or cell}, path, short=True)
        return cell if value is ABSENT else value

    def truth(self, row: list[str]) -> Document:
        if self.task is Task.REGRESSION:
            values = {
                path: blaming("", path, self.readers[path], row[group[0]])
                for path, group in self.places.items()
            }
        elif self.repeated:
            cells = (self.cell(path, place, row[place]) for path, place in self.each(self.places))
            items = [item for cell in cells for item in items_of(cell, self.mapping.separator)]
            values = dict.fromkeys(self.places, items)
        else:
            values = {path: self.cell(path, group[0], row[group[0]]) for path, group in self.places.items()}
        if self.ticked and any(flag_of(value) == 1 for value in values.values()):
            values = {path: value or 0 for path, value in values.items()}
        if len(values) == 1 and not self.flags and self.task is not Task.REGRESSION:
            values = {path: [] if value is None else value for path, value in values.items()}
        for path, (place,) in self.edits.items():
            values[path] = self.cell(path, place, row[place])
        return self.mapping.truth(values, self.task)
