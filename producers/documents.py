"""Finds values in the user's JSON by dotted paths, and flattens nested ones into features."""

import re
from typing import Any

from isoup.producers.record import (
    MAX_DEPTH,
    MAX_FEATURES,
    MAX_NAME,
    BadRecord,
    as_name,
    check_count,
    show,
)

ABSENT: Any = object()
NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")  # many services send amounts as strings

Document = dict[str, Any]


def find(document: Document, path: str) -> Any:
    """The value at `path`, or ABSENT. A name may hold dots itself.

    In a list, a number picks an item; any other step is taken in every item, so `tags.name` gives a list.
    """
    if path in document:
        return document[path]
    return follow(document, path.split("."), MAX_DEPTH)


def follow(value: Any, steps: list[str], depth: int) -> Any:
    if not steps or value is None:
        return value
    if not depth:
        raise BadRecord(f"the record is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        for end in range(1, len(steps) + 1):
            if (name := ".".join(steps[:end])) in value:
                return follow(value[name], steps[end:], depth - 1)
    elif isinstance(value, list):
        if steps[0].isdecimal():
            return (
                follow(value[int(steps[0])], steps[1:], depth - 1) if int(steps[0]) < len(value) else ABSENT
            )
        items = [item for each in value if (item := follow(each, steps, depth - 1)) is not ABSENT]
        if items or not value:
            return [part for item in items for part in (item if isinstance(item, list) else [item])]
    return ABSENT


def flatten(name: str, value: Any, features: Document, depth: int = MAX_DEPTH) -> None:
    """An object gives a feature for each member, a list of numbers one for each place, other lists a set."""
    if not depth:
        raise BadRecord(f"the record is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict | list):
        as_name(name, "a feature's name")
        for member, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, list) and isinstance(item, str):
                flatten(f"{name}={item}", 1, features, depth)
            else:
                flatten(f"{name}.{member}", item, features, depth - 1)
    elif isinstance(value, str) and len(value) > MAX_NAME:
        raise BadRecord(f"{show(name)} has over {MAX_NAME:,} characters; name it with --text-field")
    else:
        features[name] = float(value) if isinstance(value, str) and NUMERAL.fullmatch(value) else value
        check_count(features, MAX_FEATURES, "features")
