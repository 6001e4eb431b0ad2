"""Python's examples as features and text."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import pairwise
from math import hypot
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.featuriser import Featuriser
from isoup.learners.records import MAX_MAGNITUDE, Features
from isoup.learners.spelling import epoch_seconds
from isoup.library.tables import (
    as_array,
    column_names,
    is_frame,
    is_missing,
    is_row,
    is_sparse,
    named,
    numbered,
)
from isoup.producers.documents import as_json
from isoup.producers.fields import Mapping
from isoup.producers.saved_fields import fields_of, mapping_for
from isoup.producers.table.cells import is_prose

Content = tuple[Features, str]
SAMPLE_ROWS = 1000  # by which a column is judged
TOO_LARGE = f"a feature is infinite, or beyond ±{MAX_MAGNITUDE:g}"


class Table(NamedTuple):
    """Checked examples: a list of contents, or a matrix of numbers that is made into such only in parts."""

    rows: Any
    columns: list[str]
    texts: list[str]  # those of the columns that are text

    @property
    def length(self) -> int:
        return len(self.rows) if isinstance(self.rows, list) else self.rows.shape[0]

    def contents(self, chosen: Any) -> Iterator[Content]:
        if isinstance(self.rows, list):
            yield from map(self.rows.__getitem__, chosen.tolist())
            return
        rows = self.rows[chosen]
        if is_sparse(rows):
            ends, columns, values = rows.indptr, rows.indices, rows.data
        else:
            places, columns = rows.nonzero()
            ends, values = places.searchsorted(np.arange(len(rows) + 1)), rows[places, columns]
        names, values = [*map(self.columns.__getitem__, columns.tolist())], values.astype(float).tolist()
        for start, stop in pairwise(ends.tolist()):
            yield dict(zip(names[start:stop], values[start:stop], strict=True)), ""


class Examples:
    """Reads examples for a model: by its field options, or else by the first table that it learnt."""

    def __init__(self, featuriser: Featuriser) -> None:
        self.featuriser, fields = featuriser, featuriser.fields
        # The names that an array's columns stand for; none if it learnt from arrays; None if that is open.
        self.places: list[str] | None = fields.get("places")
        self.texts: list[str] = fields.get("options", {}).get("texts", [])
        self.mapping: Mapping | None = None
        if fields and self.places is None:  # it learnt from a file or a topic
            mapping = mapping_for(featuriser)
            self.mapping = mapping if mapping.contents else None
            self.places = list(mapping.features) if mapping.features and not mapping.texts else None

    def remember(self, table: Table) -> None:
        if table.columns and not self.featuriser.fields:
            self.places = table.columns if table.columns != numbered(len(table.columns)) else []
            self.texts = table.texts
            self.featuriser.fields = {"places": self.places} | fields_of(Mapping(texts=tuple(self.texts)))

    def one(self, example: Any) -> Content:
        if type(example) is not dict:
            if isinstance(example, str):
                return {}, example
            if is_missing(example):
                return {}, ""
            if is_row(example):
                example = dict(zip(self._names(len(example)), example, strict=True))
            elif not hasattr(example, "keys"):
                raise ValueError(f"an example must be a text, a dict or a row, not {type(example).__name__}")
        features, text = named(example), ""
        if self.mapping and (content := self._mapped(self.mapping, features)):
            return content
        if "features" in features and isinstance(features["features"], dict):  # an example record
            return self.one(features["features"])[0], text_of([features.get("text")])
        if self.texts or isinstance(features.get("text"), str):
            names = [name for name in self.texts if name in features] or ["text"]
            text = text_of([features.pop(name, None) for name in names])
        try:
            if hypot(*features.values()) <= MAX_MAGNITUDE:  # the quickest test that all are modest numbers
                return features, text
        except (TypeError, OverflowError):
            pass
        return {name: plain(name, value) for name, value in features.items()}, text

    def _mapped(self, mapping: Mapping, record: dict[str, Any]) -> Content | None:
        """None if the record has none of the fields."""
        document = mapping.opened(as_json({name: native(value) for name, value in record.items()})) or {}
        if not (found := mapping.found(document, mapping.contents)):
            return None
        content = mapping.content(document, found)
        features = content.get("features") or {}
        return {name: plain(name, value) for name, value in features.items()}, content.get("text") or ""

    def many(self, table: Any) -> Table:
        if is_frame(table):
            return self._frame(table)
        if not is_sparse(table):
            table = as_array(table)
            if table.ndim == 1 and (table.dtype.kind in "OU" or all(map(is_missing, table))):
                return Table([*map(self.one, table.tolist())], [], [])
        if table.ndim != 2:
            raise ValueError(f"X must have a row for each example, not the shape {table.shape}; reshape it")
        names = self._names(table.shape[1])
        if table.dtype.kind in "OU":
            return self._cells(dict(zip(names, table.T, strict=True)))
        return Table(matrix(table), names, [])

    def _names(self, width: int) -> list[str]:
        """Of an array's columns."""
        vocabulary = self.featuriser.vocabulary  # pinned columns come from label names, not from lessons
        if self.places is None and not vocabulary.pinned[: len(vocabulary)].all():
            if not any(name.partition("=")[0].isdecimal() for name in self.featuriser.field_names()):
                raise ValueError("the model knows its features by name; pass a data frame, dicts or texts")
            self.places = []
        if self.places and len(self.places) != width:
            raise ValueError(f"X has {width} columns, and the model learnt from {len(self.places)}")
        return self.places or numbered(width)

    def _frame(self, frame: Any) -> Table:
        names = column_names(frame)
        if self.places == [] or names == numbered(len(names)):
            names = self._names(len(names))
        elif self.places and not self.mapping and set(names).isdisjoint(self.places):
            raise ValueError(f"X has none of the columns that the model learnt, such as {self.places[0]!r}")
        if self.mapping:
            rows = zip(*(as_array(frame[name]).tolist() for name in frame.columns), strict=True)
            return Table([self.one(dict(zip(names, row, strict=True))) for row in rows], [], [])
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
            return Table(matrix(frame.to_numpy(float)), names, [])
        return self._cells(dict(zip(names, (as_array(frame[name]) for name in frame.columns), strict=True)))

    def _cells(self, columns: dict[str, NDArray[Any]]) -> Table:
        """Columns of any types."""
        texts = self.texts or ["text"] * holds_text("text", columns.get("text", np.zeros(0)), alone=False)
        if not self.featuriser.fields:
            texts = [name for name, cells in columns.items() if holds_text(name, cells, len(columns) == 1)]
        values = {name: plain_column(name, cells) for name, cells in columns.items() if name not in texts}
        prose = [columns[name].tolist() for name in texts if name in columns]
        rows = zip(*values.values(), *prose, strict=True)
        contents = [(dict(zip(values, row, strict=False)), text_of(row[len(values) :])) for row in rows]
        return Table(contents, list(columns), texts)


