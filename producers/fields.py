"""Turns the user's own JSON into example records, by dotted paths to its fields.

A reason for refusing a record names the option that would fix it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import Any

from isoup.learners.records import Record
from isoup.learners.settings import Task
from isoup.producers.changes import (
    ENVELOPE_FIELDS,
    ENVELOPE_PATHS,
    UNCHANGED,
    is_unchanged,
    payload_of,
    row_of,
)
from isoup.producers.documents import (
    ABSENT,
    FRAMED,
    Document,
    embedded,
    find,
    flatten,
    fold,
    is_framed,
    joined,
    parse,
    texts_of,
)
from isoup.producers.label_values import (
    Labels,
    LabelValues,
    flag_of,
    from_field,
    from_fields,
    is_blank,
    items_of,
    names,
)
from isoup.producers.record import MAX_NAME, BadRecord, as_name, check, kind, show
from isoup.producers.values import number

KEY = "@key"  # in place of the id's path: the Kafka key


class EmptyLabels(StrEnum):
    UNLABELLED = "unlabelled"
    NONE = "none"


def option(name: str, default: Any = None) -> Any:
    return field(default=default, metadata={"option": name})


@dataclass(frozen=True)
class Mapping:
    """A field that is not given has the name that it has in an example record."""

    id: str | None = option("--id-field")  # a path, KEY, or a path that starts with KEY
    texts: tuple[str, ...] = option("--text-field", ())
    features: tuple[str, ...] = option("--feature-field", ())
    labels: tuple[str, ...] = option("--labels-field", ())  # one field with them all, or several
    separator: str | None = option("--label-separator")  # characters, each of which parts labels in a string
    empty_labels: EmptyLabels | None = None  # by default, unlabelled
    add: str | None = option("--add-field")
    remove: str | None = option("--remove-field")
    reviewed: str | None = option("--reviewed-field")
    label_values: LabelValues | None = None  # by default, as the values show
    keep: tuple[str, ...] = option("--keep-field", ())

    # What a saved model adds.
    inherited: frozenset[str] = field(default=frozenset(), compare=False)  # its paths, which may be absent
    columns: frozenset[str] = field(default=frozenset(), compare=False)  # features to take with no option
    verbatim: bool = field(default=False, compare=False)  # it reads strings by its own column types

    @cached_property
    def edits(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.add, self.remove, self.reviewed)))

    @cached_property
    def contents(self) -> tuple[str, ...]:
        return self.texts + self.features

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return (*filter(None, [self.id]), *self.contents, *self.labels, *self.edits, *self.keep)

    @cached_property
    def names_envelope(self) -> bool:
        return any(f"{path}.".startswith(ENVELOPE_PATHS) for path in self.paths)

    def label_paths(self, task: Task) -> tuple[str, ...]:
        return self.labels or (("targets",) if task is Task.REGRESSION else ("labels",))

    def example(self, key: Any, value: Any, task: Task) -> Record | None:
        """The checked record for a message of the input topic, perhaps with no id; None if it tells nothing.

        The key and the value are bytes, or are decoded already.
        """
        document = parse(value) if isinstance(value, bytes) else value
        return self.new_ticket(document, task) or self.record(document, task, key, live=True)

    @cached_property
    def further_fields(self) -> frozenset[str] | None:
        """What a `new_ticket` lacks; None if these options never read one."""
        flat = (
            self.texts and len(self.labels) < 2 and not any("." in path or path == KEY for path in self.paths)
        )
        simple = not (self.features or self.keep or self.columns or self.empty_labels or self.names_envelope)
        simple = simple and self.inherited.isdisjoint(self.edits)
        return frozenset({*ENVELOPE_FIELDS, *self.edits}) if flat and simple else None

    def new_ticket(self, document: Any, task: Task) -> Record | None:
        """As `record`, but far quicker, for the commonest message: an id, plain texts and no labels."""
        further = self.further_fields
        if (
            further is None
            or type(document) is not dict
            or task is Task.REGRESSION
            or not further.isdisjoint(document)
        ):
            return None
        name, labels = (
            document.get(self.id or "id"),
            document.get(self.labels[0] if self.labels else "labels", ABSENT),
        )
        emptied = labels == []
        if not (emptied or labels is None or (labels is ABSENT and not self.inherited)):
            return None
        texts = [document.get(path) for path in self.texts]
        for text in texts:
            if type(text) is not str or text.startswith('{"') or text in UNCHANGED:
                return None
        if type(name) is not int and not (type(name) is str and 0 < len(name) <= MAX_NAME):
            return None
        record: Record = {"id": str(name), "text": joined(texts)}  # type: ignore[arg-type]
        return record | {"cleared": True} if emptied else record

    def label(self, key: Any, value: Any, task: Task) -> Record | None:
        """The late label or the edit in a message of the labels topic; None if it tells nothing."""
        document = self.opened(parse(value) if isinstance(value, bytes) else value)
        if document is None:
            return None
        if not isinstance(document, dict):  # bare labels, under the key of their example
            return replace(self, id=KEY, labels=("labels",)).label(key, {"labels": document}, task)
        if truth := self.truth(document, task) or self.clearing(document, task, key):
            return check({"id": self.identity(document, key, required=True)} | truth, task)
        paths = (*self.label_paths(task), *self.edits)
        if all(find(document, path) is ABSENT for path in paths):
            raise lacking(document, paths, "--labels-field")
        return None

    def record(self, value: Any, task: Task, key: Any = None, live: bool = False) -> Record | None:
        """On a `live` topic an example may come again, and empty labels may then take back those it had."""
        if (document := self.opened(value)) is None:
            return None
        if not isinstance(document, dict):
            raise BadRecord(f"a record must be an object, not {kind(document)}")
        found = self.found(document, self.contents or ("text", "features"))
        partial = any(map(is_unchanged, found.values()))  # the version that is held has all of it
        content, truth = {} if partial else self.content(document, found), self.truth(document, task)
        if truth and None in found.values() and self.is_unfilled(found, live):
            content = {} if self.identity(document, key, required=False) else content
        if live and not truth and (content or partial or not self.has_unnamed_content(document)):
            truth = self.clearing(document, task, key)
        if not content and not truth and (partial or self.found(document, self.edits)):
            return None
        if (
            not content
            and not partial
            and (not truth or (not self.contents and self.has_unnamed_content(document)))
        ):
            raise lacking(document, self.contents or ["text", "features"], "--text-field or --feature-field")
        name = self.identity(document, key, required=not content)
        return check(({"id": name} if name else {}) | content | truth, task)

    def is_unfilled(self, found: Document, live: bool) -> bool:
        """Serialisers write every field of a late label: the absent ones as null, or Protobuf's as zero."""
        if live and self.texts and all(found.get(path) is None for path in self.texts):
            return not any(found.values())
        return all(value is None for value in found.values())

    def question(self, value: Any, task: Task, alone: bool = True) -> Record | None:
        """The record to answer, whatever its labels. Unless it stands `alone`, it needs its id, and is None
        where it has nothing to answer: a delete, or a late label."""
        document = self.opened(value)
        if document is None and not alone:
            return None
        if not isinstance(document, dict):
            raise BadRecord(f"a record must be an object, not {kind(document)}")
        found = self.found(document, self.contents or ("text", "features"))
        content = self.content(
            document, {path: item for path, item in found.items() if not is_unchanged(item)}
        )
        late = not alone and found and self.is_unfilled(found, live=False)
        if content and not (late and any(self.found(document, self.label_paths(task)).values())):
            name = None if alone else self.identity(document, None, required=False)
            return check(({"id": name} if name else {}) | content, task)
        if alone or not (found or self.found(document, (*self.label_paths(task), *self.edits))):
            wanted = self.contents or ["text", "features", *sorted(self.columns)[:2]]
            raise lacking(document, wanted, "--text-field or --feature-field")
        if not self.contents and self.has_unnamed_content(document):
            raise lacking(document, ["text", "features"], "--text-field or --feature-field")
        return None

    def opened(self, value: Any) -> Any:
        """What the paths lead into; None for a delete. They may start at the row, or at an envelope of it."""
        payload = payload_of(embedded(value))
        if (document := row_of(payload)) is None:
            return None
        if self.names_envelope and isinstance(payload, dict):
            document = {"payload": payload} | payload
        if self.inherited and isinstance(document, dict) and (absent := self.inherited - document.keys()):
            folded = {fold(name): value for name, value in document.items()}  # as a table's header is matched
            document = document | {path: folded[fold(path)] for path in absent if fold(path) in folded}
        return document

    @staticmethod
    def found(document: Document, paths: tuple[str, ...], short: bool = False) -> Document:
        found = {}
        for path in paths:
            if (value := document[path] if path in document else find(document, path, short)) is not ABSENT:
                found[path] = value
        return found

    def has_unnamed_content(self, document: Document) -> bool:
        """Whether what passes for a late label is rather an example whose fields nobody has named."""
        named = {path.partition(".")[0] for path in (*self.paths, "id", "labels", "targets")}
        others = (value for name, value in document.items() if name not in named)
        return any(isinstance(value, dict) or (isinstance(value, str) and " " in value) for value in others)

    def identity(self, document: Document, key: Any, required: bool) -> str | None:
        path = self.id or "id"
        optional = not required and (not self.id or path in self.inherited)
        if path.startswith(KEY) and path.partition(".")[0] == KEY:
            return None if optional and not key else id_in_key(key, path)
        if (value := find(document, path)) is not ABSENT and value is not None:
            return blaming("--id-field", path, as_name, value, "the id")
        if optional:
            return as_name(document["id"], "the id") if document.get("id") is not None else None
        raise lacking(document, [path], f"--id-field ({KEY} is the Kafka key)")

    def content(self, document: Document, found: Document) -> Document:
        """The text and the features; nothing if the document has none of their fields."""
        content: Document = {}
        if not self.contents or self.is_example(document, found):
            if document.get("features") is not None or document.get("text") is not None:
                content = {name: document.get(name) for name in ("features", "text", "weight")}
            if content.get("text") is not None:
                content["text"] = joined(texts_of("text", content["text"]))
        elif texts := [texts_of(path, found[path]) for path in self.texts if path in found]:
            content["text"] = joined(chain.from_iterable(texts))
        features: Document = {}
        for path in self.features:
            if path in found:
                flatten(path, found[path], content.setdefault("features", features), self.verbatim)
        if self.columns and content.get("features") is None:
            for name in document:
                if name in self.columns:
                    flatten(name, document[name], features, self.verbatim)
                    content["features"] = features
        if content and self.keep:
            kept = self.found(document, self.keep).items()
            content["fields"] = {path: value for path, value in kept if not is_unchanged(value)}
        return content

    def is_example(self, document: Document, found: Document) -> bool:
        """Whether a model's paths, of which `found` are there, have met an example record instead."""
        if not self.inherited.issuperset(self.contents):
            return False
        return not found or (found.keys() == {"text"} and isinstance(document.get("features"), dict))

    def truth(self, document: Document, task: Task) -> Document:
        """The labels, the targets or the edit; nothing if the document tells none."""
        truth = self.whole_truth(document, task)
        if not self.edits:
            return truth
        for part, path in (("add", self.add), ("remove", self.remove)):
            if path and (value := find(document, path, True)) is not ABSENT and not is_unchanged(value):
                items = items_of(value, self.separator)
                truth |= {part: blaming(f"--{part}-field", path, names, items)} if items else {}
        if self.reviewed and is_set(find(document, self.reviewed)):
            if not truth and not self.add and not self.remove and self.is_emptied(document, task):
                truth["labels"] = []
            truth["reviewed"] = True
        return truth

    def whole_truth(self, document: Document, task: Task) -> Document:
        paths = self.label_paths(task)
        found = self.found(document, paths, short=len(paths) == 1 and task is not Task.REGRESSION)
        first = found.get(paths[0])
        if not found or is_unchanged(first):
            return {}
        if task is Task.REGRESSION:
            targets = known_targets(first if len(paths) == 1 and isinstance(first, dict) else found)
            return {"targets": targets} if targets else {}
        labels: Labels | None
        form = self.label_values
        if len(paths) > 1 or isinstance(first, bool) or (is_flags(form) and flag_of(first) is not None):
            labels = from_fields(found, len(paths), self.separator, form)
        else:
            labels = blaming("--labels-field", paths[0], from_field, first, self.separator, form)
        if labels is None and self.empty_labels != EmptyLabels.NONE:
            return {}
        return {"labels": labels or []}

    def is_emptied(self, document: Document, task: Task) -> bool:
        """Whether the field of all the labels is there, and empty. A null tells nothing."""
        path, *others = self.label_paths(task)
        if others or task is Task.REGRESSION:
            return False
        value = find(document, path)
        return isinstance(value, list | str) and not items_of(value, self.separator)

    def clearing(self, document: Document, task: Task, key: Any) -> Document:
        named = self.is_emptied(document, task) and self.identity(document, key, required=False)
        return {"cleared": True} if named else {}


