"""Decides by the Hoeffding bound when and where a leaf splits."""

from math import sqrt

from isoup.learners.compiling import signed, subroutine
from isoup.learners.trees.bins import MISSING
from isoup.learners.trees.forest import Forest
from isoup.learners.trees.lanes import Lanes, fill, load, log, prefetch, store, total
from isoup.learners.trees.pairs import listed_pair
from isoup.learners.trees.tables import Array
from isoup.learners.trees.targets import per_spread

LEAST_MERIT = 1e-9  # anything less is rounding
LEAST_LOSS = 0.25  # so that a leaf that is nearly perfect does not split off its few mistakes
PAIRS_PER_ROW = 50  # a leaf with very many pairs waits longer between attempts
LOOK_AHEAD = 16  # pairs


@subroutine
def is_ripe(forest: Forest, leaf: int) -> bool:
    """Whether the best column is surely better than the second, or as good as. Notes its cut in the node."""
    node, rules, directory = forest.nodes[leaf], forest.rules[0], forest.directories[leaf]
    best = second = 0.0
    for place in range(directory.pairs):
        coming = listed_pair(forest, directory, min(place + LOOK_AHEAD, directory.pairs - 1))
        prefetch(forest.pairs, coming)
        prefetch(forest.pair_sums, coming)
        number = listed_pair(forest, directory, place)
        first = forest.pairs[number].first_bin
        if first:
            merit, cut = _best_cut(forest, leaf, forest.bins, forest.sums, first, forest.bins[first].length)
        elif forest.pairs[number].count:
            merit, cut = _best_cut(forest, leaf, forest.pairs, forest.pair_sums, number, 1)
        else:
            continue
        if merit > best:
            best, second = merit, best
            node.column, node.cut = number, cut
        else:
            second = max(second, merit)
    node.next_attempt = node.observed + max(rules.grace, directory.pairs / PAIRS_PER_ROW)
    bound = sqrt(rules.log_confidence / (2 * node.observed))
    lead = 1 - second / best
    if rules.entropy_range:
        lead, bound = best - second, bound * rules.entropy_range
    price = rules.leaf_price * forest.status[0].nodes / 2 * (node.drift.mean + LEAST_LOSS)
    return best > LEAST_MERIT and best * node.observed >= price and (lead > bound or bound < rules.tie)


@subroutine
def _best_cut(
    forest: Forest, leaf: int, bins: Array, sums: Array, first: int, length: int
) -> tuple[float, float]:
    """The merit and value of the best cut of a run of bins. Missing values are on neither side.

    It sweeps from each end towards zero, so the side that it sums is the one without the zeros.
    """
    observed, missing = forest.nodes[leaf].observed, bins[first].cut == MISSING
    known = observed - bins[first].count * missing
    low, high = signed(first) + missing, signed(first) + signed(length) - 1
    best = best_cut = 0.0
    for step in (1, -1):
        number, side = low if step > 0 else high, 0.0
        while low <= number <= high and bins[number].cut * step < 0:
            before, side, merits = side, side + bins[number].count, fill(0.0)
            for block in range(len(forest.work)):
                whole, part = load(forest.means[leaf, block].sum), load(sums[number, block].sum)
                if missing:
                    whole -= load(sums[first, block].sum)
                if before:
                    part += load(forest.work[block].side)
                store(forest.work[block].side, part)
                merits += _merits(forest, block, part, side, whole, known)
            merit = total(merits) / observed
            if merit > best and min(side, known - side) > 1e-4 * known:  # less could be rounding
                best, best_cut = merit, bins[number].cut
                if step < 0:
                    best_cut = max(bins[number - 1].cut, 0.0) if number > low else 0.0
            number += step
    return best, best_cut


@subroutine
def _merits(forest: Forest, block: int, part: Lanes, side: float, whole: Lanes, known: float) -> Lanes:
    """The fall in variance or entropy, times the `known` examples. `side` of them sum to `part`."""
    rest = known - side
    if forest.rules[0].entropy_range:
        return _entropy(whole, known) - _entropy(part, side) - _entropy(whole - part, rest)
    gap = (part - whole * (side / known)) * per_spread(forest, block)
    return gap * gap * (known / (side * rest))


@subroutine
def _entropy(positives: Lanes, examples: float) -> Lanes:
    """In bits, over all the examples."""
    share = positives * (1 / examples)
    return (share * log(share) + (1.0 - share) * log(1.0 - share)) * (-1.442695 * examples)
