"""Chooses the reader for a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from isoup.learners.errors import UserError
from isoup.learners.records import Record, Schema
from isoup.producers.reading import FileFormat, Reading
from isoup.producers.textfile import TextFile, plain_name

SUFFIXES = {
    ".arff": FileFormat.ARFF,
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), FileFormat.CSV),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), FileFormat.JSONL),
}


class Reader(Protocol):
    """One pass over a file. Its records have passed the checks."""

    file: TextFile
    schema: Schema

    def __iter__(self) -> Iterator[Record]: ...


def open_reader(path: Path, reading: Reading) -> Reader:
    match reading.format or SUFFIXES.get(plain_name(path).suffix.lower()):
        case FileFormat.ARFF:
            from isoup.producers.arff.reader import ArffReader

            if reading.mapping.names_fields:
                raise UserError(f"{path}: the field options are for CSV and JSON Lines; ARFF takes --labels")
            return ArffReader(path, reading.task, reading.labels)
        case FileFormat.CSV:
            from isoup.producers.table import CsvReader

            if reading.labels and reading.mapping.labels:
                raise UserError("give --labels or --labels-field, not both")
            return CsvReader(path, reading)
        case FileFormat.JSONL:
            from isoup.producers.jsonl import JsonLinesReader

            if reading.labels:
                raise UserError(f"{path}: --labels is for ARFF and CSV; JSON Lines takes --labels-field")
            return JsonLinesReader(path, reading)
    if path.is_dir():
        raise UserError(f"{path} is a folder; give a file")
    if not path.exists():
        raise UserError(f"{path}: no such file, and `isoup datasets` lists no such name")
    raise UserError(f"{path}: name it .arff, .csv or .jsonl, or give --file-format")
