"""A Parquet file as checked records. Its columns take their roles as a CSV file's do, and may be nested."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.producers.document_reader import DocumentReader
from isoup.producers.documents import Document, as_json
from isoup.producers.label_values import LabelValues
from isoup.producers.reading import SAMPLE_ROWS, Reading
from isoup.producers.record import BadRecord
from isoup.producers.table.cells import is_prose
from isoup.producers.table.columns import MAX_COLUMNS, choose_columns, nested
from isoup.producers.textfile import File

try:
    import pyarrow
    import pyarrow.parquet
except ImportError:
    raise UserError('Parquet needs an extra: pip install ".[parquet]" in isoup\'s folder') from None

BATCH_CELLS = 50_000
FAULTS = pyarrow.ArrowException, OSError, ValueError, OverflowError


class ParquetFile(File):
    unit = "row"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.handle = path.open("rb")  # pyarrow would take a name for an address
        try:
            self.table = pyarrow.parquet.ParquetFile(self.handle, buffer_size=1 << 16, pre_buffer=False)
        except FAULTS as error:
            raise self.error(f"not a Parquet file: {error!s:.200}") from None
        if (width := self.table.metadata.num_columns) > MAX_COLUMNS:
            raise self.error(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")
        self.rows = self.table.metadata.num_rows
        self.names = [
            "" if name.startswith("__index_level_") else name for name in self.table.schema_arrow.names
        ]

    @property
    def progress(self) -> float:
        return self.line / max(self.rows, 1)

    def documents(self, columns: dict[str, str]) -> Iterator[Document]:
        """Each has, under the keys of `columns`, the columns that they name."""
        wanted, line = [*dict.fromkeys(columns.values())], 0
        try:
            for batch in self.table.iter_batches(
                max(min(BATCH_CELLS // len(wanted), 256), 1), columns=wanted
            ):
                for row in batch.to_pylist(maps_as_pydicts="lossy"):
                    self.line = line = line + 1
                    yield {name: as_json(row[column]) for name, column in columns.items()}
        except BadRecord as reason:
            raise self.error(str(reason)) from None
        except FAULTS as error:
            raise self.error(f"the file is damaged: {error!s:.200}", line + 1) from None


class ParquetReader(DocumentReader):
    def __init__(self, path: Path, reading: Reading) -> None:
        file, mapping = ParquetFile(path), reading.mapping
        with file.blame(0):
            columns = choose_columns(file.names, reading)
        places = {name: group[0] for name, group in columns.by_name().items()}
        named = {nested(name, file.names[place]): file.names[place] for name, place in places.items()}
        texts, features = [*columns.texts], [*columns.features]
        if columns.guessed and features:
            sample: list[Any] = [
                *islice(file.documents(named), min(SAMPLE_ROWS, BATCH_CELLS // len(named) + 1))
            ]
            prose = [name for name in features if name not in mapping.columns and holds_prose(sample, name)]
            texts, features = texts + prose, [name for name in features if name not in prose]
        one_flag = reading.labels and len(columns.labels) == 1 and reading.task is not Task.REGRESSION
        mapping = replace(
            columns.mapping(mapping),
            texts=tuple(texts),
            features=tuple(features),
            label_values=mapping.label_values or (LabelValues.FLAGS if one_flag else None),
        )
        documents = file.documents(named)
        if features == ["features"] and pyarrow.types.is_struct(
            file.table.schema_arrow.field("features").type
        ):
            mapping = replace(mapping, texts=(), features=()) if texts in ([], ["text"]) else mapping
        super().__init__(file, documents, replace(reading, mapping=mapping))
        self.given = True
        if reading.labels:
            self.schema["labels"] = [*columns.labels]


def holds_prose(sample: list[Document], name: str) -> bool:
    cells = [row[name] for row in sample if row[name] is not None]
    return all(isinstance(cell, str) for cell in cells) and is_prose(cells)
