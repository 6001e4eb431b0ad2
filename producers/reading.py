"""What the user has said of a file."""

from dataclasses import dataclass, field
from enum import StrEnum

from isoup.learners.settings import Task
from isoup.producers.fields import Mapping


class FileFormat(StrEnum):
    ARFF = "arff"
    CSV = "csv"
    JSONL = "jsonl"


@dataclass(frozen=True)
class Reading:
    task: Task = Task.CLASSIFICATION
    mapping: Mapping = field(default_factory=Mapping)
    labels: str | None = None  # a count or an XML file
    format: FileFormat | None = None
    decimal: str | None = None
    date_format: str | None = None
    labelled: bool = True  # whether the fields of `mapping.labels` must be there
