"""What is known of a file before it is read, and what a reader makes of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from isoup.learners.records import Record, Schema
from isoup.learners.settings import Task
from isoup.producers.fields import Mapping
from isoup.producers.textfile import File

SAMPLE_ROWS = 1_000  # the first rows, by which a file is judged


class FileFormat(StrEnum):
    ARFF = "arff"
    CSV = "csv"
    JSON = "json"
    JSONL = "jsonl"
    PARQUET = "parquet"
    FASTTEXT = "fasttext"
    LIBSVM = "libsvm"


@dataclass(frozen=True)
class Reading:
    task: Task = Task.CLASSIFICATION
    mapping: Mapping = field(default_factory=Mapping)
    labels: str | None = None  # a count or an XML file
    format: FileFormat | None = None
    decimal: str | None = None
    date_format: str | None = None
    labelled: bool = True  # whether the fields of `mapping.labels` must be there
    header: tuple[str, ...] = ()  # the names of the columns of a table that has none
    saved: dict[str, Any] = field(default_factory=dict)  # the `fields` of the model that the rows are for


class Reader(ABC):
    """One pass over a file. Its records have passed the checks."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.schema: Schema = {"labels": [], "features": []}
        self.mapping = Mapping()  # with the roles that the reader gave to columns
        self.spelling: dict[str, Any] = {}  # how the file writes numbers, dates and lists of labels

    @abstractmethod
    def __iter__(self) -> Iterator[Record]: ...

    def finish(self) -> None:  # noqa: B027
        """No more rows are wanted. Refuse what would have been refused at the end of the file."""
