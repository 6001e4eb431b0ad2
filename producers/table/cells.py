"""What a table's cells hold, as its first rows show. A cell that could be read in two ways is refused."""

import re
from collections.abc import Callable
from unicodedata import east_asian_width

from isoup.learners.spelling import AMOUNT, Dates, Numbers, UnclearError, cell_value
from isoup.producers.record import BadRecord, show

WORD = re.compile(r"(?<!\S)\S*?[^\W\d]{2}")
THAI_TO_KHMER = re.compile("[\u0e00-\u109f\u1780-\u17ff]")


def value_reader(sample: list[str], numbers: Numbers, dates: Dates) -> Callable[[str], float | str | None]:
    """What is no number, boolean, date or missing value is a nominal value, but not among fractions."""
    amounts = [
        amount["digits"] for amount in map(AMOUNT.fullmatch, sample) if amount and numbers.marks(amount)
    ]
    measured = len(amounts) * 2 > sum(map(bool, sample)) and not all(map(str.isdecimal, amounts))

    def read(cell: str) -> float | str | None:
        try:
            value = cell_value(cell, numbers, dates)
        except UnclearError as reason:
            raise BadRecord(f"{show(cell)} {reason}") from None
        if measured and isinstance(value, str):
            raise BadRecord(f"{show(cell)} is not a number, unlike the rest of its column")
        return value

    return read


def count_words(cell: str) -> float:
    """In a script without spaces, a word has about two ideographs or syllables, or five letters."""
    spaced = len(WORD.findall(cell))
    if cell.isascii():
        return spaced
    wide = sum(char.isalpha() and east_asian_width(char) == "W" for char in cell)
    return max(spaced, wide / 2 + len(THAI_TO_KHMER.findall(cell)) / 5)


def is_prose(sample: list[str]) -> bool:
    """Whether a column's cells mostly differ, and have three words or more."""
    cells = [cell for cell in sample if cell]
    return len(set(cells)) * 2 > len(cells) and sum(map(count_words, cells)) >= 3 * len(cells)


def is_zero(cell: str) -> bool:
    return bool(cell) and cell.lower().strip(" 0.,+-%$€£") in ("", "false", "e")


def looks_like_data(first: list[str], rows: list[list[str]]) -> bool:
    """Whether the row that should be the header is like the `rows` below it."""
    if all(AMOUNT.fullmatch(cell) for cell in first if cell):
        return True
    alike = False
    for place, cell in enumerate(first):
        if not cell or not (below := [row[place] for row in rows if row[place]]):
            continue
        if all(map(AMOUNT.fullmatch, below)):
            if not AMOUNT.fullmatch(cell):
                return False
            alike = alike or cell in below
        elif is_prose(below):
            if count_words(cell) < 3:
                return False
            alike = True
        else:
            alike = alike or cell in below
    return alike
