"""`isoup serve`: a model's answers over HTTP."""
