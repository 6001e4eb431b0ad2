"""Lessons that the partitions of a stream teach each other, by name and not by column."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.amending import concerns
from isoup.learners.contract import LEARN, ONE_SIDED, REPLACES, SCORE
from isoup.learners.records import Amendment, Edit
from isoup.learners.rows import Answers, Row

# The budget of a whole stream, in lessons that each model gets from the others.
RATE = 150  # a second
BURST = 2000
SHARE = 0.1  # and so many more for each lesson of its own


class Taught(NamedTuple):
    """Rows that a partition's model has just taken."""

    rows: Sequence[Row]
    answers: Answers
    amendments: int  # that the partition had seen by then


class Outbox:
    """What is shared follows the clock, which is safe: it changes no model until it has been committed."""

    def __init__(self, partitions: int) -> None:
        self.partitions = partitions
        self._allowance, self._time = BURST / partitions, time.monotonic()

    def lessons(self, taught: Sequence[Taught]) -> Iterator[bytes]:
        """As JSON: all or, past the budget, the corrections and those that the model got most wrong."""
        rows = [(row, each.amendments) for each in taught for row in each.rows]
        places = np.array([at for at, (row, _) in enumerate(rows) if row.mode & LEARN and row.weight], int)
        chosen = len(places) > (count := self._spend(len(places)))
        if chosen:
            errors = np.concatenate([errors_of(each.answers) for each in taught])[places]
            corrects = np.array([rows[at][0].mode & REPLACES > 0 for at in places.tolist()])
            corrects[np.argsort(-errors, kind="stable")[:count]] = True
            places = places[corrects]
        for row, amendments in map(rows.__getitem__, places.tolist()):
            mode = row.mode & (REPLACES | ONE_SIDED) | ONE_SIDED * chosen  # the hardest are no fair sample
            truth = row.truth, getattr(row.truth, "complete", False)
            yield orjson.dumps(
                (amendments, row.key, row.time, row.weight, mode, row.features, row.text, *truth)
            )

    def _spend(self, wanted: int) -> int:
        before, self._time = self._time, time.monotonic()
        saved = min(self._allowance + (self._time - before) * RATE / self.partitions, BURST / self.partitions)
        allowance = saved + wanted * SHARE / (self.partitions - 1)
        count = min(wanted, int(allowance))
        self._allowance = allowance - count
        return count


def errors_of(answers: Answers) -> NDArray[np.float64]:
    """By row, about how far the scores were from the truth."""
    scores, truth, rows = answers.scores, answers.truth, len(answers.drift)
    width = 1 + int(max(scores.labels.max(initial=0), truth.labels.max(initial=0)))
    said, true = (sparse.row_numbers(each.indptr) * width + each.labels for each in (scores, truth))
    values = np.nan_to_num(scores.values), np.nan_to_num(truth.values)
    cells, places = np.unique(np.concatenate([said, true]), return_inverse=True)
    differences = np.bincount(places, np.concatenate([values[0], -values[1]]))
    return np.bincount(cells // width, abs(differences), rows).astype(float)


def shared_rows(lessons: Iterable[bytes], amendments: Sequence[Amendment], forgotten: int) -> Iterator[Row]:
    """Without those that were taken back while in flight. So many first amendments are `forgotten`."""
    entries = [*map(orjson.loads, lessons)]
    seen, keys, times = (
        np.array([entry[at] for entry in entries], kind) for at, kind in enumerate(["i8", "u8", "f8"])
    )
    gone = np.zeros(len(entries), bool)
    for number, amendment in enumerate(amendments, forgotten):
        gone |= (seen <= number) & concerns(amendment, keys, times)
    for _, key, at, weight, mode, features, text, truth, complete in compress(entries, ~gone):
        # A fair sample is scored too, for the threshold.
        yield Row(features, truth_from(truth, complete), weight, LEARN | (mode or SCORE), text, key, at)


def truth_from(listed: Any, complete: bool) -> Any:
    if isinstance(listed, list):
        return listed
    truth = Edit({name: math.nan if value is None else value for name, value in listed.items()})
    truth.complete = complete
    return truth
