"""Chooses the pairs that stay when the budget is full."""

import numpy as np

from isoup.learners.compiling import compiled, single, subroutine
from isoup.learners.trees.bins import run_capacity
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.tables import Array, Record

GRADES = 2**15
FADE = 0.75


@compiled
def most_used(forest: Forest, pair_bytes: int, bin_bytes: int, room: float) -> Array:
    """Which pairs fit in `room`, the most used first and then the last. Fades their uses."""
    pairs, spent, least = forest.pairs[: forest.status[0].pairs], np.zeros(GRADES), GRADES - 1
    for pair in pairs:
        spent[_grade(pair)] += pair_bytes + bin_bytes * run_capacity(forest, pair)
    while least and spent[least] <= room:
        room, least = room - spent[least], least - 1
    kept = np.empty(len(pairs), np.bool_)
    for number in range(len(pairs) - 1, -1, -1):
        pair = pairs[number]
        kept[number] = _grade(pair) > least
        if _grade(pair) == least:
            room -= pair_bytes + bin_bytes * run_capacity(forest, pair)
            kept[number] = room >= 0
        pair.uses *= FADE
    return kept


@subroutine
def _grade(pair: Record) -> int:
    """Its uses to about two digits, which spares a sort."""
    return single(pair.uses).view(np.int32) >> 16
