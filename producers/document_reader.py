"""A file's documents as checked records: by the field options or, with none, as records of ours."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from isoup.learners.errors import UserError
from isoup.learners.records import Record, has_content
from isoup.learners.settings import Task
from isoup.learners.spelling import LOOKS_DATED, Dates, UnclearError
from isoup.producers.documents import ABSENT, Document, find, flatten
from isoup.producers.fields import Mapping, blaming
from isoup.producers.label_values import LabelValues, judge_field, judge_fields, judge_separators
from isoup.producers.reading import SAMPLE_ROWS, Reader, Reading
from isoup.producers.record import EXAMPLE_FIELDS, BadRecord, admit, show
from isoup.producers.textfile import File

OUR_FIELDS = EXAMPLE_FIELDS | {"schema", "flush"}
SAMPLE_SIZE = 2_000_000  # about as many characters, where rows are long
SEARCHED_ROWS = 100_000  # beyond --limit, for a field that no row has had yet


class DocumentReader(Reader):
    """Judges the labels and the dates by the first documents. `documents` keeps the file's `line` in step."""

    def __init__(self, file: File, documents: Iterator[Any], reading: Reading) -> None:
        super().__init__(file)
        self.task, self.mapping, self.labelled = reading.task, reading.mapping, reading.labelled
        mapping = reading.mapping
        options = mapping.empty_labels or mapping.separator
        self.given = not mapping.inherited.issuperset(mapping.paths) or bool(
            options and not mapping.inherited
        )
        wanted = (*mapping.contents, *mapping.keep, *(mapping.labels if reading.labelled else ()))
        self.unseen = [path for path in wanted if path not in mapping.inherited]
        self.empty: set[str] = set()  # of those, the ones that rows have had, but only empty
        self.misspelt: set[str] = set()
        self.rest = documents
        self.fault: UserError | None = None
        self.head = self.take_sample()
        rows = [row for _, document in self.head if isinstance(row := mapping.opened(document), dict)]
        with file.blame(0):
            self.judged = self.judge_labels(rows) if reading.labelled else mapping
            self.dates = self.judge_dates(rows, reading)
        days = {name: dates.day for name, dates in self.dates.items() if dates.day}
        self.spelling = {
            "days": days,
            "date_format": reading.date_format,
            "label_values": self.judged.label_values,
        }
        self.spelling["named_text"] = not mapping.contents  # so no other column of a table is text
        self.ours = replace(self.judged, labels=())
        for line, document in self.head:
            if not isinstance(document, dict) or document.keys() != {"schema"} or self.given:
                break
            with file.blame(line):
                self.declare(admit(document, self.task)["schema"])

    def take_sample(self) -> list[tuple[int, Any]]:
        """A fault among the first rows waits for its turn."""
        head, size = [], 0
        try:
            for document in islice(self.rest, SAMPLE_ROWS):
                head.append((self.file.line, document))
                if (size := size + len(repr(document))) > SAMPLE_SIZE:
                    break
        except UserError as error:
            self.fault = error
        return head

    def judge_labels(self, rows: list[Document]) -> Mapping:
        mapping, paths = self.mapping, self.mapping.label_paths(self.task)
        if self.task is Task.REGRESSION:
            return mapping
        values = [value for row in rows for value in mapping.found(row, paths, len(paths) == 1).values()]
        if len(paths) > 1:
            return replace(mapping, label_values=mapping.label_values or judge_fields(values))
        if mapping.separator is None:
            mapping = replace(mapping, separator=blaming("", paths[0], judge_separators, values))
        form = mapping.label_values or blaming("", paths[0], judge_field, values, mapping.separator)
        return replace(mapping, label_values=form)

    def judge_dates(self, rows: list[Document], reading: Reading) -> dict[str, Dates]:
        """The features that hold dates which only their column, or --date-format, makes clear."""
        cells: dict[str, list[str]] = {}
        for row in rows:
            features: Document = {}
            for path, value in self.mapping.found(row, self.mapping.features).items():
                flatten(path, value, features, verbatim=False)
            for name, value in features.items():
                if isinstance(value, str):
                    cells.setdefault(name, []).append(value)
        types, days = reading.saved.get("types", {}), reading.saved.get("days", {})
        return {
            name: Dates(sample, reading.date_format, days.get(name))
            for name, sample in cells.items()
            if name not in types and (reading.date_format or all(map(is_date, sample)))
        }

    def declare(self, schema: Any) -> None:
        for part in ("labels", "features"):
            self.schema[part] += schema.get(part, [])
        if "descriptions" in schema:
            self.schema.setdefault("descriptions", {}).update(schema["descriptions"])

    def __iter__(self) -> Iterator[Record]:
        with self.file.blame():
            for document in self.documents:
                if self.unseen:
                    self.notice(document)
                if (record := self.record(document)) and "schema" not in record and "flush" not in record:
                    yield record
        self.finish()

    @cached_property
    def documents(self) -> Iterator[Any]:
        for line, document in self.head:
            self.file.line = line
            yield document
        if self.fault:
            raise self.fault
        yield from self.rest

    def record(self, document: Any) -> Record | None:
        if not self.is_ours(document):
            if self.labelled:
                document = self.judged.record(document, self.task)
            else:
                document = self.mapping.question(document, self.task, alone=False)
            if document is None:
                return None
        elif (
            self.labelled and self.task is not Task.REGRESSION and self.needs_reading(document.get("labels"))
        ):
            labels = document.pop("labels")
            document |= self.ours.whole_truth({"labels": labels}, self.task)
        if document.get("text") is not None:
            document.setdefault("features", {})
        for name, dates in self.dates.items():
            if isinstance(cell := document.get("features", {}).get(name), str):
                try:
                    document["features"][name] = cell if (value := dates.read(cell)) is None else value
                except UnclearError as reason:
                    raise BadRecord(f"{show(name)}: {show(cell)} {reason}") from None
        return admit(document, self.task)

    def needs_reading(self, labels: Any) -> bool:
        """Whether the labels of a record of ours are more than the checks take."""
        listed = type(labels) is list and self.ours.label_values == LabelValues.NAMES
        return labels not in (None, {}, []) and not (listed and type(labels[0]) is str)

    def is_ours(self, document: Any) -> bool:
        """If not, the mapping reads it, or says which option it needs."""
        mapping = self.mapping
        if self.given or not isinstance(document, dict) or isinstance(document.get("text"), dict | list):
            return False
        if "__deleted" in document or (
            "features" not in document and not mapping.columns.isdisjoint(document)
        ):
            return False
        if mapping.inherited:
            row = mapping.opened(document)
            if not isinstance(row, dict) or not mapping.is_example(row, mapping.found(row, mapping.contents)):
                return False
            if not has_content(row) and mapping.found(row, mapping.labels + mapping.edits):  # type: ignore[arg-type]
                return False
        elif self.labelled and "label" in document and "labels" not in document:
            raise BadRecord("unknown field 'label'; give --labels-field label, or name it 'labels'")
        return has_content(document) or document.keys() <= OUR_FIELDS  # type: ignore[arg-type]

    def notice(self, document: Any) -> None:
        """Cross off the fields that `document` fills. An empty list has any member, so it proves none."""
        if isinstance(row := self.mapping.opened(document), dict):
            for path in [*self.unseen]:
                value = find(row, path, short=path in self.mapping.labels)
                if value is ABSENT:
                    if "." in path and isinstance(find(row, path.rpartition(".")[0]), list):
                        self.misspelt.add(path)
                elif value is None or value == []:
                    self.empty.add(path)
                else:
                    self.unseen.remove(path)

    def finish(self) -> None:
        with suppress(UserError, BadRecord):
            for document in islice(self.documents, SEARCHED_ROWS if self.unseen else 0):
                self.notice(document)
                if not self.unseen:
                    break
        for path in self.unseen if self.head else ():
            if path not in self.empty or path in self.misspelt:
                raise self.file.error(f"no row has the field {show(path)}", 0)


def is_date(text: str) -> bool:
    dated = LOOKS_DATED.fullmatch(text)
    return bool(dated and Dates().readings(dated[1]) and not re.fullmatch(r"\d+\.\d+\.\d\d?", text))
