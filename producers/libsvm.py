"""LIBSVM's multi-label format, `0,2 1:0.5 4:1.25`, with or without the line `ROWS FEATURES LABELS` above."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isoup.learners.records import Record
from isoup.learners.settings import Task
from isoup.producers.reading import Reader, Reading
from isoup.producers.record import MAX_FEATURES, MAX_LABELS, BadRecord, admit, as_name, check_count, show
from isoup.producers.textfile import TextFile, require_utf8
from isoup.producers.values import number

SIZES = re.compile(r"\d+\s+\d+\s+\d+")
ROW = re.compile(r"(?:[-+\d.e]++(?:,\s?[-+\d.e]++)*+,?(?:\s++|$))?(?:qid:\d++\s*+)?(?:\d++:[-+\w.]++\s*+)*+")
LABELS = re.compile(r"(?:[^\s:,]++(?!:)(?:,\s*+|(?!\S)))*")


def without_comment(line: str) -> str:
    return line.partition("#")[0].lstrip("\ufeff").strip()


def is_its(lines: list[str]) -> bool:
    rows = [*filter(None, map(without_comment, lines))]
    rows = rows[1:] if rows and SIZES.fullmatch(rows[0]) else rows
    return any(":" in row and ROW.fullmatch(row) for row in rows) and bool(ROW.fullmatch(rows[0]))


class LibsvmReader(Reader):
    """Labels and features are named by their numbers. A row that lists no labels has none."""

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(file := TextFile(path))
        self.lines, self.task = file.lines, reading.task

    def __iter__(self) -> Iterator[Record]:
        with self.file.blame():
            for line in self.lines:
                if (row := without_comment(require_utf8(line))) and not SIZES.fullmatch(row):
                    yield admit(self.record(row), self.task)

    def record(self, row: str) -> dict[str, Any]:
        listed = LABELS.match(row)[0]  # type: ignore[index]
        labels, pairs = listed.replace(",", " ").split(), row[len(listed) :].split()
        check_count(labels, MAX_LABELS, "labels")
        features = {}
        for pair in pairs:
            index, _, text = pair.partition(":")
            if not text or not (index.isdecimal() or index == "qid"):
                raise BadRecord(f"expected INDEX:VALUE, found {show(pair)}")
            if index != "qid" and (value := number(text)) != 0:
                if (name := index.lstrip("0") or "0") in features:
                    raise BadRecord(f"the index {show(name)} comes twice")
                features[name] = value
                check_count(features, MAX_FEATURES, "features")
        values = [*map(number, labels)]
        if self.task is Task.REGRESSION:
            return {
                "features": features,
                "targets": {str(place): value for place, value in enumerate(values)},
            }
        if fraction := next((value for value in values if value and value % 1), None):
            raise BadRecord(f"the label {fraction} is no whole number; real targets need --task regression")
        return {"features": features, "labels": [as_name(value, "a label") for value in values]}
