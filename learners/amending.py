"""Taking mistakes back: erase records, undo the lessons of a span of time, rename and retire labels."""

import math
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.contract import SCORE, Batch, Features
from isoup.learners.decision import no_traffic
from isoup.learners.join.steps import key_of
from isoup.learners.label_table import RETIRED, TooManyLabelsError
from isoup.learners.model import Model
from isoup.learners.records import Amendment

REBUILT_AT_ONCE = 512
# A rebuild loses little if the book holds this share of all lessons, or so many of the latest.
ENOUGH_SHARE, ENOUGH_LESSONS = 0.9, 10_000


class Effect(NamedTuple):
    """What an amendment would do to a model's learning, in lessons."""

    removed: int
    kept: int  # that the model is rebuilt from
    lost: int | None  # that it had learnt and its book does not hold; None if it keeps no book

    @property
    def costly(self) -> bool:
        held = self.removed + self.kept
        return self.lost is None or held < min(ENOUGH_SHARE * (held + self.lost), ENOUGH_LESSONS)


def concerns(amendment: Amendment, keys: NDArray[np.uint64], times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which lessons it takes back."""
    erased = np.isin(keys, np.array([*map(key_of, amendment.get("erase", ()))], np.uint64))
    first, last = amendment.get("undo_from", math.inf), amendment.get("undo_to", math.inf)
    return erased | (first <= times) & (times <= last)


def takes_back(amendment: Amendment) -> bool:
    return bool(amendment.get("erase")) or "undo_from" in amendment


def effect(model: Model, amendment: Amendment) -> Effect | None:
    """None if the model need not be rebuilt."""
    if not takes_back(amendment):
        return None
    if not hasattr(model.learner, "book"):
        return Effect(0, 0, None)
    book = model.learner.book
    lessons, lost = book.tables["lessons"], book.learnt - book.held
    removed = int(concerns(amendment, lessons["key"], lessons["time"]).sum())
    reaches_back = amendment.get("erase") or amendment["undo_from"] <= lessons["time"].min(initial=math.inf)
    return Effect(removed, book.held - removed, lost) if removed or (lost and reaches_back) else None


def amend(model: Model, amendment: Amendment) -> None:
    for old, new in amendment.get("rename", {}).items():
        with suppress(TooManyLabelsError):  # then it has neither label, and no room to learn them
            model.labels.rename(old, new)
            model.labels.declare({new} & model.labels.numbers.keys())  # so that no undo forgets its old name
    for name in amendment.get("retire", ()):
        model.labels.retire(name)
    if effect(model, amendment):
        rebuild(model, amendment)
    elif amendment.get("erase"):  # a row that taught nothing may still have left its words
        used = model.featuriser.vocabulary.state()["pinned"].copy()
        used[model.learner.book.lessons().features.indices] = True
        model.keep_columns(np.flatnonzero(used).astype(np.int32))
    renamed = {model.labels.numbers.get(name, RETIRED) for name in amendment.get("rename", {}).values()}
    model.share_budget()
    model.name_labels(sorted(renamed - {RETIRED}))
    model.make_room()


def rebuild(model: Model, amendment: Amendment) -> None:
    """Learn afresh the lessons that stay. Whatever only the others had goes: words, values and labels."""
    labels, vocabulary = model.labels, model.featuriser.vocabulary
    lessons = model.learner.book.lessons(len(labels)) if hasattr(model.learner, "book") else model.batch([])
    gone = concerns(amendment, lessons.keys, lessons.times)
    removed, lessons = (
        sparse.take(lessons.truth, np.flatnonzero(gone)),
        rows_of(lessons, np.flatnonzero(~gone)),
    )
    labels.withdraw(set(removed.labels.tolist()) - set(np.unique(lessons.truth.labels).tolist()))

    indices = vocabulary.recount(lessons.features.indices)
    model.start_afresh()
    model.share_budget()
    model.name_labels([number for number, name in enumerate(labels.names) if name])
    features = lessons.features._replace(indices=indices, kinds=vocabulary.state()["kinds"])
    lessons, traffic = (
        lessons._replace(features=features, modes=lessons.modes | np.uint8(SCORE)),
        no_traffic(),
    )
    ends = [*range(1, len(lessons.modes), REBUILT_AT_ONCE), len(lessons.modes)]
    for start, stop in pairwise([0, *ends]):
        model.answer(rows_of(lessons, np.arange(start, stop)), [], traffic)


def rows_of(batch: Batch, rows: NDArray[np.int64]) -> Batch:
    features = batch.features
    indptr, at = sparse.places(features.indptr, rows)
    features = Features(indptr, features.indices[at], features.values[at], features.kinds)
    by_row = [array[rows] for array in (batch.complete, batch.weights, batch.modes, batch.keys, batch.times)]
    return Batch._make([features, sparse.take(batch.truth, rows), *by_row, batch.labels])
