"""The condensing set of a dataset, as records."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.neighbours.classifier import BrKnn
from isoup.learners.neighbours.rules import KEEP_ALL
from isoup.learners.records import Record, Schema
from isoup.learners.refit import Refit
from isoup.pipelines.experiments.dataset import Dataset, training_batch
from isoup.producers.arff import writer
from isoup.producers.textfile import plain_name


def selector(model: Model) -> BrKnn:
    learner = model.learner.fitted if isinstance(model.learner, Refit) else model.learner
    if not isinstance(learner, BrKnn) or learner.kind == KEEP_ALL:
        raise UserError(f"{model.settings.learner} selects no prototypes; choose an mlcnn- or mlib2- learner")
    return learner


def prototypes(model: Model, dataset: Dataset) -> list[Record]:
    """In the order of the file, with their features unscaled and the labels that they carry."""
    model.add_labels(dataset.labels)
    rows, targets = selector(model).select(training_batch(model, dataset.rows))
    records = []
    for at in np.argsort(rows):
        known = np.flatnonzero(~np.isnan(targets[at])).tolist()
        values = (targets[at] == 1).tolist()
        records.append(
            dataset.records[rows[at]] | {"labels": {dataset.labels[label]: values[label] for label in known}}
        )
    return records


def check_output(path: Path, inputs: Sequence[Path]) -> None:
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}")
    if plain_name(path).suffix.lower() != ".arff":
        raise UserError(f"{path}: the output is ARFF, so its name must end in .arff")
    theirs = [*inputs, *map(writer.label_file, inputs)]
    for written in filter(Path.exists, (path, writer.label_file(path))):
        if any(map(written.samefile, filter(Path.exists, theirs))):
            raise UserError(f"{path} would overwrite an input or its label file; choose another name")


def write(path: Path, schema: Schema, records: list[Record]) -> None:
    """Sparse if most values are zero."""
    features = [record.get("features", {}) for record in records]
    names = {*schema.get("features", ())}.union(*features)
    sparse = 2 * sum(map(len, features)) < len(names) * len(records)
    writer.write(path, schema, records, sparse=sparse, xml=True)
