"""Adds answered rows to the sums that the measures come from, one row after another."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import State
from isoup.learners.decision import TAGGED, UNLISTED
from isoup.learners.evaluation.measures import (
    BIN_RATIO,
    FIRST_EDGE,
    MAX_LOSS,
    OTHERS,
    RANKS,
    Summary,
    summarise,
)
from isoup.learners.label_table import MAX_LISTED, name_bytes
from isoup.learners.rows import Answers
from isoup.learners.settings import Task
from isoup.learners.window import resized, with_room

SUMS = (
    *("cells", "accuracy", "precision", "recall", "exact", "ranking_loss", "average_precision", "log_loss"),
    *("ranked", *(f"hits_at_{k}" for k in RANKS)),
)
CELLS, ACCURACY, PRECISION, RECALL, EXACT, RANKING_LOSS, AVERAGE_PRECISION, LOG_LOSS, RANKED, HITS = range(10)
LOSS_BINS = int(math.log(MAX_LOSS / FIRST_EDGE, BIN_RATIO)) + 1
BY_LABEL = {
    Task.CLASSIFICATION: ("tp", "fp", "fn"),
    Task.REGRESSION: ("count", "absolute", "squared", "baseline"),
}
TP, FP, FN = range(3)
# A summary that could not list all its labels in a Kafka message lists the commonest.
LISTED_BYTES, COMMONEST = 200_000, 1000
ARRAYS = ("examples", "sums", "losses", "by_label", "means")


class Cells(NamedTuple):
    """Scratch for a row: the scores of its true labels and of its false ones."""

    true: NDArray[np.float32]
    false: NDArray[np.float32]


class Tally:
    """The sums of one window. Unknown labels are left out, and a label without a score has the score 0."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.examples = np.zeros(1, np.int64)
        self.sums = np.zeros(len(SUMS))
        self.losses = np.zeros((LOSS_BINS, 2))  # count and sum
        self.by_label = np.zeros((0, len(BY_LABEL[task])))
        self.means = np.zeros((0, 2))  # count and running mean of each target: the baseline of regression

    def add(self, answers: Answers, places: NDArray[np.int64], rows: NDArray[np.int64] | None = None) -> None:
        """Some of the rows, by default all. `places` gives each label's place in the tally."""
        rows = np.arange(len(answers.drift)) if rows is None else rows
        count = int(places.max(initial=-1)) + 1
        self.by_label, self.means = with_room(self.by_label, count), with_room(self.means, count)
        self.examples += len(rows)
        arrays = (*answers.scores, answers.decisions, *answers.truth, answers.complete, answers.label_counts)
        if self.task is Task.REGRESSION:
            add_errors(arrays, rows, places, self.means, self.by_label)
        else:
            add_labelsets(arrays, rows, places, self.sums, self.losses, self.by_label)

    def plus(self, other: Self) -> "Tally":
        both, count = Tally(self.task), max(len(self.by_label), len(other.by_label))
        both.by_label = resized(self.by_label, count) + resized(other.by_label, count)
        for name in ARRAYS[:3]:
            setattr(both, name, getattr(self, name) + getattr(other, name))
        return both

    def summary(self, labels: Sequence[str], counts: Summary | None = None) -> Summary:
        regression, used = self.task is Task.REGRESSION, np.flatnonzero(self.by_label.any(1))
        listed = used if regression else self._listed(used, labels)
        table = self.by_label[listed].astype(float if regression else int).tolist()
        by_label = {
            labels[place]: dict(zip(BY_LABEL[self.task], row, strict=True))
            for place, row in zip(listed.tolist(), table, strict=True)
        }
        sums: Summary = {}
        if not regression:
            bins = np.flatnonzero(self.losses[:, 0])
            sums = dict(zip(SUMS, self.sums.tolist(), strict=True))
            sums["large_losses"] = {
                str(slot): {"count": int(count), "sum": total}
                for slot, (count, total) in zip(bins.tolist(), self.losses[bins].tolist(), strict=True)
            }
            if len(listed) < len(used):
                sums["other_labels"] = sums_of_others(self.by_label[np.setdiff1d(used, listed, True)])
        return summarise(self.task, int(self.examples[0]), sums, by_label, counts or {})

    def _listed(self, used: NDArray[np.int64], labels: Sequence[str]) -> NDArray[np.int64]:
        if len(used) <= MAX_LISTED and name_bytes([labels[place] for place in used.tolist()]) <= LISTED_BYTES:
            return used
        commonest = used[np.argsort(-self.by_label[used].sum(1), kind="stable")[:COMMONEST]]
        sizes = np.cumsum([name_bytes([labels[place]]) for place in commonest.tolist()])
        return np.sort(commonest[sizes <= LISTED_BYTES])

    def clear(self) -> None:
        """Begin the next window. The running means go on."""
        for name in ARRAYS[:4]:
            getattr(self, name).fill(0)

    def state(self) -> State:
        return {name: getattr(self, name) for name in ARRAYS}

    def load(self, state: State) -> None:
        for name in ARRAYS:
            own, array = getattr(self, name), state[name]
            if (array.dtype, array.shape[1:]) != (own.dtype, own.shape[1:]) or len(own) not in (
                0,
                len(array),
            ):
                raise ValueError(f"the tally's {name} do not fit")
            setattr(self, name, array)


