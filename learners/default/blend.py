"""One logistic regression, shared by all labels, over the opinions about each; learnt by Newton steps.

Each weight is the sum of a `start`, which is usually about right, and a `shift` that the stream has taught
and a `ridge` holds back.
"""

from math import sqrt
from typing import NamedTuple

from isoup.learners.compiling import subroutine
from isoup.learners.trees.lanes import (
    BLOCK,
    Lanes,
    add,
    fill,
    load,
    maximum,
    read_block,
    sigmoid,
    store,
    total,
    where,
)
from isoup.learners.trees.tables import Array, plain, table

HEAVIEST = 10.0  # of a row's weight
PERIOD, EAGER_ROWS = 8, 64  # rows between steps, after the first few
FADE = 1 - PERIOD / 3000

TABLES = {
    "opinions": table("blocks", "opinions", value=BLOCK, saved=False),
    # `gradient` and `pending` gather sums lane by lane between two steps.
    "trust": table(
        "opinions", gradient=BLOCK, start="f8", shift="f8", ridge="f8", step="f8", padding=("f8", 4)
    ),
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
def blended(blend: Blend, block: int, learnt: float = 1.0) -> Lanes:
    """The logits of a block of labels, given `opinions`, with a share of what was `learnt`."""
    margin = fill(0.0)
    for opinion, trust in enumerate(blend.trust):
        margin += load(blend.opinions[block, opinion].value) * (trust.start + learnt * trust.shift)
    return margin


@subroutine
def learn_blend(blend: Blend, targets: Array, weight: float, rows: int) -> float:
    """Learn the targets from `opinions`, and return the squared error that was made."""
    loss = fill(0.0)
    for block in range(len(blend.opinions)):
        error = _gather(blend, block, read_block(targets, block), min(weight, HEAVIEST))
        loss += error * error
    if rows < EAGER_ROWS or rows % PERIOD == 0:
        _step(blend)
    return total(loss)


@subroutine
def _gather(blend: Blend, block: int, target: Lanes, weight: float) -> Lanes:
    """Add a block's evidence to that for the next step, and return its errors."""
    chance, opinions = sigmoid(blended(blend, block)), blend.opinions[block]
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
def _step(blend: Blend) -> None:
    """Solve curvature × step = gradient, and move the weights."""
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
                factor[row, row] = 1 / sqrt(
                    max(value, 0.0) + trust[row].ridge + 1e-5 * blend.curvature[row, row]
                )
        step = total(load(trust[row].gradient)) - (1 - FADE) * trust[row].ridge * trust[row].shift
        store(trust[row].gradient, 0.0)
        for column in range(row):
            step -= factor[row, column] * trust[column].step
        trust[row].step = step * factor[row, row]
    for row in range(count - 1, -1, -1):
        for later in range(row + 1, count):
            trust[row].step -= factor[later, row] * trust[later].step
        trust[row].step *= factor[row, row]
        trust[row].shift += trust[row].step
