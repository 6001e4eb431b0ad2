"""Bayesian logistic regression, a block of labels at a time, with a mean and a variance for each weight.

A variance is stored as a certainty: the share of the prior's that the evidence has removed.
"""

from math import pi
from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import subroutine
from isoup.learners.trees.lanes import (
    BLOCK,
    Lanes,
    absolute,
    add,
    fill,
    load,
    sigmoid,
    sqrt,
    store,
    total,
    where,
)
from isoup.learners.trees.tables import Array, Record

NEGLIGIBLE = 0.04  # a block's gradient that is not worth a pass over its weights

WEIGHT = {"mean": BLOCK, "certainty": BLOCK}
BIAS = {"logit": BLOCK, "damping": BLOCK} | WEIGHT  # a bias carries its model's latest forecast


class Prior(NamedTuple):
    variance: float
    bias_variance: float
    tail: float  # a weight's variance grows by this much for each unit of its size: few words matter much
    doubt: float  # keeps variances from vanishing, so that the weights can follow a slow drift
    in_leaf: bool = False  # the weights go by pair, not by column


@subroutine
def forecast(weights: Array, bias: Record, prior: Prior, entries: Array, block: int, offset: Lanes) -> Lanes:
    """The logit, damped by the weights' uncertainty. Leaves it in `bias` for `update`."""
    margin, variance = load(bias.mean) + offset, fill(0.0)
    for entry in entries:
        weight = weights[entry.pair if prior.in_leaf else entry.column, block]
        margin += load(weight.mean) * entry.input
        variance += _variance(weight, prior.tail) * (entry.input * entry.input)
    variance = variance * prior.variance + _variance(bias, 0.0) * prior.bias_variance
    damping = 1.0 / sqrt(1.0 + variance * (pi / 8))
    store(bias.damping, damping)
    store(bias.logit, margin * damping)
    return margin * damping


@subroutine
def update(
    weights: Array, bias: Record, prior: Prior, entries: Array, block: int, target: Lanes, copies: float
) -> None:
    """Learn the row last forecast. Its copies count for less and less, so that no weight overshoots."""
    chance, damping = sigmoid(load(bias.logit)), load(bias.damping)
    strength = copies / (1.0 + max(copies - 1, 0.0) * (1.001 - damping * damping) * (2 / pi)) * damping
    gradient = where(target == target, (target - chance) * strength, 0.0)
    curvature = where(target == target, chance * (1.0 - chance) * damping * strength, 0.0)
    _nudge(bias, gradient * prior.bias_variance, curvature * prior.bias_variance, 0.0, prior.doubt)
    if total(absolute(gradient)) < NEGLIGIBLE:
        return
    gradient, curvature = gradient * prior.variance, curvature * prior.variance
    for entry in entries:
        if entry.pair or not prior.in_leaf:
            weight = weights[entry.pair if prior.in_leaf else entry.column, block]
            square = entry.input * entry.input
            _nudge(weight, gradient * entry.input, curvature * square, prior.tail, prior.doubt)


@subroutine
def _variance(weight: Record, tail: float) -> Lanes:
    """As a multiple of the prior's."""
    return (1.0 - load(weight.certainty)) * (1.0 + absolute(load(weight.mean)) * tail)


@subroutine
def _nudge(weight: Record, gradient: Lanes, curvature: Lanes, tail: float, doubt: float) -> None:
    variance, certainty = _variance(weight, tail), load(weight.certainty)
    add(weight.mean, variance * gradient)
    store(weight.certainty, certainty + variance * curvature * (1.0 - certainty * np.float32(1 + doubt)))
