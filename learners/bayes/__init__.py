"""The methods of "Evolutionary Multilabel Classification Algorithm Based on Cultural Algorithm"."""

from learners.bayes.naive import Nbmlc
from learners.bayes.weighted import WeightedBayes
from learners.refit import Refit

__all__ = ["CaWnb", "Nbmlc"]


class CaWnb(Refit):
    Parameters = WeightedBayes.Parameters
    method = WeightedBayes
