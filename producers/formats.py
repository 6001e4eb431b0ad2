"""Chooses the reader for a file."""

from itertools import islice
from pathlib import Path

from isoup.learners.errors import UserError
from isoup.producers import fasttext, libsvm
from isoup.producers.reading import FileFormat, Reader, Reading
from isoup.producers.textfile import TextFile, plain_name

SUFFIXES = {
    ".arff": FileFormat.ARFF,
    **dict.fromkeys((".csv", ".tsv", ".tab"), FileFormat.CSV),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), FileFormat.JSON),
    **dict.fromkeys((".parquet", ".pq"), FileFormat.PARQUET),
    **dict.fromkeys((".ft", ".fasttext"), FileFormat.FASTTEXT),
    **dict.fromkeys((".svm", ".libsvm", ".svmlight"), FileFormat.LIBSVM),
}
TABLES = FileFormat.CSV, FileFormat.PARQUET
UNNAMED = FileFormat.ARFF, FileFormat.FASTTEXT, FileFormat.LIBSVM  # they have no fields for options to name


def format_of(path: Path) -> FileFormat:
    """By the suffix, or else by the first lines."""
    suffix = plain_name(path).suffix.lower()
    if path.is_dir():
        raise UserError(f"{path} is a folder; give a file")
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    if not path.exists():
        raise UserError(f"{path}: no such file, and `isoup datasets` lists no such name")
    lines = [line for line in islice(TextFile(path).pieces(), 20) if line.strip()] if path.is_file() else []
    if lines and fasttext.is_its(lines):
        return FileFormat.FASTTEXT
    if lines and libsvm.is_its(lines):
        return FileFormat.LIBSVM
    if suffix == ".txt":
        return FileFormat.CSV
    raise UserError(f"{path}: name it .arff, .csv, .json or .parquet, or give --file-format")


def open_reader(path: Path, reading: Reading) -> Reader:
    chosen, mapping = reading.format or format_of(path), reading.mapping
    if chosen in UNNAMED and not mapping.inherited.issuperset(mapping.paths):
        advice = "; ARFF takes --labels" if chosen is FileFormat.ARFF else ""
        raise UserError(f"{path}: the field options are for CSV, JSON and Parquet{advice}")
    if reading.labels and chosen not in (FileFormat.ARFF, *TABLES):
        raise UserError(f"{path}: --labels is for ARFF, CSV and Parquet; JSON takes --labels-field")
    if reading.labels and not mapping.inherited.issuperset(mapping.labels):
        raise UserError("give --labels or --labels-field, not both")
    match chosen:
        case FileFormat.ARFF:
            from isoup.producers.arff.reader import ArffReader

            return ArffReader(path, reading.task, reading.labels)
        case FileFormat.CSV:
            from isoup.producers.table.reader import CsvReader

            return CsvReader(path, reading)
        case FileFormat.PARQUET:
            from isoup.producers.parquet import ParquetReader

            return ParquetReader(path, reading)
        case FileFormat.FASTTEXT:
            return fasttext.FastTextReader(path, reading)
        case FileFormat.LIBSVM:
            return libsvm.LibsvmReader(path, reading)
    from isoup.producers.json_file import JsonReader

    return JsonReader(path, reading)
