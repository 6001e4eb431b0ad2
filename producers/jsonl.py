"""A JSON Lines file as checked records: the user's own if any field option is given, and otherwise ours."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from isoup.learners.records import Record, Schema, has_content
from isoup.producers.documents import ABSENT, find
from isoup.producers.fields import Mapping
from isoup.producers.reading import Reading
from isoup.producers.record import EXAMPLE_FIELDS, MAX_BYTES, BadRecord, admit, decode, show
from isoup.producers.textfile import TextFile, require_utf8

NAN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*"?)|NaN')  # as Python writes a missing number
FIELDS_WITHOUT_CONTENT = EXAMPLE_FIELDS | {"schema", "flush"}
UNMAPPED = Mapping()


class JsonLinesReader:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.file, self.task, self.mapping = TextFile(path), reading.task, reading.mapping
        self.unseen = [
            *self.mapping.texts,
            *self.mapping.features,
            *(self.mapping.labels if reading.labelled else ()),
        ]
        self.schema: Schema = {"labels": [], "features": []}
        self.records = self.read()
        for record in self.records:
            if "schema" not in record:
                self.records = chain([record], self.records)
                break
            self.schema["labels"] += record["schema"].get("labels", [])
            self.schema["features"] += record["schema"].get("features", [])

    def __iter__(self) -> Iterator[Record]:
        return (record for record in self.records if "schema" not in record and "flush" not in record)

    def read(self) -> Iterator[Record]:
        with self.file.blame():
            for line in self.file.lines:
                # Joined files have byte-order marks within, and an array has brackets and commas.
                if line := line.strip("\ufeff[], \t\n"):
                    yield self.record(parse_line(line))
        if self.unseen and self.file.line:
            raise self.file.error(f"no row has the field {show(self.unseen[0])}", 0)

    def record(self, document: Any) -> Record:
        if not self.is_ours(document):
            record = self.mapping.record(document, self.task)
            self.unseen = [path for path in self.unseen if find(document, path) is ABSENT]
            document = record
        if document.get("text") is not None:
            document.setdefault("features", {})
        return admit(document, self.task)

    def is_ours(self, document: Any) -> bool:
        """If not, the mapping reads it, or says which option it needs."""
        if self.mapping != UNMAPPED or not isinstance(document, dict):
            return False
        return has_content(document) or document.keys() <= FIELDS_WITHOUT_CONTENT  # type: ignore[arg-type]


def parse_line(line: str) -> Any:
    if "NaN" in line and len(line) <= MAX_BYTES:
        line = NAN.sub(lambda match: match[1] or "null", line)
    try:
        return decode(require_utf8(line).encode())
    except BadRecord as reason:
        whole = line[0] + line[-1] == "{}" and "}," not in line
        raise BadRecord(f"{reason}{'' if whole else '; each line must hold one whole object'}") from None
