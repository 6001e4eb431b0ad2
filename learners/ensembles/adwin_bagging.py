"""ADWIN bagging (Bifet et al. 2009): when any member's error rises, the worst member starts again."""

from dataclasses import dataclass
from typing import ClassVar

from isoup.learners.dense import DenseBatch
from isoup.learners.ensembles.bagging import BagParameters
from isoup.learners.pruned_sets.htps import Htps, HtpsParameters
from isoup.learners.storage.checks import check_range
from isoup.learners.trees.drift import ADWIN, BUCKETS
from isoup.learners.trees.tables import Array, plain


@dataclass(frozen=True)
class AdwinHtpsParameters(BagParameters, HtpsParameters):
    pass


class AdwinHtps(Htps):
    Parameters: ClassVar[type] = AdwinHtpsParameters
    layout = Htps.layout | {"detectors": plain(ADWIN, "trees")}

    def _run(self, batch: DenseBatch, scores: Array, start: int, detectors: Array | None = None) -> int:
        return super()._run(batch, scores, start, self.tables.arrays["detectors"])

    def _check(self) -> None:
        super()._check()
        check_range("detectors.filled", self.tables["detectors"]["filled"], 0, BUCKETS - 1)

    def _forget(self, leaf: int, share: float) -> None:
        super()._forget(leaf, share)
        self.tables["detectors"][self.tables["trees"]["root"] == leaf] = 0
