"""The baseline of comparisons. It is named as a class is, so that it stays out of the list of learners."""

import numpy as np
from numpy.typing import NDArray

from isoup.learners.contract import LEARN
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.foreign.plain import PlainLearner
from isoup.learners.settings import ModelSettings
from isoup.learners.window import resized


class Majority(PlainLearner):
    """Ignores the features: a label's score is its rate so far, and a target's is its mean."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(None, settings)
        self.sums: NDArray[np.float64] = np.zeros((0, 2))  # by label: of weighted values, and of weights

    def process(self, columns: list[str], labels: list[str], batch: DenseBatch) -> DenseOutcome:
        weights = (batch.weights * (batch.modes & LEARN > 0))[:, None] * ~np.isnan(batch.targets)
        terms = np.stack([weights * np.nan_to_num(batch.targets), weights], -1)
        sums = np.concatenate([resized(self.sums, len(labels))[None], terms]).cumsum(0)
        self.sums, totals, counts = sums[-1].copy(), sums[:-1, :, 0], sums[:-1, :, 1]
        scores = (totals / np.where(counts, counts, 1)).astype(np.float32)
        return DenseOutcome(scores, np.zeros(len(scores), np.bool_))
