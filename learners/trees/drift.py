"""Detectors of a rise in loss."""

from math import sqrt

import numpy as np

from learners.trees.lanes import subroutine
from learners.trees.tables import Record

PAGE_HINKLEY = np.dtype([("count", "f4"), ("mean", "f4"), ("variance", "f4"), ("excess", "f4")])

WARM_UP = 200  # losses that only set the norm
MEMORY = 2000  # losses that the norm spans
TOLERANCE, LARGEST_RISE, ALARM = 0.5, 3.0, 50.0  # in standard deviations


@subroutine
def page_hinkley(test: Record, loss: float) -> bool:
    """Add a loss to a PAGE_HINKLEY record, and tell whether losses have run above their norm for too long.

    Rises count in standard deviations, so one setting serves any loss, and are capped, so that a few
    outliers raise no alarm.
    """
    deviation = loss - test.mean
    if test.count >= WARM_UP:
        rise = min(deviation / sqrt(test.variance + 1e-6), LARGEST_RISE)
        test.excess = max(test.excess + rise - TOLERANCE, 0.0)
    test.count = min(test.count + 1, MEMORY)
    rate = 1 / test.count
    test.mean += rate * deviation
    test.variance = (1 - rate) * (test.variance + rate * deviation * deviation)
    return test.excess > ALARM
