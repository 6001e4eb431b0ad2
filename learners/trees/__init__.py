"""Hoeffding trees over sparse rows: the iSOUP regression and model trees, and the default learner."""

from learners.trees.isoup import Isoup
from learners.trees.model_tree import ModelTree, RegressionTree

__all__ = ["Isoup", "ModelTree", "RegressionTree"]
