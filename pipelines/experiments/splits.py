"""Stratified splits of multi-label data."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.errors import UserError
from isoup.pipelines.experiments.protocol import Folds, Holdout


class Split(NamedTuple):
    training: NDArray[np.int64]
    test: NDArray[np.int64]


def splits(protocol: Folds | Holdout, positives: NDArray[np.bool_], seed: int) -> Iterator[Split]:
    """`positives` is [row, label]. Training rows come in random order."""
    random = np.random.default_rng(seed)
    if len(positives) < (protocol.count if isinstance(protocol, Folds) else 2):
        raise UserError(f"{len(positives)} labelled rows are too few for {protocol}")
    if isinstance(protocol, Folds):
        deals = [stratify(positives, [1.0] * protocol.count, random) for _ in range(protocol.trials)]
        tests = [parts == fold for parts in deals for fold in range(protocol.count)]
    else:
        shares = [1 - protocol.share, protocol.share]
        tests = [stratify(positives, shares, random) == 1 for _ in range(protocol.trials)]
    for test in tests:
        if test.all() or not test.any():
            raise UserError(f"{len(positives)} labelled rows are too few for {protocol}")
        yield Split(random.permutation(np.flatnonzero(~test)), np.flatnonzero(test))


def stratify(
    positives: NDArray[np.bool_], shares: Sequence[float], random: np.random.Generator
) -> NDArray[np.int64]:
    """Each row's part, by iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011).

    The rarest label is dealt first: each of its rows goes to the part that most lacks that label, and among
    equals to the one that most lacks rows. A part that has its share of the rows takes no more.
    """
    share = [part / sum(shares) for part in shares]
    labels = np.column_stack([positives, np.ones(len(positives), np.bool_)])  # the last deals all the rest
    parts = np.full(len(labels), -1)
    room = np.diff(np.rint(np.cumsum([0, *share]) * len(labels))).tolist()
    left = labels.sum(axis=0)
    dealt = np.zeros((len(shares), labels.shape[1]))
    while left[-1]:
        label = np.where(left > 0, left, len(labels) + 1).argmin()
        rows = random.permutation(np.flatnonzero(labels[:, label] & (parts < 0)))
        having, sizes = dealt[:, label].tolist(), dealt[:, -1].tolist()
        total, size = sum(having), sum(sizes)
        for row in rows.tolist():
            total, size = total + 1, size + 1
            parts[row] = part = max(
                (at for at in range(len(shares)) if sizes[at] < room[at]),
                key=lambda at: (round(share[at] * total - having[at], 6), share[at] * size - sizes[at]),
            )
            having[part] += 1
            sizes[part] += 1
        np.add.at(dealt, parts[rows], labels[rows])
        left -= labels[rows].sum(axis=0)
    return parts
