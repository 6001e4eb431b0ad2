"""Hoeffding trees over sparse rows: the iSOUP regression and model trees."""

from importlib import import_module

from isoup.learners.trees.model_tree import ModelTree, RegressionTree

__all__ = ["ModelTree", "RegressionTree"]


def __getattr__(name: str) -> type:
    """Until the registry names the default learner's own folder."""
    if name != "Isoup":
        raise AttributeError(name)
    return import_module("isoup.learners.default").Isoup
