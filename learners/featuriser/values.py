"""A record's features as numbers, by the types that their columns had when the model learnt them."""

import math
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any

from isoup.learners.featuriser.vocabulary import Vocabulary
from isoup.learners.records import MAX_MAGNITUDE, Features
from isoup.learners.spelling import ANY_NUMBERS, Dates, Numbers, UnclearError, cell_value

# In a column of neither type, a string is read as a table's cell would be.
CATEGORY = "category"  # every value is a name, even 7 or 02139
MIXED = "mixed"  # only the values that the model knows as names are


def numeric(features: Features) -> dict[str, float]:
    """A nominal value is `name=value` with the value 1, and a missing one is NaN."""
    if all_numbers(features):
        return features
    numbers = {}
    for name, value in features.items():
        if isinstance(value, str):
            numbers[f"{name}={value}"] = 1.0
        else:
            numbers[name] = math.nan if value is None else value
    return numbers


def all_numbers(features: Features) -> bool:
    try:
        sum(features.values())  # the quickest test
    except TypeError:
        return False
    return True


def column_types(names: Collection[str], read_from_text: bool) -> dict[str, str]:
    """The types of the columns whose values could be mistaken, given the names that a model has learnt.

    If its examples were `read_from_text`, what looked like a number was one, even in a column of words.
    """
    types = {}
    for name in names:
        column, nominal, value = name.partition("=")
        if nominal and column not in types:
            if not is_word(value):
                types[column] = MIXED if column in names else CATEGORY
            elif not read_from_text and column not in names:
                types[column] = CATEGORY
    return types


def is_word(text: str) -> bool:
    try:
        return isinstance(cell_value(text.strip(), ANY_NUMBERS, Dates()), str)
    except UnclearError:
        return False


def typed(features: Features, fields: dict[str, Any], known: Vocabulary) -> Features:
    """`features` with each value in the type of its column."""
    types = fields["types"]
    if all_numbers(features) and types.keys().isdisjoint(features.keys()):
        return features
    result = dict(features)
    for name, value in features.items():
        if value is not None and (kind := types.get(name)):
            spelt = spellings(value)
            learnt = [text for text in spelt if f"{name}={text}" in known]
            if learnt or (kind == CATEGORY and value != ""):
                result[name] = (learnt or spelt)[0]
                continue
        if isinstance(value, str):
            day = fields.get("days", {}).get(name)
            result[name] = string_value(value, fields.get("decimal", "."), fields.get("date_format"), day)
    return result


def spellings(value: float | str) -> tuple[str, ...]:
    if isinstance(value, bool):
        return str(value).lower(), str(value), str(value).upper()
    return (str(value).removesuffix(".0") if isinstance(value, float) else str(value),)


@lru_cache(maxsize=2**12)
def string_value(text: str, mark: str, pattern: str | None, day: str | None) -> float | str | None:
    """What could be read in two ways is read as the model's file wrote it."""
    cell = text.strip()
    with suppress(UnclearError):
        value = cell_value(cell, Numbers([cell], mark), Dates((), pattern, day))
        return value if not isinstance(value, float) or abs(value) <= MAX_MAGNITUDE else cell
    return cell
