"""Learners from outside: a plain-Python class or a River model."""

BASELINE, MAJORITY = "majority", "isoup.learners.foreign.majority:Majority"  # in tables, and as a learner
