"""The labels that a row gets a score for, and the facts about each from which the opinions are made.

The dense models' labels come first, each in its own place. After them come the likeliest of the rest.
"""

from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import single, subroutine
from isoup.learners.contract import Batch
from isoup.learners.default.dense.inputs import rough_log
from isoup.learners.default.sparse.heap import offer, start_heap
from isoup.learners.default.sparse.names import DESCRIPTION, NAME, Names
from isoup.learners.default.sparse.weights import Weights, touch
from isoup.learners.order import watch_order
from isoup.learners.trees.tables import Array, counter, plain, table, within

CANDIDATES = 48  # besides the dense models' labels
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
    heap: Array


@subroutine
def choose(candidates: Candidates, weights: Weights, names: Names, matched: Array, head: int) -> int:
    """Fill `chosen`, and return its length."""
    heap, count = candidates.heap[:CANDIDATES], head
    for label in matched:
        touch(weights, label)
    start_heap(heap, -np.inf)
    for label in weights.touched[head : weights.visit[0].touched]:
        shares = names.matches[label].shares
        named = shares[NAME] * shares[NAME] + single(0.1) * shares[DESCRIPTION]
        usual = single(0.1) * rough_log(candidates.history[label].count + single(0.5))
        offer(heap, label, weights.sums[label] + named + names.cosines[label] + usual)
    for label in range(head):
        candidates.chosen[label] = label
    for place in heap:
        candidates.chosen[count] = place.label
        count += place.label >= 0
    return count


@subroutine
def gather(candidates: Candidates, weights: Weights, names: Names, count: int, dense: Array) -> None:
    """`dense` has the dense models' scores."""
    facts, complete = candidates.facts, candidates.totals[0].complete
    for slot in range(count):
        label = np.uint32(candidates.chosen[slot])
        history, shares = candidates.history[label], names.matches[label].shares
        facts[SUM, slot], facts[COUNT, slot] = weights.sums[label], history.count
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
    candidates.totals[0].complete += complete
    watch_order(candidates.order, truth.labels[listed], truth.values[listed])
