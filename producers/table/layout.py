"""Finds a table's separator and header from its first lines."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from isoup.producers.documents import fold
from isoup.producers.reading import SAMPLE_ROWS
from isoup.producers.record import MAX_BYTES, BadRecord
from isoup.producers.table.columns import MAX_COLUMNS
from isoup.producers.table.rows import Rows

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 300_000
TITLE_ROWS = 30  # the most that may stand above the header


class Layout(NamedTuple):
    separator: str
    header: int  # the rows above it
    width: int


def check_width(line: str) -> None:
    if (width := 1 + max(map(line.count, SEPARATORS))) > MAX_COLUMNS:
        raise BadRecord(f"the row has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def take_sample(lines: Iterator[str]) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in islice(lines, SAMPLE_ROWS):
        if not sample or len(line) > MAX_BYTES:  # a shorter row may be one long text
            check_width(line)
        sample.append(line)
        size += len(line)
        if size > SAMPLE_CHARACTERS and len(sample) > 3:
            break
    return sample


def sample_rows(lines: list[str], separator: str, width: int = 0) -> list[list[str]]:
    """As many rows as can be read; what is wrong with the next is reported when its turn comes."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(Rows(lines, separator, width, strict=False))
    return rows


def find_layout(lines: list[str], wanted: Collection[str], width: int = 0) -> Layout:
    """The header is the first row that names the `wanted` columns or, failing that, every column in use.

    With a `width`, there is no header, and the rows have so many cells.
    """
    if width:
        fits = {
            mark: sum(len(row) == width for row in sample_rows(lines, mark, width)) for mark in SEPARATORS
        }
        return Layout(max(fits, key=fits.__getitem__), 0, width)
    folded = set(map(fold, wanted))
    options = []
    for separator in [mark for mark in SEPARATORS if any(mark in line for line in lines)] or ",":
        rows = sample_rows(lines, separator)
        filled = [[place for place, cell in enumerate(row) if cell] for row in rows]
        widths = Counter(len(row) for row, places in zip(rows, filled, strict=True) if places)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        used = len(
            {place for row, places in zip(rows, filled, strict=True) if len(row) == width for place in places}
        )
        for above, (row, places) in enumerate(zip(rows[: TITLE_ROWS + 1], filled, strict=False)):
            if places:
                named = len(places) + (places[0] > 0)  # pandas leaves its index unnamed
                found = len(folded.intersection(map(fold, row)))
                complete = named >= used > 1
                rank = found, complete, -above if complete or found else 0, widths[width] * (width > 1), named
                options.append((rank, Layout(separator, above, len(row))))
    return max(options, key=lambda option: option[0], default=((), Layout(",", 0, 0)))[1]
