"""Scored rows as the JSON of predictions and labelsets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.compiling import compiled, unsigned
from isoup.learners.contract import Sparse
from isoup.learners.decision import SUGGESTED, TAGGED
from isoup.learners.evaluation.scored import Scored
from isoup.learners.label_table import MAX_LISTED
from isoup.learners.rows import best_first
from isoup.learners.settings import Task

Text = NDArray[np.uint8]
ONE = unsigned(1)


def score_objects(rows: Scored, top: int | None = None) -> list[bytes]:
    """For each row, a JSON object of all scores, or of the best `top`. Regression gives every target."""
    scores = with_unscored(rows, MAX_LISTED if top is None else min(top, MAX_LISTED))
    if top is not None and rows.task is Task.CLASSIFICATION:
        scores = ranked(scores, top)
    numerals = orjson.dumps(scores.values, option=orjson.OPT_SERIALIZE_NUMPY)  # in the fewest digits
    return lines(rows.labels, scores, numerals)


def with_unscored(rows: Scored, most: int) -> Sparse:
    """The scores, with a 0 for each label left out where the model had no more than `most`."""
    scores, counts = rows.answers.scores, rows.answers.label_counts
    short = (counts <= most) & (np.diff(scores.indptr) < counts)
    if not short.any():
        return scores
    named = np.array([*map(bool, rows.labels)])
    listed = short[:, None] & named & (named.cumsum() <= counts[:, None])
    listed[sparse.row_numbers(scores.indptr), scores.labels] = True
    return sparse.from_matrix(sparse.to_matrix(scores, len(named)), listed)


def ranked(scores: Sparse, top: int) -> Sparse:
    undecided = np.zeros(len(scores.values), np.uint8)
    indptr, at = best_first(scores.indptr, scores.values, undecided, np.arange(len(scores.indptr) - 1), top)
    return Sparse(indptr, scores.labels[at], scores.values[at])


def label_lists(rows: Scored, decision: int = TAGGED) -> list[bytes]:
    """For each row, a JSON array of the labels decided on, best first."""
    chosen = sparse.keep(rows.answers.scores, rows.answers.decisions & decision > 0)
    return lines(rows.labels, ranked(chosen, len(rows.labels)), b"")


def labelsets(rows: Scored) -> list[list[str]]:
    return [*map(orjson.loads, label_lists(rows))]


def labelset_fields(rows: Scored) -> list[bytes]:
    """For each row, the value of `labels` and then any further members of its labelset."""
    lists = label_lists(rows)
    if not rows.remarks:
        return lists
    members = map(b"".join, map(further, rows.remarks, label_lists(rows, SUGGESTED)))
    return [*map(bytes.__add__, lists, members)]


def further(remark: Any, suggested: bytes) -> Iterator[bytes]:
    for name, value in (remark or {}).items():
        yield b',"%b":%b' % (name.encode(), suggested if name == "suggested" else orjson.dumps(value))


def lines(labels: list[str], rows: Sparse, numerals: bytes) -> list[bytes]:
    numbers: NDArray[Any] = rows.labels
    if len(labels) > len(numbers):
        used, numbers = np.unique(numbers, return_inverse=True)
        labels = [*map(labels.__getitem__, used.tolist())]
    names = [*map(orjson.dumps, labels)]
    texts = (np.frombuffer(text, np.uint8) for text in (b"".join(names), numerals))
    text = _lines(
        *texts, sparse.pointers([*map(len, names)]), rows.indptr, numbers.astype(np.int32, copy=False)
    )
    return text.tobytes().split(b"\n")[:-1]


@compiled
def _lines(
    names: Text,
    numerals: Text,
    starts: NDArray[np.int64],
    indptr: NDArray[np.int64],
    labels: NDArray[np.int32],
) -> Text:
    """A line for each row: a JSON array of its names, or an object of them and the next of the `numerals`."""
    size = len(numerals) + 3 * len(indptr) + 2 * len(labels)
    for label in labels:
        size += starts[label + 1] - starts[label]
    out, end, at = np.empty(size, np.uint8), unsigned(0), unsigned(1)
    for row in range(len(indptr) - 1):
        out[end], end = ord("{") if len(numerals) else ord("["), end + ONE
        for label in labels[indptr[row] : indptr[row + 1]]:
            for place in range(unsigned(starts[label]), unsigned(starts[label + 1])):
                out[end], end = names[place], end + ONE
            if len(numerals):
                out[end], end = ord(":"), end + ONE
                while numerals[at] != ord(",") and numerals[at] != ord("]"):
                    out[end], end, at = numerals[at], end + ONE, at + ONE
            out[end], end, at = ord(","), end + ONE, at + ONE
        end -= unsigned(indptr[row + 1] > indptr[row])
        out[end], out[end + ONE], end = ord("}") if len(numerals) else ord("]"), ord("\n"), end + ONE + ONE
    return out[:end]
