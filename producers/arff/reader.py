"""An ARFF file as checked example records, in constant memory."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from isoup.learners.label_names import plain_label
from isoup.learners.records import Record
from isoup.learners.settings import Task
from isoup.producers.arff.columns import feature_column, label_column
from isoup.producers.arff.header import Header, Kind, read_header
from isoup.producers.arff.labels import Hierarchy, find_labels
from isoup.producers.arff.rows import Cells, Rows
from isoup.producers.arff.tokens import Cursor
from isoup.producers.reading import Reader
from isoup.producers.record import MAX_BYTES, MAX_FEATURES, MAX_LABELS, MAX_NAME, BadRecord, admit, show
from isoup.producers.textfile import TextFile

CHARACTER_BYTES = 6  # at most, in JSON
NUMBER_BYTES = 32  # at most, with the punctuation around it and its name


class ArffReader(Reader):
    """Reads the header at once, and the rows when iterated. `labels` is the value of --labels."""

    def __init__(self, path: Path, task: Task = Task.CLASSIFICATION, labels: str | None = None) -> None:
        super().__init__(file := TextFile(path))
        self.task = task
        self.cursor = Cursor(file)
        header = read_header(self.cursor)
        parents = find_labels(file, header, labels)
        self.labels = list(parents)
        self.parents = {label: parent for label, parent in parents.items() if parent}
        self.hierarchy: Hierarchy | None = None
        self.texts: list[str] = []
        self.columns = []
        features: list[str] = []
        for attribute in header.attributes:
            try:
                if attribute.name not in parents:
                    self.columns.append(feature_column(attribute))
                    (self.texts if attribute.kind is Kind.STRING else features).append(attribute.name)
                    continue
                self.columns.append(label_column(attribute, task))
                if attribute.kind is Kind.HIERARCHICAL:
                    if len(parents) > 1:
                        raise BadRecord("a hierarchical attribute must be the only label attribute")
                    self.hierarchy = Hierarchy(attribute.values)
            except BadRecord as reason:
                raise self.file.error(str(reason), attribute.line) from None
        names = list(self.hierarchy.order) if self.hierarchy else self.labels
        tidy = all(name == plain_label(name) for name in names)  # if not, the checks tidy them
        self.schema = {"labels": [*dict.fromkeys(map(plain_label, names))], "features": features}
        self.room = -1 if self.texts or not tidy else room_for_features(header, names)

    def __iter__(self) -> Iterator[Record]:
        flat = self.task is Task.CLASSIFICATION and not self.parents and not self.hierarchy
        rows = Rows(self.cursor, self.columns, self.record, self.room if flat else -1)
        return chain.from_iterable(rows.batches())

    def record(self, features: Cells, labels: Cells, weight: float | None, in_range: bool) -> Record:
        record: Record = {"features": features}
        if texts := [text for name in self.texts if (text := features.pop(name, None)) is not None]:
            record["text"] = "\n".join(texts)
        record.update(self.truth(labels))
        if weight is not None:
            record["weight"] = weight
        return record if in_range and len(features) <= self.room else admit(record, self.task)

    def truth(self, cells: Cells) -> Record:
        """A row whose labels are all missing is unlabelled."""
        if self.hierarchy:
            classes = cells.get(self.labels[0])
            return {} if classes is None else {"labels": self.hierarchy.classes(classes)}
        for label, value in cells.items():
            if value and (parent := self.parents.get(label)) and parent not in cells:
                raise BadRecord(f"the label {show(label)} is present without its parent {show(parent)}")
        if self.task is Task.CLASSIFICATION and None not in cells.values():
            return {"labels": [*cells]}
        known = {label: value for label in self.labels if (value := cells.get(label, 0)) is not None}
        if not known:
            return {}
        return (
            {"targets": known}
            if self.task is Task.REGRESSION
            else {"labels": {label: bool(value) for label, value in known.items()}}
        )


def room_for_features(header: Header, labels: list[str]) -> int:
    """How many features a row of sound values can have and be within every limit, whichever they are."""
    nominal = (attribute.values for attribute in header.attributes if attribute.kind is Kind.NOMINAL)
    value = max(map(len, chain.from_iterable(nominal)), default=0)
    if value > MAX_NAME or len(labels) > MAX_LABELS:
        return -1
    name = max(len(attribute.name) for attribute in header.attributes)
    spare = MAX_BYTES - 1000 - len(labels) * NUMBER_BYTES - CHARACTER_BYTES * sum(map(len, labels))
    return min(MAX_FEATURES, spare // (CHARACTER_BYTES * (name + value) + NUMBER_BYTES))
