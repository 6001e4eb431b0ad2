"""Keeps a wild real target, such as -99999999 for "no reading", from moving the means for good.

A value is wild if it lies many times the range of the others beyond that range. It then counts as unknown,
unless such values keep coming, which makes them the new normal. A target's first few values are learnt on
trust; if one turns out to be wild, the target starts again.
"""

from math import isnan

from isoup.learners.compiling import kernel, subroutine
from isoup.learners.contract import LEARN
from isoup.learners.dense import DenseBatch
from isoup.learners.trees.lanes import BLOCK, LANES
from isoup.learners.trees.tables import Array, Record, counter, table

TRUSTED = 8  # values
WILD, WILDER_AT_FIRST = 10.0, 2000.0  # ranges; a range of few values says little, so the second counts 1/n
MOST_WILD, WILD_FADE = 2.5, 0.99  # of the faded count of wild values

TABLES = {
    "extremes": table(
        "blocks",
        **dict.fromkeys(["low", "next_low", "high", "next_high", "wild"], BLOCK),
        seen=counter(BLOCK),
    )
}


@kernel
def screen(extremes: Array, batch: DenseBatch, start: int, spoilt: Array) -> int:
    """Make the batch's wild targets NaN, from row `start` on. Returns the first row not screened.

    It stops after a row that shows a trusted value to be wild, and marks those targets as `spoilt`.
    """
    for row in range(start, len(batch.targets)):
        if not (batch.modes[row] & LEARN and batch.weights[row] > 0):
            continue
        targets, stop = batch.targets[row], False
        for target, value in enumerate(targets):
            cell, lane = extremes[target // LANES], target % LANES
            if isnan(value):
                continue
            cell.wild[lane] = cell.wild[lane] * WILD_FADE if cell.wild[lane] > 1e-3 else 0.0
            if cell.seen[lane] >= TRUSTED and _is_wild(
                value, cell.low[lane], cell.high[lane], cell.seen[lane]
            ):
                cell.wild[lane] += 1
                if cell.wild[lane] < MOST_WILD:
                    targets[target] = float("nan")
                    continue
            _widen(cell, lane, value)
            if cell.seen[lane] == TRUSTED and (
                _is_wild(cell.low[lane], cell.next_low[lane], cell.high[lane], TRUSTED)
                or _is_wild(cell.high[lane], cell.low[lane], cell.next_high[lane], TRUSTED)
            ):
                cell.seen[lane], spoilt[target], stop = 0, True, True
        if stop:
            return row + 1
    return len(batch.targets)


@subroutine
def _is_wild(value: float, low: float, high: float, seen: float) -> bool:
    """Values that have never varied give no scale to judge by."""
    return high > low and max(low - value, value - high) > (high - low) * (WILD + WILDER_AT_FIRST / seen)


@subroutine
def _widen(cell: Record, lane: int, value: float) -> None:
    if not cell.seen[lane]:
        cell.low[lane] = cell.high[lane] = value
    low, high, first = cell.low[lane], cell.high[lane], cell.seen[lane] < 2
    cell.next_low[lane] = max(low, value) if first else min(cell.next_low[lane], max(low, value))
    cell.next_high[lane] = min(high, value) if first else max(cell.next_high[lane], min(high, value))
    cell.low[lane], cell.high[lane] = min(low, value), max(high, value)
    cell.seen[lane] += 1
