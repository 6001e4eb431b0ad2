"""fastText's format: a line of text, in which each word that starts with `__label__` is a label."""

import re
from collections.abc import Iterator
from pathlib import Path

from isoup.learners.errors import UserError
from isoup.learners.records import Record
from isoup.learners.settings import Task
from isoup.producers.fields import EmptyLabels
from isoup.producers.reading import Reader, Reading
from isoup.producers.record import admit
from isoup.producers.textfile import TextFile, require_utf8

PREFIX = "__label__"
LABEL = re.compile(rf"(?<!\S){PREFIX}(\S*)(?:\s++,(?!\S))?\s*")  # its own scripts put a comma after labels


def is_its(lines: list[str]) -> bool:
    """A table may have such labels in a column, but not in its header."""
    if LABEL.search(lines[0]):
        return True
    return not re.search(r"^[^ ]*[,;\t|]\S", lines[0]) and any(line.startswith(PREFIX) for line in lines)


class FastTextReader(Reader):
    def __init__(self, path: Path, reading: Reading) -> None:
        if reading.task is Task.REGRESSION:
            raise UserError(f"{path}: fastText's format has no targets; drop --task regression")
        super().__init__(file := TextFile(path))
        self.lines, self.none = file.lines, reading.mapping.empty_labels == EmptyLabels.NONE

    def __iter__(self) -> Iterator[Record]:
        with self.file.blame():
            for line in self.lines:
                if line := require_utf8(line).lstrip("\ufeff").strip():
                    parts = LABEL.split(line)
                    record: Record = {"features": {}, "text": "".join(parts[::2]).strip()}
                    labels = [name.rstrip(",") for word in parts[1::2] for name in word.split(PREFIX)]
                    if any(labels) or self.none:
                        record["labels"] = [*filter(None, labels)]
                    yield admit(record, Task.CLASSIFICATION)
