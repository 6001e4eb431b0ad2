"""Prequential evaluation: thresholds, held examples, measures and windows."""