def text_of(cells: Iterable[Any]) -> str:
    return "\n".join([str(cell) for cell in cells if type(cell) is str or not is_missing(cell)])


def native(value: Any) -> Any:
    return (
        None if is_missing(value) else value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    )


def plain_column(name: str, cells: NDArray[Any]) -> list[Any]:
    if cells.dtype.kind in "biuf":
        return matrix(cells).astype(float).tolist()
    return [cell if type(cell) is str else plain(name, cell) for cell in cells.tolist()]


def holds_text(name: str, cells: NDArray[Any], alone: bool) -> bool:
    """As in a CSV file; or the only column has several words in a cell. Other strings are categories."""
    strings = [cell for cell in cells[:SAMPLE_ROWS].tolist() if isinstance(cell, str)]
    return bool(strings) and (name == "text" or is_prose(strings) or (alone and " " in "".join(strings)))


def matrix(table: Any) -> Any:
    """Checked, and if sparse in CSR form with each cell once."""
    if table.dtype.kind not in "biuf":
        raise ValueError(f"X holds {table.dtype}, not real numbers or strings")
    if is_sparse(table):
        table = table.tocsr()
        if not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()
    values = table.data if is_sparse(table) else table
    if any(
        abs(float(end.reduce(values, axis=None, initial=0))) > MAX_MAGNITUDE for end in (np.fmin, np.fmax)
    ):
        raise ValueError(TOO_LARGE)
    return table


def plain(name: str, value: Any) -> float | str | None:
    """A feature's value as a record would hold it."""
    if isinstance(value, str) or (type(value) in (float, int) and abs(value) <= MAX_MAGNITUDE):
        return value
    if isinstance(value, bool | np.bool_):  # a column of categories may know it as "true"
        return bool(value)
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64):
        return plain(name, value.astype("M8[us]").item())
    if isinstance(value, date):
        return epoch_seconds(value if isinstance(value, datetime) else datetime(*value.timetuple()[:3]))
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if not hasattr(value, "__float__") or np.ndim(value):
        kind = type(value).__name__
        raise TypeError(f"the feature {name!r} is a {kind}; the argument must be a string or a real number")
    if abs(value) > MAX_MAGNITUDE:
        raise ValueError(TOO_LARGE)
    return float(value)
