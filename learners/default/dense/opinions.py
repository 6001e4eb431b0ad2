"""What each of the dense models thinks of a row, and how they learn it."""

from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import subroutine
from isoup.learners.default.dense.bayes import Counts, evidence
from isoup.learners.default.dense.logistic import BIAS, WEIGHT, Prior, forecast, update
from isoup.learners.default.dense.neighbours import Memory, vote
from isoup.learners.trees import lanes
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.lanes import (
    BLOCK,
    Lanes,
    add,
    clip,
    exp,
    fill,
    load,
    logit,
    maximum,
    read_block,
    sigmoid,
    store,
    total,
    where,
    write_block,
)
from isoup.learners.trees.tables import Array, Record, table

BOLD = Prior(variance=20.0, bias_variance=10.0, tail=1.0, doubt=0.1)
CAUTIOUS = Prior(variance=0.5, bias_variance=10.0, tail=5.0, doubt=0.0)
LOCAL = Prior(variance=6.0, bias_variance=1.0, tail=0.0, doubt=0.2, in_leaf=True)

# For each opinion: its weight in the blend at the start; how far streams stray from that; and its weight in a
# blend that does not depend on the order of the rows.
OPINIONS = {
    "bold": (0.25, 0.3, 0.0),
    "cautious": (0.45, 0.3, 0.75),
    "likely": (-0.25, 0.3, 0.0),
    "leaf": (0.05, 0.3, 0.0),
    "all_odds": (-0.2, 0.3, 0.0),
    "share": (0.0, 1.0, 0.0),
    "counts": (0.5, 1.0, 0.7),
    "leaf_rate": (0.0, 0.3, 0.0),
    "rate": (0.1, 0.3, 0.2),
    "slow_rate": (0.0, 0.3, 0.0),
    "fast_rate": (0.3, 1.0, 0.0),
    "wide_vote": (1.0, 1.5, 0.0),
    "close_vote": (1.5, 1.5, 0.0),
    "close_error": (1.0, 1.5, 2.5),
    "closeness": (-0.7, 1.0, 0.0),
    "constant": (-0.4, 1.0, 0.0),
}
START, SPREAD, ORDERLESS = np.array(list(OPINIONS.values())).T.copy()
LARGEST_OPINION = 15.0
FAST_RATE, SLOW_RATE = 0.3, 0.03
ORDER_FADE, STRONG_ORDER = 0.9995, 0.15

TABLES = {
    "bold": table("columns", "blocks", **WEIGHT),
    "cautious": table("columns", "blocks", **WEIGHT),
    "local": table("pairs", "blocks", **WEIGHT),
    "bold_bias": table("blocks", **BIAS),
    "cautious_bias": table("blocks", **BIAS),
    "local_bias": table("nodes", "blocks", **BIAS),
    "rates": table("blocks", fast=BLOCK, slow=BLOCK),
    "truth": table("blocks", value=BLOCK, saved=False),
    # `foreseen` is the part of the labels' `variance` that their recent rates gave away.
    "stream": table("one", length="f8", foreseen="f8", variance="f8"),
}


class Models(NamedTuple):
    bold: Array
    cautious: Array
    local: Array
    bold_bias: Array
    cautious_bias: Array
    local_bias: Array
    rates: Array
    truth: Array
    stream: Array


@subroutine
def forecast_all(models: Models, leaf: int, entries: Array, local: Array) -> None:
    """The leaf's model corrects the cautious one."""
    for block in range(len(models.rates)):
        forecast(models.bold, models.bold_bias[block], BOLD, entries, block, fill(0.0))
        root = forecast(models.cautious, models.cautious_bias[block], CAUTIOUS, entries, block, fill(0.0))
        forecast(models.local, models.local_bias[leaf, block], LOCAL, local, block, root)


@subroutine
def give_opinions(
    forest: Forest,
    models: Models,
    memory: Memory,
    counts: Counts,
    leaf: int,
    entries: Array,
    follows: bool,
    row: Array,
    out: Array,
) -> None:
    """Fill `out`, given the forecasts and the neighbours. `row` is scratch, with a cell for each label."""
    odds = fill(1e-20)
    for block in range(len(out)):
        write_block(row, block, exp(load(models.bold_bias[block].logit)))
        odds += maximum(read_block(row, block), 0.0)  # without the lanes past the last label
    all_odds = fill(total(odds))
    for block in range(len(out)):
        bold, cautious = load(models.bold_bias[block].logit), load(models.cautious_bias[block].logit)
        rate, recent = _smoothed(forest.targets[block], fill(0.1), 1.0), models.rates[block]
        wide_vote, close_vote, close_error, closeness = vote(memory, block)
        opinions = (
            bold,
            cautious,
            cautious * sigmoid(cautious),  # lets the blend treat the likely labels differently
            load(models.local_bias[leaf, block].logit),
            lanes.log(all_odds),  # labels compete
            read_block(row, block) / all_odds,
            evidence(counts, entries, block),
            logit(_smoothed(forest.means[leaf, block], rate, 5.0)),
            logit(rate),
            logit(0.8 * load(recent.slow) + 0.2 * rate if follows else rate),
            load(recent.fast) if follows else rate,
            wide_vote,
            close_vote,
            close_error,
            closeness,
            fill(1.0),
        )
        for number in range(len(opinions)):
            store(out[block, number].value, clip(opinions[number], -LARGEST_OPINION, LARGEST_OPINION))


@subroutine
def _smoothed(cell: Record, prior: Lanes, examples: float) -> Lanes:
    return (load(cell.mean) * load(cell.count) + prior * examples) / (load(cell.count) + examples)


@subroutine
def out_of_order(models: Models, opinions: Array, margin: Lanes) -> Lanes:
    """The more the order of past rows gave their labels away, the less the learnt blend holds without it."""
    stream, orderless = models.stream[0], fill(0.0)
    for number in range(len(opinions)):
        orderless += load(opinions[number].value) * ORDERLESS[number]
    share = min(max(stream.foreseen, 0.0) / (STRONG_ORDER * stream.variance + 1e-9), 1.0)
    return margin + (orderless - margin) * share


@subroutine
def update_rates(models: Models, overall: Array, targets: Array) -> None:
    foreseen = variance = fill(0.0)
    for block, recent in enumerate(models.rates):
        target, rate = read_block(targets, block), load(overall[block].mean)
        surprise = where(target == target, target - rate, 0.0)
        foreseen += surprise * (load(recent.slow) - rate)
        variance += surprise * surprise
        for field, pace in (recent.fast, FAST_RATE), (recent.slow, SLOW_RATE):
            add(field, where(target == target, (target + 1e-9 - load(field)) * pace, 0.0))  # never subnormal
    stream = models.stream[0]
    stream.foreseen = stream.foreseen * ORDER_FADE + total(foreseen)
    stream.variance = stream.variance * ORDER_FADE + total(variance)


@subroutine
def update_all(
    models: Models, leaf: int, entries: Array, local: Array, targets: Array, weight: float
) -> None:
    """Learn the row last forecast, and leave in `truth` its labels, with a forecast for each unknown one."""
    for block in range(len(models.rates)):
        target, recent = read_block(targets, block), models.rates[block]
        update(models.bold, models.bold_bias[block], BOLD, entries, block, target, weight)
        update(models.cautious, models.cautious_bias[block], CAUTIOUS, entries, block, target, weight)
        update(models.local, models.local_bias[leaf, block], LOCAL, local, block, target, weight)
        guess = where(load(recent.slow) > 0.0, sigmoid(load(models.bold_bias[block].logit)), 0.0)
        store(models.truth[block].value, where(target == target, target, guess))
