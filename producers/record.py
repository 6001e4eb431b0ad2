"""The checks that an example record must pass, and their limits. Each stands here alone."""

from collections.abc import Collection, Iterator
from math import hypot
from typing import Any

import orjson

from isoup.learners.label_names import plain_label
from isoup.learners.records import (
    CONTROL_FIELDS,
    MAX_MAGNITUDE,
    MAX_WEIGHT,
    TRUTH_FIELDS,
    Amendment,
    Record,
    Schema,
)
from isoup.learners.settings import Task
from isoup.learners.spelling import check_fields

MAX_BYTES = 1_000_000  # of JSON; within Kafka's default limit on a message
MAX_DEPTH = 32  # of objects and lists
MAX_FEATURES = 50_000  # in one record
MAX_LABELS = 50_000  # or targets, in one record
MAX_NAME = 1_000  # characters of an id, a name or a nominal value
MAX_DESCRIPTION = 10_000  # characters
MAX_AMENDED = 1_000  # labels that one amendment renames or retires
ID_ROOM = 64  # bytes that a row of a file leaves for its number

COMMON_FIELDS = frozenset({"id", "features", "text", "labels", "targets", "weight", "hold"})
USUAL_FIELDS = COMMON_FIELDS | {"cleared"}
EXAMPLE_FIELDS = COMMON_FIELDS | TRUTH_FIELDS | {"fields"}
KINDS = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}


class BadRecord(ValueError):  # noqa: N818
    """The message is the reason, on one short line."""


def parse(value: bytes | None, task: Task) -> Record:
    """The record in a Kafka message's value."""
    return check(decode(value), task)


def decode(value: bytes | None) -> Any:
    if value is None:
        raise BadRecord("a tombstone (a record with no value)")
    check_size(value)
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError as error:
        raise BadRecord(f"not valid JSON: {error.msg} at character {error.pos}") from None


def encode(record: Record, limit: int = MAX_BYTES) -> bytes:
    """The JSON of a checked record, unless it is too large."""
    try:
        value = orjson.dumps(record)
    except orjson.JSONEncodeError as error:
        raise BadRecord(f"not valid JSON: {error}") from None
    check_size(value, limit)
    return value


def admit(row: Any, task: Task) -> Record:
    """A file's row as a record that `parse` will accept once it has its id."""
    record = check(row, task)
    encode(record, MAX_BYTES - ID_ROOM)
    return record


def check_size(value: bytes, limit: int = MAX_BYTES) -> None:
    if len(value) > limit:
        raise BadRecord(f"the record has {len(value):,} bytes; the limit is {limit:,}")


def check(record: Any, task: Task) -> Record:
    """`record`, changed in place to its plain form: names are strings, and null and unknown fields go."""
    if type(record) is not dict:
        raise BadRecord(f"a record must be an object, not {kind(record)}")
    usual = USUAL_FIELDS if record.get("cleared") is True and task is not Task.REGRESSION else COMMON_FIELDS
    if not usual.issuperset(record) or None in record.values():
        drop_unused(record)
        if not EXAMPLE_FIELDS.issuperset(record):
            return check_control(record)
        check_edit(record, task)
        check_object(record.get("fields", {}), "fields")
    if "id" in record:
        record["id"] = as_name(record["id"], "the id")
    if "labels" in record:
        if task is Task.REGRESSION:
            raise BadRecord("labels in a regression stream: send targets, or drop --task regression")
        record["labels"] = check_labels(record["labels"])
    if "targets" in record:
        if task is not Task.REGRESSION:
            raise BadRecord("targets in a classification stream: send labels, or use --task regression")
        record["targets"] = check_targets(record["targets"])
    if "weight" in record and not (is_number(record["weight"]) and 0 <= record["weight"] <= MAX_WEIGHT):
        raise BadRecord(f"the weight must be a number from 0 to {MAX_WEIGHT:,.0f}")
    if "hold" in record and type(record["hold"]) is not bool:
        raise BadRecord("hold must be true or false")
    if "text" in record and type(record["text"]) is not str:
        raise BadRecord(f"text must be a string, not {kind(record['text'])}")
    if "features" in record:
        check_features(record["features"])
    elif "text" not in record:
        if TRUTH_FIELDS.isdisjoint(record):
            raise BadRecord("the record has no features, text or labels")
        if "id" not in record:
            raise BadRecord("a late label needs the id of its example")
    return record  # type: ignore[return-value]


