"""The file that `--known-labels` names: a label on each line, and after a tab its description."""

import csv
import re
from pathlib import Path

from isoup.producers.record import check_schema, show
from isoup.producers.table.rows import Rows
from isoup.producers.textfile import TextFile, plain_name, require_utf8

REMARK = re.compile(r"# |```")
HEADER = re.compile(r"(label|tag|name|category)s?( name)?\t(description|meaning|definition)s?", re.IGNORECASE)
DESCRIBED = re.compile(r"[,;]\s*\S+ \S+")


def read_known_labels(path: Path) -> dict[str, str]:
    """In a file named .csv, a comma or a semicolon may stand for the tab."""
    file, known = TextFile(path), dict[str, str]()
    with file.blame():
        lines = ["\n" if REMARK.match(line) else require_utf8(line) for line in file.lines]
    rows = Rows(lines, separator(file, [line for line in lines if line.strip()]), width=2)
    try:
        for name, *description in filter(None, rows):
            if name and (known or not HEADER.match("\t".join([name, *description]))):
                with file.blame(rows.line):
                    schema = check_schema({"descriptions": {name: " ".join(description).strip()}})
                known[schema["labels"][0]] = schema["descriptions"].get(schema["labels"][0], "")
    except csv.Error as error:
        raise file.error(f"{error}; is a quote left open?", rows.line) from None
    if not known:
        raise file.error("it lists no labels", 0)
    return known


def separator(file: TextFile, lines: list[str]) -> str:
    if any("\t" in line for line in lines):
        return "\t"
    if plain_name(file.path).suffix.lower() == ".csv":
        return max(",;", key=lambda mark: sum(mark in line for line in lines))
    if len(described := [*filter(DESCRIBED.search, lines)]) * 2 > len(lines):
        cause = "could be one label, or a label and its description; put a tab after the label"
        raise file.error(f"{show(described[0].strip())} {cause}", 0)
    return "\t"
