"""Rows with named features and labels, and their conversion to the arrays of a batch."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import LEARN, SCORE
from isoup.learners.dense import DenseBatch
from isoup.learners.records import Truth
from isoup.learners.vocabulary import Vocabulary


class Prediction(NamedTuple):
    """What was said about a row, over the labels known at the time."""

    scores: NDArray[np.float32]
    decisions: NDArray[np.bool_]
    notes: NDArray[np.float32]


class Row(NamedTuple):
    features: dict[str, float]
    truth: Truth | None = None
    weight: float = 1.0
    mode: int = SCORE | LEARN
    earlier: Prediction | None = None  # of a LEARN row whose labels came late


def to_batch(
    rows: Sequence[Row], indices: list[int], labels: dict[str, int], vocabulary: Vocabulary, note_depth: int
) -> DenseBatch:
    """`indices` holds the columns of the rows' features, in order. The vocabulary counts their use."""
    features, truths, weights, modes, earlier = zip(*rows) if rows else [()] * 5  # noqa: B905 (slower)
    indptr = np.array((0, *map(len, features)), np.int64)
    columns = np.fromiter(indices, np.int32, len(indices))
    values = np.fromiter(chain.from_iterable(map(dict.values, features)), np.float64, len(indices))
    if (kept := _drop_zeros_and_count(indptr, columns, values, vocabulary.uses)) < len(indices):
        columns, values = columns[:kept], values[:kept]

    prequential = modes.count(SCORE | LEARN) == len(rows)
    notes = np.empty((0 if prequential else len(rows), note_depth, len(labels)), np.float32)
    if LEARN in modes:
        notes.fill(np.nan)
        for row, prediction in enumerate(earlier):
            if prediction:
                notes[row, :, : len(prediction.scores)] = prediction.notes
    weighed, asked = np.array(weights, np.float64), np.array(modes, np.uint8)
    targets = to_targets(truths, labels)
    return DenseBatch(
        indptr, columns, values, targets, weighed, asked, notes, len(vocabulary)
    )


@compiled
def _drop_zeros_and_count(
    indptr: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[np.float64],
    uses: NDArray[np.int64],
) -> int:
    """In place. `indptr` comes with the rows' lengths, and gets their ends. Returns the last."""
    start = kept = 0
    for row in range(1, len(indptr)):
        for at in range(start, start + indptr[row]):
            if values[at] != 0:
                columns[kept], values[kept] = columns[at], values[at]
                uses[columns[at]] += 1
                kept += 1
        start, indptr[row] = start + indptr[row], kept
    return kept


def to_targets(truths: Sequence[Truth | None], labels: dict[str, int]) -> NDArray[np.float32]:
    targets = np.zeros((len(truths), len(labels)), np.float32)
    cells: Any = targets.data
    for row, truth in enumerate(truths):
        if isinstance(truth, list):
            for name in truth:
                cells[row, labels[name]] = 1.0
            continue
        targets[row].fill(np.nan)
        for name, value in truth.items() if truth else ():
            cells[row, labels[name]] = value
    return targets
