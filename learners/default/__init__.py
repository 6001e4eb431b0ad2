"""The default learner: several models give their opinion of each label, and a blend makes the score."""

from isoup.learners.default.learner import Isoup

__all__ = ["Isoup"]
