"""Models with a cell for every word and label: logistic regressions, a tree, neighbours and naive Bayes."""
