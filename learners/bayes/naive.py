"""Naive Bayes for each label, on sparse rows, as a sum of logarithms.

A row's absent columns are evidence too. Their sum is kept ready and renewed now and then, so a row costs
its non-zeros × labels. The prior and the evidence of the columns that a row lists are always current.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from isoup.learners.bayes.densities import (
    COUNT,
    DISCRETE,
    FIRST_BIN,
    MEAN,
    SQUARES,
    Numbers,
    Statistics,
    add_value,
    regrid,
    weigh,
)
from isoup.learners.compiling import compiled
from isoup.learners.contract import SCORE, State
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.ranges import FIELDS, LISTED, Ranges, observe, observe_rows, ranges_state, stored_ranges
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.storage.checks import by_field, stored, stored_fields
from isoup.learners.window import resized, teaching_rows, with_room

Density = Literal["gaussian", "cauchy", "discrete"]
RENEWAL_SPACING = 2  # values learnt between renewals, for each column in use
GRID, COUNTS = ("low", "high"), ("missing", "count")  # the stored names of their fields
BY_COLUMN = ("ranges", "fields", "grids", "absent", "weights")


@dataclass(frozen=True)
class Parameters:
    density: Density = "gaussian"
    bins: Annotated[int, Interval(ge=2, le=256)] = 10
    smoothing: Annotated[float, Interval(gt=0, le=1e6)] = 1.0


class Sums(NamedTuple):
    """A voter is one weighting of the columns; plain naive Bayes has one, with every weight 1."""

    absent: NDArray[np.float32]  # [column, label]: the evidence of a zero, at the last renewal
    weights: Numbers  # [column, voter]
    empty_row: Numbers  # [voter, label]: the weighted sum of `absent`
    credit: NDArray[np.int64]  # [1]: the values to learn before the next renewal


class Nbmlc:
    """Naive Bayes multi-label classification: one binary naive Bayes for each label.

    `density` is gaussian, cauchy, or discrete with `bins` equally wide bins over a feature's running range.
    `smoothing` is the m of the M-estimates.
    """

    Parameters: ClassVar[type] = Parameters
    tasks: ClassVar[tuple[Task, ...]] = (Task.CLASSIFICATION,)
    version: ClassVar[int] = 1

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        self.parameters, self.settings = parameters, settings
        self.density = get_args(Density).index(parameters.density)
        self.fields = FIRST_BIN + parameters.bins if self.density == DISCRETE else SQUARES + 1
        self.forget()

    @property
    def voters(self) -> int:
        return 1

    def forget(self) -> None:
        self.columns = 0
        self.arrays: State = {
            "ranges": np.zeros((0, FIELDS)),
            "counts": np.zeros(2, np.int64),
            "totals": np.zeros((2, 0)),
            "fields": np.zeros((0, self.fields, 2, 0)),
            "grids": np.zeros((0, 2)),
            "absent": np.zeros((0, 0), np.float32),
            "weights": np.zeros((0, self.voters)),
            "usual_weights": np.ones(self.voters),  # of a column that is new
            "empty_row": np.zeros((self.voters, 0)),
            "credit": np.zeros(1, np.int64),
        }

    @property
    def statistics(self) -> Statistics:
        arrays, smoothing = self.arrays, float(self.parameters.smoothing)
        ranges = Ranges(arrays["ranges"], arrays["counts"])
        return Statistics(
            self.density, smoothing, ranges, arrays["totals"], arrays["fields"], arrays["grids"]
        )

    @property
    def sums(self) -> Sums:
        return Sums(*map(self.arrays.__getitem__, Sums._fields))

    def process(self, batch: DenseBatch) -> DenseOutcome:
        self.grow(batch.columns, batch.targets.shape[1])
        scores = process(self.statistics, self.sums, batch, teaching_rows(batch))
        return DenseOutcome(scores, np.zeros(len(scores), np.bool_))

    def fit(self, batch: DenseBatch) -> float | None:
        self.forget()
        self.grow(batch.columns, batch.targets.shape[1])
        teaches = teaching_rows(batch)
        observe_rows(self.statistics.ranges, batch, np.flatnonzero(teaches))  # so that no bin has to move
        self.sums.credit[0] = len(batch.values) + 1
        process(self.statistics, self.sums, batch._replace(modes=np.zeros_like(batch.modes)), teaches)
        renew(self.statistics, self.sums)
        return None

    def grow(self, columns: int, labels: int) -> None:
        arrays = self.arrays
        if columns > self.columns:
            arrays |= {name: with_room(arrays[name], columns) for name in BY_COLUMN}
            arrays["weights"][self.columns : columns] = arrays["usual_weights"]
            self.columns = columns
        if labels != (before := arrays["totals"].shape[1]):
            for name in ("totals", "fields", "absent", "empty_row"):
                arrays[name] = resized(arrays[name], *arrays[name].shape[:-1], labels)
            if 0 < before < labels:
                self._presume_absent(before)

    def _presume_absent(self, first: int) -> None:
        """The labels from `first` on did not apply to the rows so far: to both classes of the best known."""
        totals, fields = self.arrays["totals"], self.arrays["fields"]
        best = totals.sum(axis=0).argmax()
        no, yes = fields[:, :, 0, best], fields[:, :, 1, best]
        both = no + yes
        if self.density != DISCRETE:
            gap, share = yes[:, MEAN] - no[:, MEAN], yes[:, COUNT] / np.maximum(both[:, COUNT], 1e-300)
            both[:, MEAN] = no[:, MEAN] + gap * share
            both[:, SQUARES] += gap * gap * no[:, COUNT] * share
        totals[0, first:], fields[:, :, 0, first:] = totals[:, best].sum(), both[..., None]

    def column_bytes(self, labels: int) -> int:
        return 8 * (FIELDS + 2 + self.voters) + labels * (16 * self.fields + 4)

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        self.grow(int(kept.max(initial=-1)) + 1, self.arrays["totals"].shape[1])
        self.arrays |= {name: self.arrays[name][kept] for name in BY_COLUMN}
        self.columns = len(kept)
        add_up(self.sums)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.state().values())

    @property
    def extent(self) -> tuple[int, int]:
        return self.columns, self.arrays["totals"].shape[1]

    def state(self) -> State:
        """`fields.density` holds the bins, or else the mean and the squares."""
        used = self.arrays | {name: self.arrays[name][: self.columns] for name in BY_COLUMN}
        return {
            **ranges_state(self.statistics.ranges, self.columns),
            **by_field("grids", used["grids"], GRID),
            **by_field("fields", used["fields"], COUNTS),
            "fields.density": used["fields"][:, len(COUNTS) :],
            **{name: used[name] for name in ("totals", "usual_weights", *Sums._fields)},
        }

    def load(self, state: State) -> None:
        ranges, totals = stored_ranges(state), stored(state, "totals", float, 2, None, low=0)
        columns, labels = len(ranges.table), totals.shape[1]
        counts = [stored(state, f"fields.{name}", float, columns, 2, labels)[:, None] for name in COUNTS]
        density = stored(state, "fields.density", float, columns, self.fields - len(COUNTS), 2, labels)
        self.arrays = {
            "ranges": ranges.table,
            "counts": ranges.counts,
            "totals": totals,
            "fields": np.concatenate([*counts, density], axis=1),
            "grids": stored_fields(state, "grids", GRID, columns),
            "absent": stored(state, "absent", np.float32, columns, labels),
            "weights": stored(state, "weights", float, columns, self.voters),
            "usual_weights": stored(state, "usual_weights", float, self.voters),
            "empty_row": stored(state, "empty_row", float, self.voters, labels),
            "credit": stored(state, "credit", np.int64, 1),
        }
        self.columns = columns


@compiled
def process(
    statistics: Statistics, sums: Sums, batch: DenseBatch, teaches: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """The scores of a batch. Learning changes `statistics` and `sums`."""
    scores = np.zeros(batch.targets.shape, np.float32)
    nobody, evidence = np.zeros(statistics.totals.shape), np.empty(batch.targets.shape[1])
    for row in range(len(scores)):
        if batch.modes[row] & SCORE:
            score(statistics, sums, batch, row, nobody, evidence, scores[row])
        if teaches[row]:
            labels, weight = batch.targets[row], batch.weights[row]
            observe(statistics.ranges, batch, row)
            for label in range(len(labels)):
                if not np.isnan(labels[label]):
                    statistics.totals[int(labels[label] > 0), label] += weight
            for at in range(batch.indptr[row], batch.indptr[row + 1]):
                if statistics.density == DISCRETE:
                    regrid(statistics, batch.indices[at])
                add_value(statistics, batch.indices[at], batch.values[at], labels, weight)
            sums.credit[0] -= max(batch.indptr[row + 1] - batch.indptr[row], 1)
            if sums.credit[0] <= 0:
                renew(statistics, sums)
    return scores


@compiled
def score(
    statistics: Statistics,
    sums: Sums,
    batch: DenseBatch,
    row: int,
    nobody: Numbers,
    evidence: Numbers,
    out: NDArray[np.float32],
) -> None:
    """One voter's posterior, or the share of several that favour each label."""
    margins, voters = sums.empty_row.copy(), len(sums.empty_row)
    for at in range(batch.indptr[row], batch.indptr[row + 1]):
        column = batch.indices[at]
        weigh(statistics, column, batch.values[at], nobody, evidence)
        for voter in range(voters):
            for label in range(len(out)):
                margins[voter, label] += sums.weights[column, voter] * (
                    evidence[label] - sums.absent[column, label]
                )
    for label in range(len(out)):
        odds, votes = prior(statistics.totals, nobody, label), 0
        for voter in range(voters):
            votes += margins[voter, label] + odds >= 0
        out[label] = votes / voters if voters > 1 else 1 / (1 + np.exp(-margins[0, label] - odds))


@compiled
def prior(totals: Numbers, own: Numbers, label: int) -> float:
    """The log odds of equation 3, without the row whose weight is `own[class, label]`."""
    imagined = 1 / totals.shape[1]
    return np.log(
        (totals[1, label] - own[1, label] + imagined) / (totals[0, label] - own[0, label] + imagined)
    )


@compiled
def renew(statistics: Statistics, sums: Sums) -> None:
    nobody, evidence = np.zeros(statistics.totals.shape), np.empty(statistics.totals.shape[1])
    sums.credit[0] = 0
    for column in range(len(sums.absent)):
        if statistics.ranges.table[column, LISTED]:
            if statistics.density == DISCRETE:
                regrid(statistics, column)
            weigh(statistics, column, 0.0, nobody, evidence)
            for label in range(len(evidence)):
                sums.absent[column, label] = evidence[label]
            sums.credit[0] += RENEWAL_SPACING
    add_up(sums)


@compiled
def add_up(sums: Sums) -> None:
    sums.empty_row.fill(0)
    for column in range(len(sums.absent)):
        for voter in range(len(sums.empty_row)):
            for label in range(sums.absent.shape[1]):
                sums.empty_row[voter, label] += sums.weights[column, voter] * sums.absent[column, label]
