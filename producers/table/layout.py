"""Finds a table's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from isoup.producers.record import MAX_BYTES, BadRecord

SEPARATORS = ",;\t|"
SAMPLE_LINES = 1_000
SAMPLE_CHARACTERS = 300_000
MAX_COLUMNS = 200_000  # more than a record may have features, since zeros are left out
TITLE_ROWS = 30  # the most that may stand above the header

csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


class Layout(NamedTuple):
    separator: str
    header: int  # the rows above it


def rows_of(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def fold(name: str) -> str:
    """`Ticket ID` and `ticket_id` name the same column."""
    name = name.strip().casefold()
    return name if name.isalnum() else re.sub(r"[\s_-]+", " ", name)


def check_width(line: str) -> None:
    if (width := 1 + max(map(line.count, SEPARATORS))) > MAX_COLUMNS:
        raise BadRecord(f"the row has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def take_sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in islice(lines, SAMPLE_LINES):
        if not sample or len(line) > MAX_BYTES:  # a shorter row may be one long text
            check_width(line)
        sample.append(line)
        size += len(line)
        if size > SAMPLE_CHARACTERS and len(sample) > 3:
            break
    return sample


def sample_rows(lines: list[str], separator: str) -> list[list[str]]:
    """As many rows as can be read; what is wrong with the next is reported when its turn comes."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(rows_of(lines, separator, strict=False))
    return rows


def find_layout(lines: list[str], wanted: Collection[str]) -> Layout:
    """The header is the first row that names the `wanted` columns or, failing that, every column in use."""
    folded = set(map(fold, wanted))
    options = []
    for separator in [mark for mark in SEPARATORS if any(mark in line for line in lines)] or ",":
        rows = sample_rows(lines, separator)
        filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows]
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
                options.append((rank, Layout(separator, above)))
    return max(options, key=lambda option: option[0], default=((), Layout(",", 0)))[1]