def drop_unused(record: dict[str, Any]) -> None:
    """A misspelt field is refused, since passing over it would lose its data without a word."""
    for key in list(record):
        if record[key] is None:
            del record[key]
        elif key not in EXAMPLE_FIELDS and key not in CONTROL_FIELDS:
            for meant in (key.lower(), f"{key.lower()}s"):
                if meant in COMMON_FIELDS and meant not in record:
                    raise BadRecord(f"unknown field {key!r}; did you mean {meant!r}?")
            check_depth(record.pop(key))


def check_edit(record: dict[str, Any], task: Task) -> None:
    """An edit that comes with labels is applied to them."""
    for flag in ("reviewed", "cleared"):
        if type(record.get(flag, False)) is not bool:
            raise BadRecord(f"{flag} must be true or false")
    for part in ("add", "remove"):
        if type(record.get(part)) is dict:
            raise BadRecord(f"{part} must be a list of labels, not an object")
        if part in record:
            record[part] = check_labels(record[part])
    add, remove = record.get("add", []), record.get("remove", [])
    if both := set(add).intersection(remove):
        raise BadRecord(f"the label {show(min(both))} is both added and removed")
    if task is Task.REGRESSION and (add or remove or record.get("reviewed") or record.get("cleared")):
        raise BadRecord("an edit of labels in a regression stream: send targets")
    if "labels" in record:
        labels = check_labels(record["labels"])
        edit = dict.fromkeys(record.pop("add", ()), True) | dict.fromkeys(record.pop("remove", ()), False)
        if isinstance(labels, list):
            record["labels"] = [name for name, state in (dict.fromkeys(labels, True) | edit).items() if state]
        elif labels or edit:
            record["labels"] = labels | edit
        elif record.get("reviewed"):
            del record["labels"]
    elif (add or remove or record.get("reviewed")) and "id" not in record:
        raise BadRecord("an edit needs the id of its example")


def check_object(value: Any, what: str) -> None:
    if type(value) is not dict:
        raise BadRecord(f"{what} must be an object, not {kind(value)}")
    check_depth(value)


