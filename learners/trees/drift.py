"""Detectors of a rise in loss."""

from math import log, sqrt

import numpy as np

from isoup.learners.compiling import subroutine
from isoup.learners.trees.tables import Record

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


LEVELS, BUCKETS = 24, 6  # a bucket at level i holds 2^i values; a full level merges its two oldest
ADWIN = np.dtype(
    [
        *[(name, "f8") for name in ("count", "mean", "square_sum", "clock")],
        ("filled", "i8", LEVELS),
        ("sums", "f8", (LEVELS, BUCKETS)),  # oldest first
        ("squares", "f8", (LEVELS, BUCKETS)),
    ]
)
ADWIN_DELTA, ADWIN_PERIOD, SHORTEST_PART = 0.002, 32, 5


@subroutine
def adwin(window: Record, value: float) -> bool:
    """Add a value in [0, 1] to an ADWIN record (Bifet and Gavaldà 2007), and tell whether the mean has risen.

    The window drops its oldest values for as long as some older part of it differs from the rest.
    """
    window.count += 1
    window.mean += (value - window.mean) / window.count
    window.square_sum += value * value
    bucket_sum, squares = value, value * value
    for level in range(LEVELS):
        window.sums[level, window.filled[level]] = bucket_sum
        window.squares[level, window.filled[level]] = squares
        window.filled[level] += 1
        if window.filled[level] < BUCKETS:
            break
        if level == LEVELS - 1:
            _drop_oldest(window)
            break
        first, second = _pop(window, level), _pop(window, level)
        bucket_sum, squares = first[0] + second[0], first[1] + second[1]
    window.clock += 1
    before = window.mean
    while window.clock % ADWIN_PERIOD == 0 and _parts_differ(window):
        _drop_oldest(window)
    return window.mean > before


@subroutine
def _pop(window: Record, level: int) -> tuple[float, float]:
    oldest = window.sums[level, 0], window.squares[level, 0]
    window.filled[level] -= 1
    for bucket in range(window.filled[level]):
        window.sums[level, bucket] = window.sums[level, bucket + 1]
        window.squares[level, bucket] = window.squares[level, bucket + 1]
    return oldest


@subroutine
def _drop_oldest(window: Record) -> None:
    level = LEVELS - 1
    while not window.filled[level]:
        level -= 1
    bucket_sum, squares = _pop(window, level)
    window.mean = (window.mean * window.count - bucket_sum) / (window.count - (1 << level))
    window.count -= 1 << level
    window.square_sum -= squares


@subroutine
def _parts_differ(window: Record) -> bool:
    variance = max(window.square_sum / window.count - window.mean * window.mean, 0.0)
    confidence = log(2 * log(max(window.count, 2)) / ADWIN_DELTA)
    older = older_sum = 0.0
    for level in range(LEVELS - 1, -1, -1):
        for bucket in range(window.filled[level]):
            older += 1 << level
            older_sum += window.sums[level, bucket]
            newer = window.count - older
            if min(older, newer) >= SHORTEST_PART:
                gap = older_sum / older - (window.mean * window.count - older_sum) / newer
                scale = (1 / older + 1 / newer) * confidence
                if abs(gap) > sqrt(2 * variance * scale) + 2 / 3 * scale:
                    return True
    return False
