"""Turns the user's own JSON into example records, by dotted paths to its fields.

A reason for refusing a record names the option that would fix it.
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from isoup.learners.label_names import plain_label
from isoup.learners.records import Record
from isoup.learners.settings import Task
from isoup.producers.documents import ABSENT, Document, find, flatten
from isoup.producers.record import (
    BadRecord,
    as_name,
    check,
    check_labels,
    decode,
    is_number,
    kind,
    show,
)
from isoup.producers.values import MISSING, TRUTH, number, truth

KEY = "@key"  # in place of the id's path: the Kafka key


class EmptyLabels(StrEnum):
    UNLABELLED = "unlabelled"
    NONE = "none"


@dataclass(frozen=True)
class Mapping:
    """A field that is not given has the name that it has in an example record."""

    id: str | None = None  # a path, or KEY
    texts: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # one field with all the labels, or one field for each label or target
    separator: str | None = None  # characters, each of which parts the labels in a string
    empty_labels: EmptyLabels | None = None  # by default, unlabelled
    add: str | None = None  # the three parts of an edit
    remove: str | None = None
    reviewed: str | None = None

    @property
    def names_fields(self) -> bool:
        return bool(self.id or self.texts or self.features or self.labels or self.edits)

    @property
    def edits(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.add, self.remove, self.reviewed)))

    def example(self, key: bytes | None, value: bytes | None, task: Task) -> Record:
        """The checked record for a message of the input topic. It may lack an id."""
        return self.record(decode(value), task, key, live=True)

    def label(self, key: bytes | None, value: bytes | None, task: Task) -> Record | None:
        """The late label in a message of the labels topic; None if it says "not labelled yet"."""
        document = decode(value)
        if not isinstance(document, dict):  # bare labels, under the key of their example
            bare = replace(self, id=KEY, labels=("labels",))
            return bare.late_label({"labels": document}, task, key)
        return self.late_label(document, task, key)

    def record(self, document: Any, task: Task, key: bytes | None = None, live: bool = False) -> Record:
        """On a `live` topic an example may come again, and empty labels may then take back those it had."""
        if not isinstance(document, dict):
            raise BadRecord(f"a record must be an object, not {kind(document)}")
        content, labels = self.content(document), self.truth(document, task)
        if live and not labels and (content or not self.has_unnamed_content(document)):
            labels = self.clearing(document, task, key)
        if not content and not labels and any(find(document, path) is not ABSENT for path in self.edits):
            labels = {"add": []}  # an edit that changes nothing
        if not content and (not labels or self.overlooks_content(document)):
            paths = [*self.texts, *self.features] or ["text", "features"]
            raise lacking(document, paths, "--text-field or --feature-field")
        name = self.identity(document, key, required=not content)
        if name and labels and "cleared" not in labels and (paths := [*self.texts, *self.features]):
            # Some serialisers write every field of a late label, the absent ones as null.
            content = {} if all(find(document, path) in (None, ABSENT) for path in paths) else content
        return check(({"id": name} if name else {}) | content | labels, task)

    def overlooks_content(self, document: Document) -> bool:
        """Whether what passes for a late label is rather an example whose fields nobody has named."""
        if self.texts or self.features:
            return False
        return self.has_unnamed_content(document)

    def has_unnamed_content(self, document: Document) -> bool:
        named = {
            path.partition(".")[0]
            for path in (self.id or "id", *self.labels, *self.edits, "labels", "targets")
        }
        others = (value for name, value in document.items() if name not in named)
        return any(isinstance(value, dict) or (isinstance(value, str) and " " in value) for value in others)

    def late_label(self, document: Document, task: Task, key: bytes | None) -> Record | None:
        if labels := self.truth(document, task) or self.clearing(document, task, key):
            return check({"id": self.identity(document, key, required=True)} | labels, task)
        paths = (*self.label_paths(task), *self.edits)
        if all(find(document, path) is ABSENT for path in paths):
            raise lacking(document, paths, "--labels-field")
        return None

    def identity(self, document: Document, key: bytes | None, required: bool) -> str | None:
        path = self.id or "id"
        if path != KEY and (value := find(document, path)) is not ABSENT and value is not None:
            return blaming("--id-field", path, as_name, value, "the id")
        if path == KEY and key:
            try:
                return as_name(key.decode(), "the key")
            except UnicodeDecodeError:
                raise BadRecord("the key is not UTF-8 text; give the id's path with --id-field") from None
        if path == KEY:
            raise BadRecord("the record has no key; give the id's path with --id-field")
        if self.id or required:
            raise lacking(document, [path], f"--id-field ({KEY} is the Kafka key)")
        return None

    def content(self, document: Document) -> Document:
        """The text and the features; nothing if the document has none of their fields."""
        if not self.texts and not self.features:
            fields = ("features", "text")
            if all(document.get(field) is None for field in fields):
                return {}
            return {field: document.get(field) for field in (*fields, "weight")}
        content: Document = {}
        if texts := [(path, value) for path in self.texts if (value := find(document, path)) is not ABSENT]:
            content["text"] = "\n".join(text for path, value in texts for text in words(path, value))
        for path in self.features:
            if (value := find(document, path)) is not ABSENT:
                flatten(path, value, content.setdefault("features", {}))
        return content

    def label_paths(self, task: Task) -> tuple[str, ...]:
        return self.labels or (("targets",) if task is Task.REGRESSION else ("labels",))

    def truth(self, document: Document, task: Task) -> Document:
        """The labels, the targets or the edit; nothing if the document tells none."""
        truth = self.whole_truth(document, task)
        for part, path in (("add", self.add), ("remove", self.remove)):
            if path and (labels := blaming(f"--{part}-field", path, self.label_list, find(document, path))):
                truth[part] = labels
        if self.reviewed and blaming(
            "--reviewed-field", self.reviewed, is_set, find(document, self.reviewed)
        ):
            if not truth and not self.add and not self.remove and self.is_emptied(document, task):
                truth["labels"] = []
            truth["reviewed"] = True
        return truth

    def is_emptied(self, document: Document, task: Task) -> bool:
        """Whether the field of all the labels is there, and empty. A null tells nothing."""
        path, *others = self.label_paths(task)
        if others or task is Task.REGRESSION:
            return False
        value = find(document, path)
        return isinstance(value, list | str) and not self.label_list(value)

    def clearing(self, document: Document, task: Task, key: bytes | None) -> Document:
        named = self.is_emptied(document, task) and self.identity(document, key, required=False)
        return {"cleared": True} if named else {}

    def whole_truth(self, document: Document, task: Task) -> Document:
        """The labels or targets; nothing if they are not known yet."""
        paths = self.label_paths(task)
        found = {path: value for path in paths if (value := find(document, path)) is not ABSENT}
        if not found:
            return {}
        first = found.get(paths[0])
        if task is Task.REGRESSION:
            targets = known(first if len(paths) == 1 and isinstance(first, dict) else found, number)
            return {"targets": targets} if targets else {}
        labels: Any
        if len(paths) > 1 or isinstance(first, bool):
            labels = known(found, truth)
            if len(labels) == len(paths):
                return {"labels": [label for label, state in check_labels(labels).items() if state]}  # type: ignore[union-attr]
        else:
            labels = blaming("--labels-field", paths[0], self.label_list, first)
        return {"labels": labels or []} if labels or self.empty_labels == EmptyLabels.NONE else {}

    def label_list(self, value: Any) -> list[str] | dict[str, bool]:
        if isinstance(value, str):
            value = re.split(f"[{re.escape(self.separator)}]", value) if self.separator else [value]
        if isinstance(value, list):
            value = [plain_label(item) if isinstance(item, str) else item for item in value]
            value = [item for item in value if item is not None and item != ""]
        return [] if value is None or value is ABSENT else check_labels(value)


def is_set(flag: Any) -> bool:
    """A flag may also be the name of who set it, or the time."""
    if isinstance(flag, str):
        return flag.strip().lower() not in MISSING and TRUTH.get(
            flag.strip().lower().removesuffix(".0"), True
        )
    return flag is not ABSENT and bool(flag)


def words(path: str, value: Any) -> list[str]:
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    for item in items:
        if not isinstance(item, str) and not is_number(item):
            raise BadRecord(f"{show(path)} holds {kind(item)}; give --text-field the path of a string")
    return [str(item) for item in items]


def known(fields: Document, read: Any) -> Document:
    """The fields that are not empty, those that are strings having been `read`."""
    values = {
        path: blaming("--labels-field", path, read, value.strip()) if isinstance(value, str) else value
        for path, value in fields.items()
        if value != ""
    }
    return {path: value for path, value in values.items() if value is not None}


def blaming(option: str, path: str, function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except BadRecord as reason:
        raise BadRecord(f"{show(path)}: {reason}; check {option}") from None


def lacking(document: Document, paths: Any, option: str, whole: str = "the record") -> BadRecord:
    fields = ", ".join(map(show, list(document)[:8])) + (", ..." if len(document) > 8 else "")
    wanted = " or ".join(map(show, paths[:4]))
    return BadRecord(f"{whole} has no {wanted}; check {option}; it has {fields or 'none'}")
