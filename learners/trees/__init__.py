"""Hoeffding trees over sparse rows: the iSOUP regression and model trees."""

from isoup.learners.trees.model_tree import ModelTree, RegressionTree

__all__ = ["ModelTree", "RegressionTree"]
