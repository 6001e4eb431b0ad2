"""Chooses the reader for a file."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.producers.fields import Mapping
from isoup.producers.textfile import plain_name

if TYPE_CHECKING:
    from isoup.producers.source import Reader


class FileFormat(StrEnum):
    ARFF = "arff"
    CSV = "csv"
    JSONL = "jsonl"


SUFFIXES = {
    ".arff": FileFormat.ARFF,
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), FileFormat.CSV),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), FileFormat.JSONL),
}


@dataclass(frozen=True)
class Reading:
    """What the user has said of a file."""

    task: Task = Task.CLASSIFICATION
    mapping: Mapping = field(default_factory=Mapping)
    labels: str | None = None  # a count or an XML file
    format: FileFormat | None = None
    decimal: str | None = None
    date_format: str | None = None
    labelled: bool = True  # whether the fields of `mapping.labels` must be there

    def open(self, path: Path) -> "Reader":
        match self.format or SUFFIXES.get(plain_name(path).suffix.lower()):
            case FileFormat.ARFF:
                from isoup.producers.arff.reader import ArffReader

                if self.mapping.names_fields:
                    raise UserError(
                        f"{path}: the field options are for CSV and JSON Lines; ARFF takes --labels"
                    )
                return ArffReader(path, self.task, self.labels)
            case FileFormat.CSV:
                from isoup.producers.table import CsvReader

                if self.labels and self.mapping.labels:
                    raise UserError("give --labels or --labels-field, not both")
                return CsvReader(path, self)
            case FileFormat.JSONL:
                from isoup.producers.jsonl import JsonLinesReader

                if self.labels:
                    raise UserError(f"{path}: --labels is for ARFF and CSV; JSON Lines takes --labels-field")
                return JsonLinesReader(path, self)
        if path.is_dir():
            raise UserError(f"{path} is a folder; give a file")
        if not path.exists():
            raise UserError(f"{path}: no such file, and `isoup datasets` lists no such name")
        raise UserError(f"{path}: name it .arff, .csv or .jsonl, or give --file-format")
