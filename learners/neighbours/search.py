"""The stream loop: find a row's neighbours, let them vote, and keep the row if the rule says so."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import SCORE
from isoup.learners.dense import DenseBatch
from isoup.learners.neighbours.distance import aim, clear, distance
from isoup.learners.neighbours.estimates import Estimates, shortlist
from isoup.learners.neighbours.rules import BINARY_RELEVANCE, KEEP_ALL, Labels, Rule, labelset_distance, limit
from isoup.learners.ranges import ROWS, Ranges, observe
from isoup.learners.window import END, FIRST, Rows, push

POSITIVE, KNOWN = range(2)


class Memory(NamedTuple):
    """Under binary relevance a prototype knows only the labels that chose it, and one that is a positive
    example of none has the weight zero: it takes part in choosing, but has no vote."""

    prototypes: Rows
    ranges: Ranges
    tallies: NDArray[np.float64]  # [label, POSITIVE or KNOWN], over all rows learnt
    probe: NDArray[np.float64]


@compiled
def process(
    memory: Memory, batch: DenseBatch, teaches: NDArray[np.bool_], rule: Rule, k: int, estimates: Estimates
) -> NDArray[np.float32]:
    """The scores of a batch. Learning changes `memory`, and is for batches that come with no estimates."""
    scores = np.zeros(batch.targets.shape, np.float32)
    distances, nearest = np.empty(len(memory.prototypes.weights)), np.empty(k, np.int64)
    for row in range(len(scores)):
        found = 0
        if batch.modes[row] & SCORE or (teaches[row] and rule.kind != KEEP_ALL):
            found = search(memory, batch, row, estimates, distances, nearest)
            vote(memory, nearest[:found], rule, scores[row])
        if teaches[row]:
            learn(memory, batch, row, rule, distances, nearest[:found])
    return scores


@compiled
def search(
    memory: Memory,
    batch: DenseBatch,
    row: int,
    estimates: Estimates,
    distances: NDArray[np.float64],
    nearest: NDArray[np.int64],
) -> int:
    """Fill `nearest` with voters, the newer first among equals, and return how many there are.

    `distances` gets those of the prototypes that the estimates did not rule out.
    """
    stored, probe, ranges = memory.prototypes, memory.probe, memory.ranges
    first, end = stored.span[FIRST], stored.span[END]
    offset, found = aim(probe, ranges, batch, row), 0
    if len(estimates.ours):
        candidates = shortlist(estimates, row, stored.weights[first:end], len(nearest))
    else:
        candidates = np.arange(end - first)
    for candidate in candidates:
        at = first + candidate
        start, stop = stored.indptr[at], stored.indptr[at + 1]
        measured = distance(probe, offset, ranges, stored.indices[start:stop], stored.values[start:stop])
        distances[at] = measured
        if stored.weights[at] > 0 and (found < len(nearest) or measured <= distances[nearest[-1]]):
            found = min(found + 1, len(nearest))
            place = found - 1
            while place > 0 and measured <= distances[nearest[place - 1]]:
                nearest[place] = nearest[place - 1]
                place -= 1
            nearest[place] = at
    clear(probe, batch, row)
    return found


@compiled
def vote(memory: Memory, nearest: NDArray[np.int64], rule: Rule, scores: NDArray[np.float32]) -> None:
    """Each label's weighted share of the neighbours that know it, or else its rate so far."""
    stored = memory.prototypes
    for label in range(len(scores)):
        positive = known = 0.0
        for at in nearest:
            if rule.kind == BINARY_RELEVANCE or not np.isnan(stored.targets[at, label]):
                known += stored.weights[at]
                positive += stored.weights[at] * (stored.targets[at, label] == 1)
        if known == 0:
            positive, known = memory.tallies[label, POSITIVE], max(memory.tallies[label, KNOWN], 1.0)
        scores[label] = positive / known


@compiled
def learn(
    memory: Memory,
    batch: DenseBatch,
    row: int,
    rule: Rule,
    distances: NDArray[np.float64],
    nearest: NDArray[np.int64],
) -> None:
    stored, labels, tallies = memory.prototypes, batch.targets[row], memory.tallies
    observe(memory.ranges, batch, row)
    positives = known = 0.0
    for label in range(len(labels)):
        tallies[label, POSITIVE] += labels[label] == 1
        tallies[label, KNOWN] += labels[label] >= 0
        positives, known = positives + tallies[label, POSITIVE], known + tallies[label, KNOWN]
    if rule.kind == BINARY_RELEVANCE:
        learn_by_label(stored, batch, row, distances)
    elif (
        rule.kind == KEEP_ALL
        or len(nearest) == 0
        or labelset_distance(rule.kind, labels, stored.targets[nearest[0]])
        > limit(rule, positives, known, memory.ranges.counts[ROWS])
    ):
        push(stored, batch, row)


@compiled
def learn_by_label(stored: Rows, batch: DenseBatch, row: int, distances: NDArray[np.float64]) -> None:
    """Keep a row for the labels on which it contradicts the nearest prototype of that label."""
    labels, end = batch.targets[row], stored.span[END]
    theirs = nearest_by_label(stored, distances)
    chosen = positive = False
    for label in range(len(labels)):
        differs = labels[label] >= 0 and labels[label] != theirs[label]
        theirs[label] = labels[label] if differs else np.nan
        chosen, positive = chosen | differs, positive | (theirs[label] == 1)
    if chosen:
        push(stored, batch, row)
        stored.weights[end] *= positive
        for label in range(len(labels)):
            stored.targets[end, label] = theirs[label]


@compiled
def nearest_by_label(stored: Rows, distances: NDArray[np.float64]) -> Labels:
    """Each label's value in the nearest prototype that knows it."""
    labels = stored.targets.shape[1]
    values, least = np.empty(labels, np.float32), np.empty(labels)
    for label in range(labels):
        values[label], least[label] = np.nan, np.inf
    for at in range(stored.span[FIRST], stored.span[END]):
        targets, measured = stored.targets[at], distances[at]
        for label in range(labels):
            nearer = (targets[label] >= 0) & (measured <= least[label])
            values[label] = targets[label] if nearer else values[label]
            least[label] = measured if nearer else least[label]
    return values
