"""A leaf's naive Bayes, whose classes are frequent labelsets: multinomial, and Gaussian for dense columns."""

from collections import Counter
from math import isnan
from typing import NamedTuple

from isoup.learners.compiling import subroutine
from isoup.learners.trees.lanes import (
    BLOCK,
    LANES,
    add,
    exp,
    fill,
    largest,
    load,
    log,
    maximum,
    rough_log,
    store,
    total,
    where,
)
from isoup.learners.trees.tables import Array, plain, table, within

SMOOTHING = 0.3
SUBSETS = 2  # the most classes that a rare labelset is learnt as

TABLES = {
    "labelsets": table("nodes", "classes", "blocks", labels=within(("i1", LANES), 0, 1)),
    "priors": table("nodes", "class_blocks", count=BLOCK, mass=BLOCK),
    "tallies": table("pairs", "class_blocks", sum=BLOCK, squares=BLOCK),
    "pair_mass": plain("f4", "pairs"),
    "posterior": table("class_blocks", value=BLOCK, saved=False),
    "row_labels": table("blocks", value=BLOCK, saved=False),
}


class Classes(NamedTuple):
    labelsets: Array
    priors: Array  # a class with no count is not in use
    tallies: Array
    pair_mass: Array
    posterior: Array
    row_labels: Array


def frequent_labelsets(labelsets: list[tuple[int, ...]], support: int, most: int) -> list[tuple[int, ...]]:
    """The most frequent first."""
    return [labelset for labelset, count in Counter(labelsets).most_common(most) if count >= support]


@subroutine
def find_posterior(classes: Classes, leaf: int, entries: Array) -> None:
    """Fill `posterior`. An entry's `mass` is zero if its column is dense."""
    priors, posterior, masses, best = classes.priors[leaf], classes.posterior, fill(0.0), fill(-1e30)
    for prior in priors:
        masses += load(prior.mass)
    per_mass = 1 / (total(masses) + 1e-30)
    for block in range(len(priors)):
        count, share = load(priors[block].count), load(priors[block].mass) * per_mass
        odds, per_count = log(count), 1.0 / (count + 1.0)
        for entry in entries:
            tally = classes.tallies[entry.pair, block]
            if entry.mass > 0:
                seen, expected = maximum(load(tally.sum), 0.0), share * classes.pair_mass[entry.pair]
                odds += (rough_log(seen + SMOOTHING) - rough_log(expected + SMOOTHING)) * entry.mass
            elif entry.pair and not isnan(entry.value):  # the prior is one standard normal example
                mean = load(tally.sum) * per_count
                variance = maximum((load(tally.squares) + 1.0) * per_count - mean * mean, 1e-3)
                odds -= 0.5 * ((entry.scaled - mean) * (entry.scaled - mean) / variance + rough_log(variance))
        odds = where(count > 0.0, odds, -1e30)
        store(posterior[block].value, odds)
        best = maximum(best, odds)
    top, chances = largest(best), fill(0.0)
    for block in range(len(priors)):
        chance = where(load(priors[block].count) > 0.0, exp(load(posterior[block].value) - top), 0.0)
        store(posterior[block].value, chance)
        chances += chance
    for cell in posterior:
        store(cell.value, load(cell.value) / (total(chances) + 1e-30))


@subroutine
def learn_labelset(classes: Classes, leaf: int, entries: Array, weight: float) -> bool:
    """Learn a row as the class of `row_labels`, or else as its largest subsets. Returns whether it had one.

    Uses up `row_labels`.
    """
    wanted, labelsets = classes.row_labels, classes.labelsets[leaf]
    for attempt in range(SUBSETS):
        labels = fill(0.0)
        for cell in wanted:
            labels += load(cell.value)
        left, best, best_size = total(labels), -1, -1.0
        for number in range(len(labelsets)):
            if classes.priors[leaf, number // LANES].count[number % LANES] > 0:
                fit = fill(0.0)  # the size of a subset, and negative for any other
                for block in range(len(wanted)):
                    fit += load(labelsets[number, block].labels) * where(
                        load(wanted[block].value) > 0.0, 1.0, -1e4
                    )
                size = total(fit)
                if size > best_size and (size > 0 or size == left):
                    best, best_size = number, size
        if best < 0:
            break
        _tally(classes, leaf, entries, best, weight)
        if best_size == left:
            return attempt == 0
        for block in range(len(wanted)):
            add(wanted[block].value, 0.0 - load(labelsets[best, block].labels))
    return False


@subroutine
def _tally(classes: Classes, leaf: int, entries: Array, number: int, weight: float) -> None:
    block, lane = divmod(number, LANES)
    prior = classes.priors[leaf, block]
    prior.count[lane] += weight
    for entry in entries:
        if entry.pair:
            tally = classes.tallies[entry.pair, block]
            tally.sum[lane] += weight * (entry.mass if entry.mass > 0 else entry.scaled)
            tally.squares[lane] += weight * entry.scaled * entry.scaled
            classes.pair_mass[entry.pair] += weight * entry.mass
            prior.mass[lane] += weight * entry.mass
