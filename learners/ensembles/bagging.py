"""Online bagging (Oza 2005): each member learns a row a Poisson(1) number of times; scores are averaged."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge, Le

from isoup.learners.trees.learner import TreeParameters
from isoup.learners.trees.model_tree import ModelTree, ModelTreeParameters, RegressionTree


@dataclass(frozen=True)
class BagParameters(TreeParameters):
    members: Annotated[int, Ge(1), Le(1000)] = 10
    drift: bool = False


@dataclass(frozen=True)
class ModelTreeBagParameters(BagParameters, ModelTreeParameters):
    drift: bool = False


class RegressionTreeBag(RegressionTree):
    Parameters: ClassVar[type] = BagParameters


class ModelTreeBag(ModelTree):
    Parameters: ClassVar[type] = ModelTreeBagParameters
