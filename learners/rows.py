"""Rows with named features and labels, and their conversion to the arrays of a batch."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from learners.contract import LEARN, SCORE, Batch
from learners.records import Truth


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
    rows: Sequence[Row], indices: list[int], labels: dict[str, int], columns: int, note_depth: int
) -> Batch:
    """`indices` holds the columns of the rows' features, in order."""
    features, truths, weights, modes, earlier = zip(*rows, strict=True) if rows else [()] * 5
    ends = [0, *accumulate(map(len, features))]
    indptr = np.array(ends, np.int64)
    used = np.fromiter(indices, np.int32, ends[-1])
    values = np.fromiter(chain.from_iterable(map(dict.values, features)), np.float64, len(used))
    if np.count_nonzero(values) < len(values):
        nonzero = np.flatnonzero(values)
        indptr, used, values = np.searchsorted(nonzero, indptr), used[nonzero], values[nonzero]

    prequential = modes.count(SCORE | LEARN) == len(rows)
    notes = np.empty((0 if prequential else len(rows), note_depth, len(labels)), np.float32)
    if LEARN in modes:
        notes.fill(np.nan)
        for row, prediction in enumerate(earlier):
            if prediction:
                notes[row, :, : len(prediction.scores)] = prediction.notes
    targets = to_targets(truths, labels)
    return Batch(
        indptr, used, values, targets, np.array(weights, float), np.array(modes, np.uint8), notes, columns
    )


def to_targets(truths: Sequence[Truth | None], labels: dict[str, int]) -> NDArray[np.float32]:
    targets = np.zeros((len(truths), len(labels)), np.float32)
    cells: Any = targets.reshape(-1).data
    for row, truth in enumerate(truths):
        start = row * len(labels)
        if isinstance(truth, list):
            for name in truth:
                cells[start + labels[name]] = 1
        else:
            targets[row] = np.nan
            for name, value in (truth or {}).items():
                cells[start + labels[name]] = value
    return targets
