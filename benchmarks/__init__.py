"""Measurements beside the peers. `python -m benchmarks` runs those of speed; each module also runs alone."""