def id_in_key(key: Any, path: str) -> str:
    """A key of one field, in Kafka Connect's envelope or not, stands for that field."""
    if key is None or key == b"":
        raise BadRecord("the record has no key; give the id's path with --id-field")
    if isinstance(key, bytes):
        if is_framed(key):
            raise BadRecord(f"the key {FRAMED}")
        try:
            key = key.decode()
        except UnicodeDecodeError:
            raise BadRecord("the key is not UTF-8 text; give the id's path with --id-field") from None
    value = payload_of(embedded(key))
    if path != KEY:
        if (value := find({KEY: value}, path)) is ABSENT:
            raise BadRecord(f"the key has no {show(path.removeprefix(KEY + '.'))}; check --id-field")
    elif isinstance(value, dict | list):
        value = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else key
    return blaming("--id-field", path, as_name, value, "the key")


def is_flags(form: LabelValues | None) -> bool:
    return form in (LabelValues.FLAGS, LabelValues.SIGNS)


def is_set(flag: Any) -> bool:
    """A flag may also be the name of who set it, or the time."""
    return flag is not ABSENT and bool(flag) and not is_blank(flag) and flag_of(flag) not in (0, -1)


def known_targets(fields: Document) -> Document:
    values = {
        path: blaming("--labels-field", path, number, value.strip()) if isinstance(value, str) else value
        for path, value in fields.items()
        if value != ""
    }
    return {path: value for path, value in values.items() if value is not None}


def blaming(option: str, path: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except BadRecord as reason:
        advice = "" if not option or "--" in str(reason) else f"; check {option}"
        raise BadRecord(f"{show(path)}: {reason}{advice}") from None


def lacking(document: Any, paths: Any, option: str, whole: str = "the record") -> BadRecord:
    fields = ", ".join(map(show, list(document)[:8])) + (", ..." if len(document) > 8 else "")
    wanted = " or ".join(map(show, paths[:4]))
    return BadRecord(f"{whole} has no {wanted}; check {option}; it has {fields or 'none'}")
