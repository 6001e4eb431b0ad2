"""Which label was given in a row that missed which other, counted since the stream began."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import State
from isoup.learners.decision import TAGGED
from isoup.learners.label_table import name_bytes
from isoup.learners.rows import Answers

MOST_ERRORS = 4  # of each kind in a row; with more, it cannot be told what was taken for what
KEPT = 8192  # pairs
PER_LABEL, LISTED, LISTED_BYTES = 3, 2000, 100_000  # in a report


class Confusions:
    def __init__(self) -> None:
        self.pairs = np.zeros(0, np.int64)  # the missed label's place << 32 | the given one's; ascending
        self.counts = np.zeros(0, np.int64)
        self._new: list[NDArray[np.int64]] = []

    def add(self, answers: Answers, places: NDArray[np.int64], rows: NDArray[np.int64]) -> None:
        arrays = (*answers.scores[:2], answers.decisions, *answers.truth, answers.complete)
        if len(pairs := confused_pairs(arrays, rows, places)):
            self._new.append(pairs)
        if len(self._new) > 100:
            self._count_new()

    def _count_new(self) -> None:
        if self._new:
            known = self.pairs
            self.pairs, where = np.unique(np.concatenate([known, *self._new]), return_inverse=True)
            counts = np.bincount(where[len(known) :], minlength=len(self.pairs))
            counts[where[: len(known)]] += self.counts
            self.counts, self._new = counts, []

    def trim(self) -> None:
        """Forget the rarest, with room to spare for new pairs to gather counts."""
        self._count_new()
        if len(self.pairs) > KEPT:
            kept = np.sort(np.argsort(-self.counts, kind="stable")[: KEPT // 2])
            self.pairs, self.counts = self.pairs[kept], self.counts[kept]

    def summary(self, labels: Sequence[str]) -> dict[str, dict[str, int]]:
        """For each missed label, those most often given instead."""
        self._count_new()
        missed, given = np.divmod(self.pairs, 1 << 32)
        order = np.lexsort((-self.counts, missed))
        best = order[np.arange(len(order)) - np.searchsorted(missed, missed) < PER_LABEL]
        best = best[np.argsort(-self.counts[best], kind="stable")[:LISTED]]
        names = [[labels[place] for place in side[best].tolist()] for side in (missed, given)]
        while name_bytes(names[0] + names[1]) > LISTED_BYTES:
            names = [side[: len(side) // 2] for side in names]
        found: dict[str, dict[str, int]] = {}
        for label, other, count in zip(*names, self.counts[best].tolist(), strict=False):
            found.setdefault(label, {})[other] = count
        return found

    def state(self) -> State:
        self._count_new()
        return {"pairs": self.pairs, "counts": self.counts}

    def load(self, state: State) -> None:
        self.pairs, self.counts = state["pairs"], state["counts"]


@compiled
def confused_pairs(
    answers: tuple[Any, ...], rows: NDArray[np.int64], places: NDArray[np.int64]
) -> NDArray[np.int64]:
    indptr, labels, decisions, true_indptr, true_labels, true_values, complete = answers
    pairs, count = np.empty(len(rows) * MOST_ERRORS**2, np.int64), 0
    tagged, given = np.zeros(len(places), np.bool_), np.empty(len(places), np.int64)
    missed, excused = np.empty(len(places), np.int64), np.zeros(len(places), np.bool_)
    for row in rows:
        tags = misses = wrong = 0
        for at in range(indptr[row], indptr[row + 1]):
            if decisions[at] & TAGGED:
                given[tags], tagged[labels[at]], excused[labels[at]] = labels[at], True, not complete[row]
                tags += 1
        for at in range(true_indptr[row], true_indptr[row + 1]):
            label = true_labels[at]
            excused[label] = true_values[at] != 0  # true or unknown
            if true_values[at] > 0 and not tagged[label]:
                missed[misses], misses = label, misses + 1
        for label in given[:tags]:
            tagged[label] = False
            if not excused[label]:
                given[wrong], wrong = label, wrong + 1
        if max(misses, wrong) <= MOST_ERRORS:
            for label in missed[:misses]:
                for other in given[:wrong]:
                    pairs[count], count = places[label] << 32 | places[other], count + 1
    return pairs[:count].copy()
