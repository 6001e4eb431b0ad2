"""Tables as CSV, Markdown and HTML, in which users' names stay text."""

import re
from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd
from tabulate import tabulate

from isoup.pipelines.figures import significant

COARSE = ("average rank", "reduction_rate")
FORMULA = re.compile(r"^(?=\s*[=+\-@])")
MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|:(?=//)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")


def csv(table: pd.DataFrame) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""

    def inert(cell: Any) -> Any:
        return FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    return table.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def markdown_text(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", text)


def cells(table: pd.DataFrame, escaped: Callable[[str], str] = str) -> list[list[str]]:
    """The header and the rows."""

    def spell(cell: Any, column: str) -> str:
        if isinstance(cell, float):
            return "" if pd.isna(cell) else f"{cell:.2f}" if column in COARSE else significant(cell, 4)
        return escaped(str(cell))

    return [list(map(spell, row, table.columns)) for row in [table.columns, *table.itertuples(index=False)]]


def alignments(table: pd.DataFrame) -> list[str]:
    return ["right" if pd.api.types.is_numeric_dtype(kind) else "left" for kind in table.dtypes]


def plain(table: pd.DataFrame) -> str:
    return tabulate(cells(table), "firstrow", "simple", disable_numparse=True, colalign=alignments(table))


def markdown(table: pd.DataFrame) -> str:
    rows = cells(table, markdown_text)
    return tabulate(rows, "firstrow", "pipe", disable_numparse=True, colalign=alignments(table))


def html(table: pd.DataFrame, strong: pd.DataFrame | None = None) -> str:
    """`strong` marks cells to stand out."""
    header, *rows = cells(table, escape)
    if strong is not None:
        for row, column in zip(*strong.to_numpy().nonzero(), strict=True):
            rows[row][column] = f"<strong>{rows[row][column]}</strong>"
    sides = alignments(table)

    def line(tag: str, row: list[str]) -> str:
        return "<tr>" + "".join(
            f'<{tag} class="{side}">{cell}</{tag}>' for side, cell in zip(sides, row, strict=True)
        )

    return "\n".join(
        [
            '<div class="wide"><table>',
            line("th", header),
            *(line("td", row) for row in rows),
            "</table></div>",
        ]
    )
