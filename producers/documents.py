"""Finds values in the user's JSON by dotted paths, and reads nested ones as text or as features."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from math import isfinite
from typing import Any

import orjson

from isoup.learners.spelling import evident_value
from isoup.producers.record import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_FEATURES,
    MAX_NAME,
    BadRecord,
    as_name,
    check_count,
    decode,
    is_number,
    kind,
    show,
)

ABSENT: Any = object()
TOO_DEEP = f"the record is nested more than {MAX_DEPTH} deep"
LENIENT = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes NaN and Infinity
FRAMED = "starts with the id of a schema (Avro, Protobuf or JSON Schema); give --schema-registry"
TEXT_MEMBERS = ("plain_text", "text", "insert", "value", "content", "rendered")  # of rich text's nodes
PLAIN = frozenset({str, int, bool, type(None)})

Document = dict[str, Any]


def is_framed(data: bytes) -> bool:
    """Whether it starts as a schema's id does, or its GUID."""
    return len(data) >= 5 and (data[0] == 0 or (data[0] == 1 and len(data) >= 17))


def parse(value: bytes | None) -> Any:
    """The user's JSON; None for a tombstone."""
    if value is None:
        return None
    try:
        return decode(value)
    except BadRecord:
        if is_framed(value):
            raise BadRecord(f"the value {FRAMED}") from None
        if len(value) <= MAX_BYTES and (b"NaN" in value or b"Infinity" in value):
            with suppress(ValueError, TypeError, RecursionError):
                return orjson.loads(orjson.dumps(LENIENT.decode(value.decode())))
        raise


def as_json(value: Any, depth: int = MAX_DEPTH) -> Any:
    """A typed value, of Parquet, Avro or Python, as JSON would hold it."""
    if value is None or isinstance(value, str | int):
        return value
    if not depth:
        raise BadRecord(TOO_DEEP)
    if isinstance(value, dict):
        return {
            str(name): item if type(item) in PLAIN else as_json(item, depth - 1)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [item if type(item) in PLAIN else as_json(item, depth - 1) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    return str(value)


def embedded(value: Any) -> Any:
    """The object or list that a string holds as JSON, or else `value` itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def find(document: Document, path: str, short: bool = False) -> Any:
    """The value at `path`, or ABSENT. A name may hold dots itself, and a string may hold JSON.

    In a list, a number picks an item; any other step is taken in every item, so `tags.name` gives a list.
    With `short`, a name may stand in place of the object that would hold it.
    """
    if path in document:
        return document[path]
    return follow(document, path.split("."), short, MAX_DEPTH) if "." in path else ABSENT


def follow(value: Any, steps: list[str], short: bool, depth: int) -> Any:
    if not steps or value is None:
        return value
    if not depth:
        raise BadRecord(TOO_DEEP)
    value = embedded(value)
    if isinstance(value, dict):
        for end in range(1, len(steps) + 1):
            if (name := ".".join(steps[:end])) in value:
                return follow(value[name], steps[end:], short, depth - 1)
    elif isinstance(value, list):
        if steps[0].isdecimal():
            place = int(steps[0])
            return follow(value[place], steps[1:], short, depth - 1) if place < len(value) else ABSENT
        items = [item for each in value if (item := follow(each, steps, short, depth - 1)) is not ABSENT]
        if items or not value:
            return [part for item in items for part in (item if isinstance(item, list) else [item])]
    elif short and len(steps) == 1:
        return value
    return ABSENT


def fold(name: str) -> str:
    """`Ticket ID` and `ticket_id` name the same column."""
    name = name.strip().casefold()
    return name if name.isalnum() else re.sub(r"[\s_-]+", " ", name)


def joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, map(str.strip, texts)))


def texts_of(path: str, value: Any) -> list[str]:
    """The text of a string, a number, a rich-text document, or a list of them."""
    if isinstance(value, str):
        if not value.startswith('{"') or not is_document(rich := embedded(value)):
            return [value]
        value = rich
    texts = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) or is_number(item):
            texts.append(str(item))
        elif isinstance(item, dict) and ((text := "".join(runs(item)).strip()) or is_document(item)):
            texts.append(text)
        elif item is not None:
            raise BadRecord(f"{show(path)} holds {kind(item)}; give --text-field the path of a string")
    return texts


def is_document(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type", value.get("nodeType")) in ("doc", "document") or any(
        isinstance(value.get(member), list) for member in ("ops", "blocks", "children")
    )


def runs(node: Any, inline: bool = False, depth: int = 4 * MAX_DEPTH) -> Iterator[str]:
    """Rich text without its markup. A style may change inside a word, so only blocks end in a line break."""
    if not depth:
        raise BadRecord(f"the text is nested more than {4 * MAX_DEPTH} deep")
    if isinstance(node, list):
        for child in node:
            yield from runs(child, inline, depth - 1)
    elif isinstance(node, dict):
        for member in TEXT_MEMBERS:
            if isinstance(node.get(member), str):
                inline = inline or node.get("type", node.get("nodeType")) == "text"
                yield node[member] if inline else f"\n{node[member]}\n"
                return
        for member, child in node.items():
            if member not in ("marks", "markDefs", "entityMap"):
                yield from runs(child, member in ("children", "ops"), depth - 1)
        yield "\n"


def flatten(name: str, value: Any, features: Document, verbatim: bool, depth: int = MAX_DEPTH) -> None:
    """An object gives a feature for each member, a list of numbers one for each place, other lists a set.

    A string that is evidently a number, a truth value or a date becomes one, unless `verbatim`.
    """
    if not depth:
        raise BadRecord(TOO_DEEP)
    if isinstance(value, dict | list):
        as_name(name, "a feature's name")
        for member, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, list) and isinstance(item, str):
                flatten(f"{name}={item}", 1, features, verbatim, depth)
            else:
                flatten(f"{name}.{member}", item, features, verbatim, depth - 1)
    elif isinstance(value, str) and len(value) > MAX_NAME:
        raise BadRecord(f"{show(name)} has over {MAX_NAME:,} characters; name it with --text-field")
    else:
        features[name] = evident_value(value) if isinstance(value, str) and not verbatim else value
        check_count(features, MAX_FEATURES, "features")
