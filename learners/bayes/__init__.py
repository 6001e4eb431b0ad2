"""The methods of "Evolutionary Multilabel Classification Algorithm Based on Cultural Algorithm"."""

from isoup.learners.bayes.naive import Nbmlc
from isoup.learners.bayes.weighted import WeightedBayes
from isoup.learners.dense import DenseBatch
from isoup.learners.refit import Refit

__all__ = ["CaWnb", "Nbmlc"]


class CaWnb(Refit):
    """The search costs a hundred times the rest, and its weights keep, so few refits repeat it."""

    fitted: WeightedBayes
    Parameters = WeightedBayes.Parameters
    method = WeightedBayes

    def refit(self, window: DenseBatch) -> None:
        refits, period = self.learnt // self.period, self.fitted.parameters.search_period
        if refits % period == 0 or (refits < period and refits.bit_count() == 1):
            self.fitted.fit(window)
        else:
            self.fitted.fit_densities(window)
