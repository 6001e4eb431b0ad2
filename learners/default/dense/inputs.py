"""What the dense models get to see of a row.

Rare columns count for more, and in a query so do those that have large weights.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import single, subroutine, unsigned
from isoup.learners.trees.columns import TABLES as COLUMN_TABLES
from isoup.learners.trees.columns import Columns
from isoup.learners.trees.lanes import fill, load, total
from isoup.learners.trees.tables import Array

WEAKEST_QUERY = 0.6  # of the mean square; weaker words are not worth the time to search for or count
COMMON_USES, COMMON_SHARE = 3, 1e-3
DENSE_RARITY = 2.0  # a dense column counts as much as a word in one row of seven

TABLES = dict.fromkeys(["common", "telling"], COLUMN_TABLES["entries"])


class Inputs(NamedTuple):
    """Room for copies of some of a row's entries."""

    common: Array  # those whose columns a leaf would meet often enough to learn
    telling: Array  # those that are searched for and counted


@subroutine
def weigh(columns: Columns, entries: Array, weights: Array, labels: int) -> tuple[float, float]:
    """Set the entries' `input` for the logistic models and `query` for the neighbours.

    Returns the squared length of each.
    """
    log_rows, per_label = rough_log(single(columns.census[0].rows + 2)), single(1 / labels)
    inputs = queries = single(1e-12)
    for entry in entries:
        moments, squares = columns.moments[entry.column], fill(0.0)
        for block in range(weights.shape[1]):
            mean = load(weights[entry.column, block].mean)
            squares += mean * mean
        rarity = max(log_rows - rough_log(single(moments.seen + 1)), single(0))
        rarity = single(DENSE_RARITY) if moments.dense else rarity
        entry.input = entry.scaled * sqrt(rarity)
        entry.query = entry.scaled * rarity * _rough_eighth_root(total(squares) * per_label + single(0.1))
        entry.mass = not moments.dense
        inputs += entry.input * entry.input
        queries += entry.query * entry.query
    return inputs, queries


@subroutine
def select(
    inputs: Inputs, columns: Columns, entries: Array, per_input: float, queries: float
) -> tuple[Array, Array]:
    """Scale the inputs, and return the common entries and the telling ones.

    The telling ones make a query of unit length, and have a `mass` for the counts unless they are dense.
    """
    rows, weakest = columns.census[0].rows, single(WEAKEST_QUERY * queries / len(entries))
    common = telling = unsigned(0)
    for entry in entries:
        moments = columns.moments[entry.column]
        inputs.common[common] = inputs.telling[telling] = entry
        entry.input = inputs.common[common].input = entry.input * single(per_input)
        common += unsigned(
            (moments.seen >= COMMON_USES) & (moments.seen >= COMMON_SHARE * (rows - moments.born))
        )
        telling += unsigned(moments.dense | (entry.query * entry.query > weakest))
    chosen, kept = inputs.telling[:telling], single(1e-12)
    for entry in chosen:
        kept += entry.query * entry.query
    per_whole, per_kept = single(1 / sqrt(queries)), single(1 / sqrt(kept))
    for entry in chosen:
        entry.mass *= entry.query * per_whole
        entry.query *= per_kept
    return inputs.common[:common], chosen


@subroutine
def rough_log(x: float) -> float:
    """Up to a constant. A float's bits are about its logarithm."""
    return single(single(x).view(np.int32)) * single(log(2) / 2**23)


@subroutine
def _rough_eighth_root(x: float) -> float:
    """Up to a factor."""
    return single(np.int32((single(x).view(np.int32) >> 3) + (111 << 23)).view(np.float32))
