"""The Hoeffding tree with pruned sets of Read, Bifet, Holmes and Pfahringer (2012)."""

from isoup.learners.pruned_sets.htps import Htps

__all__ = ["Htps"]
