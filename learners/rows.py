"""What a model is given and gives back: rows with named features and labels, and their answers."""

from collections.abc import Sequence
from itertools import pairwise
from struct import Struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.compiling import compiled
from isoup.learners.contract import FOLLOWS, LEARN, SCORE, Sparse
from isoup.learners.decision import TAGGED
from isoup.learners.records import Features, Record, Truth

# What was shown of a row is these records, best first, as bytes.
SHOWN = np.dtype([("label", "u2"), ("decision", "u1"), ("score", "f4")])
SHOWN_STRUCT = Struct("<HBf")
KEPT_SCORES = 16  # of a row that waits for its labels, or twice as many as it was tagged with
FEW = 64


class Row(NamedTuple):
    features: Features
    truth: Truth | None = None
    weight: float = 1.0
    mode: int = SCORE | LEARN | FOLLOWS
    text: str = ""
    key: int = 0
    time: float = 0.0
    shown: bytes = b""  # the earlier answer to a lesson whose labels came late


def row_of(record: Record, truth: Truth | None, mode: int, key: int, time: float, shown: bytes = b"") -> Row:
    features, text = record.get("features") or {}, record.get("text", "")
    # Twice as quick as calling the class.
    return tuple.__new__(Row, (features, truth, record.get("weight", 1.0), mode, text, key, time, shown))


class Answers(NamedTuple):
    """By row. A lesson that came late has the scores and decisions that were shown."""

    scores: Sparse
    decisions: NDArray[np.uint8]  # beside each score
    truth: Sparse
    complete: NDArray[np.bool_]
    label_counts: NDArray[np.int32]  # that the model had
    thresholds: NDArray[np.float32]
    drift: NDArray[np.bool_]

    def take(self, rows: NDArray[np.int64]) -> "Answers":
        indptr, at = sparse.places(self.scores.indptr, rows)
        scores = Sparse(indptr, self.scores.labels[at], self.scores.values[at])
        by_row: Any = (array[rows] for array in self[3:])
        return Answers(scores, self.decisions[at], sparse.take(self.truth, rows), *by_row)

    def shown(self, rows: Sequence[int], kept: int = KEPT_SCORES) -> list[bytes]:
        indptr, at = best_first(
            self.scores.indptr, self.scores.values, self.decisions, np.array(rows, np.int64), kept
        )
        best = np.empty(len(at), SHOWN)
        best["label"], best["score"] = self.scores.labels[at], self.scores.values[at]
        best["decision"] = self.decisions[at]
        data = best.tobytes()
        return [data[start:stop] for start, stop in pairwise((indptr * SHOWN.itemsize).tolist())]


def joined(parts: Sequence[Answers]) -> Answers:
    if len(parts) == 1:
        return parts[0]
    fields = zip(*parts, strict=True)
    return Answers._make(
        sparse.concatenate(each) if isinstance(each[0], Sparse) else np.concatenate(each) for each in fields
    )


def blank(rows: int) -> Answers:
    """Of rows that did not reach the model."""
    nothing, thresholds = np.zeros(rows, bool), np.full(rows, np.nan, np.float32)
    empty = sparse.empty(rows)
    return Answers(
        empty, np.zeros(0, np.uint8), empty, nothing, np.zeros(rows, np.int32), thresholds, nothing
    )


def with_shown(scores: Sparse, shown: Sequence[bytes]) -> tuple[Sparse, NDArray[np.uint8]]:
    """`scores` with what was shown in the rows that have none, and the decisions as far as they are made."""
    earlier = np.frombuffer(b"".join(shown), SHOWN)
    indptr = sparse.pointers([*map(len, shown)]) // SHOWN.itemsize
    at = scores.indptr[sparse.row_numbers(indptr)]
    labels, values = (
        np.insert(scores.labels, at, earlier["label"]),
        np.insert(scores.values, at, earlier["score"]),
    )
    decisions = np.insert(np.zeros(len(scores.values), np.uint8), at, earlier["decision"])
    return Sparse(scores.indptr + indptr, labels, values), decisions


@compiled
def best_first(
    indptr: NDArray[np.int64],
    scores: NDArray[np.float32],
    decisions: NDArray[np.uint8],
    rows: NDArray[np.int64],
    kept: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The places of the best scores of some rows, the tagged first, in CSR form."""
    ends, places = np.zeros(len(rows) + 1, np.int64), np.empty(len(scores), np.int64)
    merits = np.empty(len(scores))
    for number, row in enumerate(rows):
        start, stop = indptr[row], indptr[row + 1]
        tagged = 0
        for at in range(start, stop):
            tagged += decisions[at] & TAGGED
            merits[at] = -2.0 * (decisions[at] & TAGGED) - scores[at]
        first, count = ends[number], min(max(kept, 2 * tagged), stop - start)
        ends[number + 1] = first + count
        if count > FEW:
            for rank, at in enumerate(np.argsort(merits[start:stop], kind="mergesort")[:count]):
                places[first + rank] = start + at
        elif count:
            _insert_least(merits, start, stop, places[first : first + count])
    return ends, places[: ends[-1]]


@compiled
def _insert_least(values: NDArray[np.float64], start: int, stop: int, least: NDArray[np.int64]) -> None:
    """Fills `least` with the places of the least values, in order. For a few it is quicker than a sort."""
    for at in range(start, stop):
        place = min(at - start, len(least))
        while place and values[least[place - 1]] > values[at]:
            if place < len(least):
                least[place] = least[place - 1]
            place -= 1
        if place < len(least):
            least[place] = at
