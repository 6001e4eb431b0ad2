"""Models in Python: `Estimator`, and the reading of what people pass to it."""
