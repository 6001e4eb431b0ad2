"""One logistic regression, shared by all labels, over the opinions about each; learnt by Newton steps.

The weights are corrections to the first opinion, a logit, which stands alone until there is evidence.
"""

from math import sqrt
from typing import NamedTuple

from learners.trees.lanes import BLOCK, Lanes, add, load, maximum, sigmoid, store, subroutine, total, where
from learners.trees.tables import Array, plain, table

RIDGE = 1.0
PERIOD, EAGER_ROWS = 8, 64  # rows between steps, after the first few
FADE = 1 - PERIOD / 3000

TABLES = {
    "opinions": table("blocks", "opinions", value=BLOCK, saved=False),
    # `gradient` and `pending` gather sums lane by lane between two steps.
    "trust": table("opinions", gradient=BLOCK, weight="f8", step="f8", padding=("f8", 6)),
    "pending": table("opinions", "opinions", curvature=BLOCK),
    "curvature": plain("f8", "opinions", "opinions"),
    "factor": plain("f8", "opinions", "opinions", saved=False),
}


class Blend(NamedTuple):
    opinions: Array
    trust: Array
    pending: Array
    curvature: Array  # the lower triangle
    factor: Array  # Cholesky's, with the diagonal inverted


@subroutine
def blended(blend: Blend, block: int) -> Lanes:
    """The chances of a block of labels, given `opinions`."""
    margin = load(blend.opinions[block, 0].value)
    for opinion in range(len(blend.trust)):
        margin += load(blend.opinions[block, opinion].value) * blend.trust[opinion].weight
    return sigmoid(margin)


@subroutine
def gather(blend: Blend, block: int, target: Lanes, weight: float) -> Lanes:
    """Add a block's evidence to that for the next step, and return its errors."""
    chance, opinions = blended(blend, block), blend.opinions[block]
    error = where(target == target, target - chance, 0.0)
    # A confident mistake has no curvature of its own, and would set off a huge step.
    curvature = where(target == target, maximum(chance * (1.0 - chance), 0.05 * error * error) * weight, 0.0)
    for first in range(len(opinions)):
        value = load(opinions[first].value)
        add(blend.trust[first].gradient, error * weight * value)
        value *= curvature
        for second in range(first + 1):
            add(blend.pending[first, second].curvature, value * load(opinions[second].value))
    return error


@subroutine
def step_if_due(blend: Blend, rows: int) -> None:
    """Solve curvature × step = gradient, and move the weights."""
    if rows >= EAGER_ROWS and rows % PERIOD:
        return
    trust, factor, count = blend.trust, blend.factor, len(blend.trust)
    for row in range(count):
        for column in range(row + 1):
            pending = blend.pending[row, column].curvature
            value = blend.curvature[row, column] = blend.curvature[row, column] * FADE + total(load(pending))
            store(pending, 0.0)
            for inner in range(column):
                value -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = value * factor[column, column]
            else:  # the last term outweighs float32's rounding, where two opinions agree
                factor[row, row] = 1 / sqrt(max(value, 0.0) + RIDGE + 1e-5 * blend.curvature[row, row])
        step = total(load(trust[row].gradient)) - (1 - FADE) * RIDGE * trust[row].weight
        store(trust[row].gradient, 0.0)
        for column in range(row):
            step -= factor[row, column] * trust[column].step
        trust[row].step = step * factor[row, row]
    for row in range(count - 1, -1, -1):
        for later in range(row + 1, count):
            trust[row].step -= factor[later, row] * trust[later].step
        trust[row].step *= factor[row, row]
        trust[row].weight += trust[row].step