def check_depth(field: Any) -> None:
    level = [field]
    for _ in range(MAX_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    raise BadRecord(f"the record is nested more than {MAX_DEPTH} deep")


def check_control(record: dict[str, Any]) -> Record:
    if len(record) > 1:
        raise BadRecord("a schema, a flush or an amendment must be a record of its own")
    if "flush" in record:
        if record["flush"] is not True:
            raise BadRecord("flush must be true")
        return {"flush": True}
    if "amend" in record:
        return {"amend": check_amendment(record["amend"])}
    return {"schema": check_schema(record["schema"])}


def check_amendment(amendment: Any) -> Amendment:
    kinds: Any = {
        "erase": list,
        "retire": list,
        "rename": dict,
        "undo_from": int | float,
        "undo_to": int | float,
    }
    if type(amendment) is not dict or not all(
        isinstance(value, kinds.get(key, ())) for key, value in amendment.items()
    ):
        raise BadRecord("an amendment must be as `isoup amend` writes it")
    amendment["erase"] = [as_name(id, "an id") for id in amendment.get("erase", ())]
    amendment["retire"] = [*map(as_label, amendment.get("retire", ()))]
    amendment["rename"] = {as_label(old): as_label(new) for old, new in amendment.get("rename", {}).items()}
    check_count([*amendment["retire"], *amendment["rename"]], MAX_AMENDED, "labels")
    return amendment  # type: ignore[return-value]


def check_schema(schema: Any) -> Schema:
    """A label that is described is thereby declared."""
    if type(schema) is not dict or not schema.keys() <= Schema.__optional_keys__:
        raise BadRecord("a schema must be an object with labels, features or descriptions")
    for part in ("descriptions", "fields"):
        check_object(schema.get(part, {}), f"the schema's {part}")
    try:
        check_fields(schema.get("fields", {}))
    except ValueError:
        raise BadRecord("the schema's fields are not as `isoup replay` writes them") from None
    for part in ("labels", "features"):
        if type(schema.get(part, [])) is not list:
            raise BadRecord(f"the schema's {part} must be a list, not {kind(schema[part])}")
    if described := schema.get("descriptions"):
        for label, text in described.items():
            if text is not None and not (type(text) is str and len(text) <= MAX_DESCRIPTION):
                raise BadRecord(f"describe {show(label)} in a string of up to {MAX_DESCRIPTION:,} characters")
        schema["descriptions"] = {as_label(label): text for label, text in described.items() if text}
        schema["labels"] = [*schema.get("labels", []), *described]
    for part, limit, name_of in (("labels", MAX_LABELS, as_label), ("features", MAX_FEATURES, as_name)):
        if part in schema:
            schema[part] = list(dict.fromkeys(name_of(name, "a name in the schema") for name in schema[part]))
            check_count(schema[part], limit, part)
    return schema  # type: ignore[return-value]


def check_features(features: Any) -> None:
    if type(features) is not dict:
        raise BadRecord(f"features must be an object, not {kind(features)}")
    check_count(features, MAX_FEATURES, "features")
    # Sums bound their terms, so most records need no Python loop.
    if len("".join(features)) > MAX_NAME and max(map(len, features)) > MAX_NAME:
        raise BadRecord(f"a feature's name is longer than {MAX_NAME:,} characters")
    try:
        if hypot(*features.values()) <= MAX_MAGNITUDE:
            return
    except (TypeError, OverflowError):
        pass
    for name, value in features.items():
        if isinstance(value, str):
            if len(value) > MAX_NAME:
                raise BadRecord(f"feature {show(name)} has over {MAX_NAME:,} characters; send it as text")
        elif isinstance(value, int | float):
            if not abs(value) <= MAX_MAGNITUDE:
                raise BadRecord(f"feature {show(name)} is beyond ±{MAX_MAGNITUDE:g}")
        elif value is not None:
            raise BadRecord(
                f"feature {show(name)} must be a number, string, boolean or null, not {kind(value)}"
            )


def check_labels(labels: Any) -> list[str] | dict[str, bool]:
    if type(labels) is list:
        if len(labels) == 1:
            return [as_label(labels[0])]
        check_count(labels, MAX_LABELS, "labels")
        if is_vector(labels):
            return [str(place) for place, flag in enumerate(labels) if flag]
        return list({as_label(label): None for label in labels})
    if type(labels) is not dict:
        return [as_label(labels)]
    check_count(labels, MAX_LABELS, "labels")
    for name, state in labels.items():
        if state not in (True, False, None):
            raise BadRecord(f"label {show(name)} must be true, false or null")
    return {as_label(name): bool(state) for name, state in labels.items() if state is not None}


def is_vector(labels: list[Any]) -> bool:
    """Whether a list is of 0 and 1, and repeats one, as a list of names would not."""
    return all(label in (0, 1) for label in labels) and len(set(labels)) < len(labels)


def check_targets(targets: Any) -> dict[str, float]:
    if type(targets) is not dict:
        raise BadRecord(f"targets must be an object, not {kind(targets)}")
    check_count(targets, MAX_LABELS, "targets")
    for name, value in targets.items():
        if value is not None and not (is_number(value) and abs(value) <= MAX_MAGNITUDE):
            raise BadRecord(f"target {show(name)} must be a number within ±{MAX_MAGNITUDE:g}")
    return {as_label(name, "a target's name"): value for name, value in targets.items() if value is not None}


def check_count(items: Collection[Any], limit: int, what: str) -> None:
    if len(items) > limit:
        raise BadRecord(f"the record has {len(items):,} {what}; the limit is {limit:,}")


def as_label(value: Any, what: str = "a label") -> str:
    return as_name(plain_label(value) if type(value) is str else value, what)


def as_name(value: Any, what: str) -> str:
    """A string, or a number as it is written: 7, 7.0 and "7" name the same thing."""
    if type(value) is str:
        if 0 < len(value) <= MAX_NAME:
            return value
        raise BadRecord(f"{what} is longer than {MAX_NAME:,} characters" if value else f"{what} is empty")
    if not is_number(value):
        raise BadRecord(f"{what} must be a string or a number, not {kind(value)}")
    if isinstance(value, int):
        return str(value)
    if not abs(value) < 2**53:  # parsing has rounded it, so that two names could become one
        raise BadRecord(f"{what} is too large a number; send it as a string")
    return str(int(value) if value.is_integer() else value)


def schema_records(schema: Schema) -> Iterator[Record]:
    """`schema` as one record or, where it is past the limits, as several that declare it in order."""
    labels, features = schema.get("labels", []), schema.get("features", [])
    whole: Schema = {"labels": labels, "features": features}
    if described := schema.get("descriptions"):
        whole["descriptions"] = {label: described[label] for label in labels if label in described}
    few = len(labels) <= MAX_LABELS and len(features) <= MAX_FEATURES
    if "fields" in schema:
        whole["fields"] = schema["fields"]
    if few and len(orjson.dumps({"schema": whole})) <= MAX_BYTES:
        yield {"schema": whole}
        return
    half = (len(labels) + len(features)) // 2
    cut = max(half - len(labels), 0)
    yield from schema_records(whole | {"labels": labels[:half], "features": features[:cut]})
    yield from schema_records(whole | {"labels": labels[half:], "features": features[cut:]})


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def kind(value: Any) -> str:
    return KINDS.get(type(value), "a number" if is_number(value) else type(value).__name__)


def show(text: str) -> str:
    """A user's text, quoted and cut to fit in a message."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
