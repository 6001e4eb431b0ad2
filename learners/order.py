"""How far a lesson's labels repeat those of the one before: the mark of a file that is sorted by label."""

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import subroutine

BUCKETS = 256  # which labels share by their numbers
LESSONS, REPEATS, CHANCES, COUNTS = range(4)
LAST = COUNTS + BUCKETS
ORDER_CELLS = LAST + BUCKETS
FADE = 0.9998
HARMLESS, SORTED = 0.1, 0.35  # repeats beyond chance, as a share of those possible


@subroutine
def watch_order(order: NDArray[np.float64], labels: NDArray[np.int32], truth: NDArray[np.float32]) -> None:
    """Add a lesson to an array of ORDER_CELLS."""
    order[LESSONS] += 1
    order[REPEATS] *= FADE
    order[CHANCES] *= FADE
    for at, label in enumerate(labels):
        count, last = COUNTS + label % BUCKETS, LAST + label % BUCKETS
        if truth[at] > 0 and order[last] < order[LESSONS]:
            rate = order[count] / order[LESSONS]
            order[REPEATS] += (0 < order[last] == order[LESSONS] - 1) - rate
            order[CHANCES] += 1 - rate
            order[count], order[last] = order[count] + 1, order[LESSONS]


@subroutine
def orderliness(order: NDArray[np.float64]) -> float:
    """From 0, if a lesson's labels say little of the next one's, to 1, if the lessons come sorted."""
    share = order[REPEATS] / (abs(order[CHANCES]) + 10)
    return min((share - HARMLESS) / (SORTED - HARMLESS), 1.0) if share > HARMLESS else 0.0
