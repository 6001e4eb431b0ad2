"""A file's labelled rows in memory, for methods that need them all at once."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.contract import LEARN, SCORE
from isoup.learners.dense import DenseBatch, to_dense
from isoup.learners.errors import UserError
from isoup.learners.label_table import LabelTable
from isoup.learners.model import Model
from isoup.learners.records import Record, has_content, merged, truth_of
from isoup.learners.rows import Row, row_of
from isoup.learners.sparse import to_matrix
from isoup.producers.source import Source


class Dataset(NamedTuple):
    labels: list[str]
    records: list[Record]

    @property
    def rows(self) -> list[Row]:
        return [row_of(record, truth_of(record), SCORE | LEARN, 0, 0.0) for record in self.records]

    @property
    def positives(self) -> NDArray[np.bool_]:
        """By row and label."""
        table = LabelTable(len(self.labels), len(self.labels), closed=False)
        table.add(self.labels, {})
        return to_matrix(table.truth([*map(truth_of, self.records)])[0], len(self.labels)) > 0


def load(source: Source) -> Dataset:
    """Labels that come apart from their example are joined to it. Unlabelled rows are left out."""
    if source.selection.repeat > 1 or source.selection.label_delay:
        raise UserError("--repeat and --label-delay are for streams; a training set takes each row once")
    records: list[Record] = []
    places: dict[str, int] = {}
    for record in source.examples():
        place = places.get(record.get("id", ""))
        if place is None or (is_complete(record) and is_complete(records[place])):
            places[record.get("id", "")] = len(records)
            records.append(record)
        else:
            records[place] = merged(records[place], record)
    records = list(filter(is_complete, records))
    labels = label_names(source.schema.get("labels", []), records)
    if not records or not labels:
        raise UserError(f"{source.paths[0]} has no labelled rows")
    return Dataset(labels, records)


def is_complete(record: Record) -> bool:
    return has_content(record) and truth_of(record) is not None


def label_names(declared: Iterable[str], records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(chain(declared, *(truth_of(record) or () for record in records))))


def training_batch(model: Model, rows: Sequence[Row]) -> DenseBatch:
    """All the rows as one batch, with the commonest features if the model has no room for them all.

    They replace the features that the model had.
    """
    features, texts = [row.features for row in rows], [row.text for row in rows]
    whole, names = model.featuriser.named(features, texts)
    model.featuriser.vocabulary.fill(names, np.bincount(whole.indices, minlength=len(names)))
    batch = to_dense(model.batch([row._replace(mode=SCORE) for row in rows]))
    return batch._replace(modes=np.full_like(batch.modes, LEARN))
