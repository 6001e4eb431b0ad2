"""A table's lines as rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from isoup.producers.record import MAX_BYTES

QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
UNQUOTED_SEPARATORS = "\t|"  # many programs write these files with no quoting at all

csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


class Rows:
    """`line` is that on which the row in hand starts."""

    def __init__(self, lines: Iterable[str], separator: str, width: int = 0, strict: bool = True) -> None:
        self.lines, self.separator, self.width, self.strict = iter(lines), separator, width, strict
        self.line = 1

    def __iter__(self) -> Iterator[list[str]]:
        if self.separator in UNQUOTED_SEPARATORS and self.width > 1:
            yield from self.loosely_quoted()
            return
        rows = self.quoted(self.lines)
        for row in rows:
            yield [*map(str.strip, row)]
            self.line = rows.line_num + 1

    def quoted(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=self.strict)

    def loosely_quoted(self) -> Iterator[list[str]]:
        """A line that has all its cells is a row, whose quotes are text unless they enclose a cell."""
        ahead: list[str] = []
        while line := ahead.pop(0) if ahead else next(self.lines, ""):
            cells = [*map(str.strip, line.split(self.separator))]
            whole, length = len(cells) == self.width, 1
            if whole and cells[-1].startswith('"') and cells[-1].count('"') % 2:  # it may go on
                while not "".join(ahead[-1:]).strip() and (following := next(self.lines, "")):
                    ahead.append(following)
                whole = not "".join(ahead).strip() or ahead[-1].count(self.separator) == self.width - 1
            if whole:
                cells = [unquoted(cell) if cell.startswith('"') else cell for cell in cells]
            elif '"' in line:
                rows = self.quoted(chain([line], (ahead.pop(0) for _ in range(len(ahead))), self.lines))
                cells, length = [*map(str.strip, next(rows))], rows.line_num
            yield cells
            self.line += length


def unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"').strip() if (quoted := QUOTED.fullmatch(cell)) else cell
