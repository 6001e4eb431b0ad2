"""The labels that a row gets a score for, and the facts about each from which the opinions are made.

The dense models' labels come first, each in its own place. After them come the likeliest of the rest.
"""

from math import log1p
from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import single, subroutine
from isoup.learners.contract import Batch
from isoup.learners.default.sparse.names import DESCRIPTION, NAME, Names
from isoup.learners.default.sparse.weights import Weights, touch
from isoup.learners.order import LESSONS, watch_order
from isoup.learners.trees.lanes import LANES, Lanes, fill, lane, read_block, where
from isoup.learners.trees.tables import Array, counter, plain, table, within

CANDIDATES = 3 * LANES  # besides the dense models' labels
FAME = 0.1
SUM, COUNT, KNOWN, NAMED, DESCRIBED, COSINE, DENSE, HITS, TRIES, TRUTH = range(FACTS := 10)

TABLES = {
    # Lessons that had the label; those that said either way, less the complete ones; how many had been learnt
    # when it was named; and how often a text that matched its name had it, of how many.
    "history": table(
        "labels",
        count=within("f4", 0),
        known="i4",
        born=counter(),
        hits=within("f4", 0),
        tries=within("f4", 0),
    ),
    "totals": table("one", complete=counter()),
    "order": plain("f8", "order"),
    "fame": plain("f4", "labels"),  # what a label's count adds to its promise
    "promises": plain("f4", "labels", saved=False),
    "chosen": plain("i4", "slots", saved=False),
    "facts": plain("f4", "facts", "slots", saved=False),
    "stated": plain("f4", "labels", saved=False),  # the open row's truth, plus one
}


class Candidates(NamedTuple):
    history: Array
    totals: Array
    order: Array
    chosen: Array
    facts: Array
    stated: Array
    fame: Array
    promises: Array


@subroutine
def choose(candidates: Candidates, weights: Weights, names: Names, matched: Array, head: int) -> int:
    """Fill `chosen`, and return its length. Each lane keeps the best three of every sixteenth label."""
    for label in matched:
        touch(weights, label)
    rest = weights.touched[head : weights.visit[0].touched]
    promises, count = candidates.promises[: len(rest)], head
    for place, label in enumerate(rest):
        promises[place] = weights.sums[label] + names.leads[label] + candidates.fame[label]
    first = second = third = fill(-np.inf)
    first_at = second_at = third_at = fill(-1.0)
    for block in range((len(rest) + LANES - 1) // LANES):
        promise, at = read_block(promises, block), fill(block)
        first, first_at, promise, at = _ranked(first, first_at, promise, at)
        second, second_at, promise, at = _ranked(second, second_at, promise, at)
        third, third_at, promise, at = _ranked(third, third_at, promise, at)
    for label in range(head):
        candidates.chosen[label] = label
    for blocks in first_at, second_at, third_at:
        for place in range(LANES):
            if lane(blocks, place) >= 0:
                candidates.chosen[count] = rest[int(lane(blocks, place)) * LANES + place]
                count += 1
    return count


@subroutine
def _ranked(held: Lanes, held_at: Lanes, new: Lanes, new_at: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The higher of each pair with its place, and then the lower."""
    rises = new > held
    return (
        where(rises, new, held),
        where(rises, new_at, held_at),
        where(rises, held, new),
        where(rises, held_at, new_at),
    )


@subroutine
def gather(candidates: Candidates, weights: Weights, names: Names, count: int, dense: Array) -> None:
    """`dense` has the dense models' scores."""
    facts, complete = candidates.facts, candidates.totals[0].complete
    # The first few lessons lift their labels on every text, and would drown the names of all the others.
    credit = single(1 / (1 + count / LANES / (candidates.order[LESSONS] ** 2 + 1e-9)))
    for slot in range(count):
        label = np.uint32(candidates.chosen[slot])
        history, shares = candidates.history[label], names.matches[label].shares
        facts[SUM, slot], facts[COUNT, slot] = weights.sums[label] * credit, history.count
        facts[KNOWN, slot], facts[COSINE, slot] = complete + history.known, names.cosines[label]
        facts[NAMED, slot], facts[DESCRIBED, slot] = shares[NAME], shares[DESCRIPTION]
        facts[HITS, slot], facts[TRIES, slot] = history.hits, history.tries
        facts[DENSE, slot] = dense[slot] if slot < len(dense) else 0.0


@subroutine
def reveal(candidates: Candidates, count: int, batch: Batch, row: int, lessons: int) -> None:
    """Add the truth to the facts. A label that this very lesson brought could not have been foreseen."""
    truth, stated, facts = batch.truth, candidates.stated, candidates.facts
    for position in range(truth.indptr[row], truth.indptr[row + 1]):
        label = truth.labels[position]
        stated[label] = truth.values[position] + 1 if candidates.history[label].born < lessons else np.nan
    unlisted = 0.0 if batch.complete[row] else np.nan
    for slot in range(count):
        label = candidates.chosen[slot]
        value = facts[TRUTH, slot] = stated[label] - 1 if stated[label] else unlisted
        if value == value:
            strength = facts[NAMED, slot] ** 4
            candidates.history[label].hits += strength * value
            candidates.history[label].tries += strength
    for position in range(truth.indptr[row], truth.indptr[row + 1]):
        stated[truth.labels[position]] = 0


@subroutine
def count_labels(candidates: Candidates, batch: Batch, row: int) -> None:
    truth, complete = batch.truth, int(batch.complete[row])
    listed = slice(truth.indptr[row], truth.indptr[row + 1])
    for label, value in zip(truth.labels[listed], truth.values[listed]):  # noqa: B905
        candidates.history[label].known += int(value == value) - complete
        candidates.history[label].count += value > 0
        candidates.fame[label] = FAME * log1p(2 * candidates.history[label].count)
    candidates.totals[0].complete += complete
    watch_order(candidates.order, truth.labels[listed], truth.values[listed])
