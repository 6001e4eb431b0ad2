"""Learners from outside: a plain-Python class or a River model."""
