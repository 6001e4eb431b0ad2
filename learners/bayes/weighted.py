"""Naive Bayes with a weight for each feature, found by the cultural algorithm."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Interval
from numpy.typing import NDArray

from isoup.learners.bayes import naive
from isoup.learners.bayes.culture import evolve
from isoup.learners.bayes.densities import COUNT, Numbers
from isoup.learners.bayes.fitness import Cells
from isoup.learners.dense import DenseBatch
from isoup.learners.ranges import SCALE
from isoup.learners.refit import RefitParameters
from isoup.learners.window import teaching_rows

MOST_CELLS = 2**16  # (row, label) pairs that fitness is measured on; a larger training set is sampled


@dataclass(frozen=True)
class Parameters(RefitParameters, naive.Parameters):
    population: Annotated[int, Interval(ge=2, le=1000)] = 100
    generations: Annotated[int, Ge(0)] = 200
    acceptance: Annotated[float, Interval(gt=0, le=1)] = 0.2
    top: Annotated[int, Ge(1)] = 20
    combine: Literal["average", "vote"] = "average"
    scale: Literal["free", "one"] = "free"
    fitness: Literal["brier", "hamming"] = "brier"
    leave_out: bool = True
    genes: Annotated[int, Interval(ge=1, le=10_000)] = 300
    search_period: Annotated[int, Ge(1)] = 16


class WeightedBayes(naive.Nbmlc):
    """Predicts with the `top` individuals, by the average of their weights or by their vote.

    In the paper the weights sum to 1 (`scale="one"`) and are judged by the Hamming score (`fitness`) of rows
    that the densities were fitted on (`leave_out=False`). By default one more gene sets their sum, and they
    are judged by the Brier score with each row left out. The `genes` most telling features have a weight
    each, and all others share one.
    """

    Parameters: ClassVar[type] = Parameters

    @property
    def voters(self) -> int:
        return (
            min(self.parameters.top, self.parameters.population) if self.parameters.combine == "vote" else 1
        )

    def fit(self, batch: DenseBatch) -> float | None:
        super().fit(batch)
        parameters, random = self.parameters, np.random.default_rng(self.settings.seed)
        varying = np.flatnonzero(self.statistics.ranges.table[:, SCALE])
        if not len(varying):
            return None
        if len(varying) > parameters.genes:
            varying = varying[np.argsort(-self.merits(varying), kind="stable")]
        count = min(len(varying), parameters.genes + 1)
        genes = np.full(batch.columns, count - 1)
        genes[varying[:count]] = np.arange(count)
        cell_bytes = 4 * (count + parameters.population) + 24
        cells = min(MOST_CELLS, self.settings.max_bytes // cell_bytes)
        rows = random.permutation(np.flatnonzero(teaching_rows(batch)))[
            : max(cells // batch.targets.shape[1], 1)
        ]
        judge = Cells(self.statistics, self.sums, batch, rows, genes, parameters.leave_out)
        population = evolve(
            lambda population: judge.fitness(self.weights_of(population), parameters.fitness == "brier"),
            random.random((parameters.population, count + 1)),
            parameters.generations,
            parameters.acceptance,
            random,
        )
        weights = self.weights_of(population[: parameters.top]).T
        weights = weights if self.voters > 1 else weights.mean(axis=1, keepdims=True)
        self._set_weights(weights[genes], weights[-1])
        return None

    def fit_densities(self, batch: DenseBatch) -> None:
        """Like `fit`, but the weights stay."""
        weights, usual = self.sums.weights[: self.columns], self.arrays["usual_weights"]
        super().fit(batch)
        self._set_weights(weights, usual)

    def _set_weights(self, weights: Numbers, usual: Numbers) -> None:
        self.grow(len(weights), self.arrays["totals"].shape[1])
        self.arrays["usual_weights"][:] = self.sums.weights[:] = usual
        self.sums.weights[: len(weights)] = weights
        naive.add_up(self.sums)

    def weights_of(self, population: Numbers) -> Numbers:
        """With d weights, the last gene g makes their sum d ** g."""
        weights = population[:, :-1] / np.maximum(population[:, :-1].sum(axis=1, keepdims=True), 1e-9)
        return (
            weights * weights.shape[1] ** population[:, -1:] if self.parameters.scale == "free" else weights
        )

    def merits(self, columns: NDArray[np.intp]) -> Numbers:
        """How strongly being non-zero goes with the labels: chi-squared, summed over them."""
        totals = self.statistics.totals
        counts = self.statistics.fields[columns, COUNT]
        expected = counts.sum(axis=1, keepdims=True) * totals / np.maximum(totals.sum(axis=0), 1e-9)
        return ((counts - expected) ** 2 / (expected + 1)).sum(axis=(1, 2))