def sums_of_others(cells: NDArray[np.float64]) -> Summary:
    tp, fp, fn = cells.T
    rates = tp / np.maximum(tp + fp, 1), tp / np.maximum(tp + fn, 1), 2 * tp / (2 * tp + fp + fn)
    sums = [len(cells), *map(int, cells.sum(0)), *(float(rate.sum()) for rate in rates)]
    return dict(zip(OTHERS, sums, strict=True))


@compiled
def add_labelsets(
    answers: tuple[Any, ...],
    rows: NDArray[np.int64],
    places: NDArray[np.int64],
    sums: NDArray[np.float64],
    losses: NDArray[np.float64],
    by_label: NDArray[np.float64],
) -> None:
    """Changes the last three."""
    indptr, labels, scores, decisions, true_indptr, true_labels, true_values, complete, counts = answers
    known = np.full(len(places), UNLISTED, np.float32)
    cells = Cells(np.empty(len(places), np.float32), np.empty(len(places), np.float32))
    for row in rows:
        listed = true_labels[true_indptr[row] : true_indptr[row + 1]]
        unknown = true = false = hits = tagged = 0
        for at, label in enumerate(listed):
            known[label] = true_values[true_indptr[row] + at]
            unknown += np.isnan(known[label])
        for at in range(indptr[row], indptr[row + 1]):
            label, chosen = labels[at], decisions[at] & TAGGED
            if known[label] > 0:
                by_label[places[label], TP if chosen else FN] += 1
                cells.true[true], known[label] = scores[at], UNLISTED
                true, hits, tagged = true + 1, hits + chosen, tagged + chosen
            elif known[label] == 0 or (complete[row] and known[label] == UNLISTED):
                by_label[places[label], FP] += chosen
                cells.false[false] = scores[at]
                false, tagged = false + 1, tagged + chosen
        for label in listed:
            if known[label] > 0:  # it has no score
                by_label[places[label], FN] += 1
                cells.true[true], true = 0, true + 1
            known[label] = UNLISTED
        count = max((counts[row] if complete[row] else len(listed)) - unknown, true + false)
        add_sets(sums, hits, tagged, true, count)
        add_losses(sums, losses, cells.true[:true], cells.false[:false])
        add_ranks(sums, cells.true[:true], cells.false[:false], count - true - false)


@compiled
def add_sets(sums: NDArray[np.float64], hits: int, tagged: int, true: int, known: int) -> None:
    either = tagged + true - hits
    sums[CELLS] += known
    sums[ACCURACY] += hits / either if either else 1.0
    sums[PRECISION] += hits / max(tagged, 1) if either else 1.0
    sums[RECALL] += hits / max(true, 1) if either else 1.0
    sums[EXACT] += hits == either


@compiled
def add_losses(
    sums: NDArray[np.float64],
    losses: NDArray[np.float64],
    true: NDArray[np.float32],
    false: NDArray[np.float32],
) -> None:
    for at in range(len(true) + len(false)):
        likelihood = np.float64(true[at]) if at < len(true) else 1 - np.float64(false[at - len(true)])
        loss = min(-np.log(likelihood), MAX_LOSS) if likelihood > 0 else MAX_LOSS
        if loss <= FIRST_EDGE:
            sums[LOG_LOSS] += loss
        else:
            slot = int(np.log(loss / FIRST_EDGE) / np.log(BIN_RATIO))
            losses[slot, 0] += 1
            losses[slot, 1] += loss


@compiled
def add_ranks(
    sums: NDArray[np.float64], true: NDArray[np.float32], false: NDArray[np.float32], unscored: int
) -> None:
    """Ties count against the model. `unscored` false labels have the score 0."""
    misordered, precision = 0, 0.0
    for at, score in enumerate(true):
        true_above, false_above, rank = 0, unscored * (score <= 0), 1
        for other, rival in enumerate(true):
            true_above += rival >= score
            rank += rival > score or (rival == score and other < at)
        for rival in false:
            false_above += rival >= score
        misordered += false_above
        precision += true_above / (true_above + false_above)
        for number, k in enumerate(RANKS):
            sums[HITS + number] += rank + false_above <= k
    sums[RANKED] += 1
    sums[RANKING_LOSS] += misordered / max(len(true) * (len(false) + unscored), 1)
    sums[AVERAGE_PRECISION] += precision / len(true) if len(true) else 1.0


@compiled
def add_errors(
    answers: tuple[Any, ...],
    rows: NDArray[np.int64],
    places: NDArray[np.int64],
    means: NDArray[np.float64],
    by_target: NDArray[np.float64],
) -> None:
    """Changes `means` and `by_target`."""
    indptr, labels, scores, _, true_indptr, true_labels, true_values, _, _ = answers
    guesses = np.zeros(len(places), np.float32)
    for row in rows:
        for at in range(indptr[row], indptr[row + 1]):
            guesses[labels[at]] = scores[at]
        for at in range(true_indptr[row], true_indptr[row + 1]):
            value, target = np.float64(true_values[at]), places[true_labels[at]]
            if np.isnan(value):
                continue
            error = abs(value - guesses[true_labels[at]])
            by_target[target, 0] += 1
            by_target[target, 1] += error
            by_target[target, 2] += error**2
            by_target[target, 3] += abs(value - means[target, 1])
            means[target, 0] += 1
            means[target, 1] += (value - means[target, 1]) / means[target, 0]
        for at in range(indptr[row], indptr[row + 1]):
            guesses[labels[at]] = 0
