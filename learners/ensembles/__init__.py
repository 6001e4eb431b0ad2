"""Ensembles of trees. The members share one set of tables, one budget and one pass over the row."""
