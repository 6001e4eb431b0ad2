"""Adds scored rows to the sums that the measures come from, one row after another."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import State
from isoup.learners.evaluation.measures import BIN_RATIO, FIRST_EDGE, MAX_LOSS, Summary, summarise
from isoup.learners.settings import Task

SUMS = ("cells", "accuracy", "precision", "recall", "exact", "ranking_loss", "average_precision", "log_loss")
CELLS, ACCURACY, PRECISION, RECALL, EXACT, RANKING_LOSS, AVERAGE_PRECISION, LOG_LOSS = range(len(SUMS))
LOSS_BINS = int(math.log(MAX_LOSS / FIRST_EDGE, BIN_RATIO)) + 1
BY_LABEL = {
    Task.CLASSIFICATION: ("tp", "fp", "fn"),
    Task.REGRESSION: ("count", "absolute", "squared", "baseline"),
}


class Tally:
    """The sums of one window. Unknown labels are left out, and a label without a score has the score 0."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.examples = np.zeros(1, np.int64)
        self.sums = np.zeros(len(SUMS))
        self.losses = np.zeros((LOSS_BINS, 2))  # count and sum
        self.by_label = np.zeros((0, len(BY_LABEL[task])))
        self.means = np.zeros((0, 2))  # count and running mean of each target: the baseline of regression

    def add(
        self, scores: NDArray[np.float32], decisions: NDArray[np.bool_], truth: NDArray[np.float32]
    ) -> None:
        if new := truth.shape[1] - len(self.by_label):
            self.by_label = np.pad(self.by_label, ((0, new), (0, 0)))
            self.means = np.pad(self.means, ((0, new), (0, 0)))
        self.examples += len(truth)
        if self.task is Task.REGRESSION:
            add_errors(scores, truth, self.means, self.by_label)
        else:
            add_decisions(decisions, truth, self.sums, self.by_label)
            add_scores(scores, truth, self.sums, self.losses)

    def summary(self, labels: Sequence[str], counts: Summary | None = None) -> Summary:
        regression = self.task is Task.REGRESSION
        table: list[list[float]] = self.by_label.astype(float if regression else int).tolist()
        by_label = {
            name: dict(zip(BY_LABEL[self.task], row, strict=True))
            for name, row in zip(labels, table, strict=False)
            if any(row)
        }
        sums: Summary = {}
        if not regression:
            used = np.flatnonzero(self.losses[:, 0])
            sums = dict(zip(SUMS, self.sums.tolist(), strict=True))
            sums["large_losses"] = {
                str(slot): {"count": int(count), "sum": total}
                for slot, (count, total) in zip(used.tolist(), self.losses[used].tolist(), strict=True)
            }
        return summarise(self.task, int(self.examples[0]), sums, by_label, counts or {})

    def clear(self) -> None:
        """Begin the next window. The running means go on."""
        for array in (self.examples, self.sums, self.losses, self.by_label):
            array.fill(0)

    def state(self) -> State:
        return {name: getattr(self, name) for name in ("examples", "sums", "losses", "by_label", "means")}

    def load(self, state: State) -> None:
        for name in self.state():
            setattr(self, name, state[name])


@compiled
def add_decisions(
    decisions: NDArray[np.bool_],
    truth: NDArray[np.float32],
    sums: NDArray[np.float64],
    by_label: NDArray[np.float64],
) -> None:
    """Changes `sums` and `by_label`."""
    for row in range(len(truth)):
        hits = tagged = true = known = 0
        for label in range(truth.shape[1]):
            if np.isnan(truth[row, label]):
                continue
            known += 1
            is_true, is_tagged = truth[row, label] > 0, decisions[row, label]
            if is_true or is_tagged:
                by_label[label, 0 if is_true and is_tagged else 1 if is_tagged else 2] += 1
                hits += is_true and is_tagged
                tagged += is_tagged
                true += is_true
        either = tagged + true - hits
        sums[CELLS] += known
        sums[ACCURACY] += hits / either if either else 1.0
        sums[PRECISION] += hits / max(tagged, 1) if either else 1.0
        sums[RECALL] += hits / max(true, 1) if either else 1.0
        sums[EXACT] += hits == either


@compiled
def add_scores(
    scores: NDArray[np.float32],
    truth: NDArray[np.float32],
    sums: NDArray[np.float64],
    losses: NDArray[np.float64],
) -> None:
    """Changes `sums` and `losses`. Ties count against the model."""
    true_scores, false_scores = np.empty(truth.shape[1], np.float32), np.empty(truth.shape[1], np.float32)
    for row in range(len(truth)):
        true = false = 0
        for label in range(truth.shape[1]):
            score = np.float32(0) if np.isnan(scores[row, label]) else scores[row, label]
            if truth[row, label] > 0:
                true_scores[true], likelihood = score, np.float64(score)
                true += 1
            elif truth[row, label] == 0:
                false_scores[false], likelihood = score, 1 - np.float64(score)
                false += 1
            else:
                continue
            loss = min(-np.log(max(likelihood, 1e-300)), MAX_LOSS)
            if loss <= FIRST_EDGE:
                sums[LOG_LOSS] += loss
            else:
                slot = int(np.log(loss / FIRST_EDGE) / np.log(BIN_RATIO))
                losses[slot, 0] += 1
                losses[slot, 1] += loss
        misordered, precision = 0, 0.0
        for index in range(true):
            true_above = count_from(true_scores, true, true_scores[index])
            false_above = count_from(false_scores, false, true_scores[index])
            misordered += false_above
            precision += true_above / (true_above + false_above)
        sums[RANKING_LOSS] += misordered / max(true * false, 1)
        sums[AVERAGE_PRECISION] += precision / true if true else 1.0


@compiled
def count_from(scores: NDArray[np.float32], length: int, least: float) -> int:
    count = 0
    for index in range(length):
        count += scores[index] >= least
    return count


@compiled
def add_errors(
    scores: NDArray[np.float32],
    truth: NDArray[np.float32],
    means: NDArray[np.float64],
    by_target: NDArray[np.float64],
) -> None:
    """Changes `means` and `by_target`."""
    for row in range(len(truth)):
        for target in range(truth.shape[1]):
            value = np.float64(truth[row, target])
            if np.isnan(value):
                continue
            error = abs(value - (0.0 if np.isnan(scores[row, target]) else scores[row, target]))
            by_target[target, 0] += 1
            by_target[target, 1] += error
            by_target[target, 2] += error**2
            by_target[target, 3] += abs(value - means[target, 1])
            means[target, 0] += 1
            means[target, 1] += (value - means[target, 1]) / means[target, 0]
