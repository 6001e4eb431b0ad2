"""Answering with a model that learns nothing, and so needs no join."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from isoup.learners.contract import SCORE
from isoup.learners.decision import PRECISION
from isoup.learners.evaluation.scored import ARRAYS, Scored, about_model
from isoup.learners.explaining import reasons
from isoup.learners.join.steps import PREDICTED
from isoup.learners.model import Model
from isoup.learners.records import Record
from isoup.learners.rows import Row, row_of

BATCH = 512


def predict(model: Model, records: Iterable[Record], explain: bool = False) -> Iterator[Scored]:
    """As a live model would whose labels have paused. Any labels of the records are passed over."""
    records = iter(records)
    while some := [*islice(records, BATCH)]:
        rows = [row_of(record, None, SCORE, 0, 0.0) for record in some]
        remarks = [record.get("fields") for record in some]
        if explain or model.rule.rule == PRECISION or any(remarks):
            remarks = [remark(model, row, fields, explain) for row, fields in zip(rows, remarks, strict=True)]
        arrays: Any = {name: np.zeros(len(rows), kind) for name, kind in ARRAYS.items()}
        arrays["flags"] += PREDICTED
        yield Scored(
            **about_model(model, 0, 0.0),
            **arrays,
            ids=[record.get("id", "") for record in some],
            remarks=remarks if any(remarks) else [],
            answers=model.process(rows),
        )


def remark(model: Model, row: Row, fields: Any, explain: bool) -> dict[str, Any]:
    """The further members that a row's labelset is to have. Its decisions fill in `suggested`."""
    members: dict[str, Any] = {"suggested": None} if model.rule.rule == PRECISION else {}
    members |= {"fields": fields} if fields else {}
    return members | ({"why": reasons(model, row)} if explain else {})
