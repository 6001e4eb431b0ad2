"""A file's labelled rows in memory, for methods that need them all at once."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.contract import LEARN
from isoup.learners.dense import DenseBatch
from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.records import Record, has_content, merged, truth_of
from isoup.learners.rows import Row, to_targets
from isoup.learners.vocabulary import numeric_features
from isoup.producers.source import Source


class Dataset(NamedTuple):
    labels: list[str]
    records: list[Record]

    @property
    def rows(self) -> list[Row]:
        return [
            Row(numeric_features(record), truth_of(record), record.get("weight", 1.0))
            for record in self.records
        ]

    @property
    def targets(self) -> NDArray[np.float32]:
        columns = {name: column for column, name in enumerate(self.labels)}
        return to_targets([truth_of(record) for record in self.records], columns)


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
    """All the rows as one batch, with the commonest features if the model has no room for them all."""
    uses = Counter(chain.from_iterable(row.features for row in rows))
    model.add_features(name for name, _ in uses.most_common())
    if not uses.keys() <= model.vocabulary.keys():
        rows = [row._replace(features=model.vocabulary.fitting(row.features)) for row in rows]
    batch, _ = model.next_batch(rows)
    return batch._replace(modes=np.full_like(batch.modes, LEARN))
