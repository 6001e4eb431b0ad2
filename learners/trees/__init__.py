"""Hoeffding trees over sparse rows: the iSOUP regression and model trees, and the default learner."""

from isoup.learners.trees.isoup import Isoup
from isoup.learners.trees.model_tree import ModelTree, RegressionTree

__all__ = ["Isoup", "ModelTree", "RegressionTree"]
