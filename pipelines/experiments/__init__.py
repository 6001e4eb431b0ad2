"""Batch protocols, and comparisons of learners across datasets."""
