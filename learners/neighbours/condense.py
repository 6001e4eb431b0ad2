"""Prototype selection on a whole training set: IB2 in one pass, CNN in passes until nothing changes.

Every row keeps its nearest prototype in each condensing set, brought up to date as prototypes are added,
so a pass costs nothing for the rows that stay. There is one set, or under binary relevance one a label.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.dense import DenseBatch
from isoup.learners.neighbours.distance import aim, clear, distance
from isoup.learners.neighbours.estimates import CHUNK, Estimates, Space, distances_from, slack
from isoup.learners.neighbours.rules import BINARY_RELEVANCE, Rule, labelset_distance, limit
from isoup.learners.ranges import Ranges

BLOCK = 256  # rows decided at a time
TILE = 2048  # rows told of a block's new prototypes at a time
SETTLED = -np.inf  # the bound of a row that has joined the set, or cannot


class Sets(NamedTuple):
    training: DenseBatch
    ranges: Ranges
    probe: NDArray[np.float64]
    nearest: NDArray[np.int32]  # [set, row]: the nearest prototype, the later among equals; -1 for none
    bounds: NDArray[np.float32]  # [set, row]: a prototype whose estimate is above this is not nearer


def condense(training: DenseBatch, ranges: Ranges, rule: Rule, repeat: bool) -> NDArray[np.bool_]:
    """[row, set]: which rows are prototypes."""
    rows, targets = len(training.weights), training.targets
    known = ~np.isnan(targets)
    eligible = known.T if rule.kind == BINARY_RELEVANCE else np.ones((1, rows), np.bool_)
    bounds = np.ascontiguousarray(np.where(eligible, np.float32(np.inf), np.float32(SETTLED)))
    sets = Sets(
        training, ranges, np.zeros((training.columns, 2)), np.full(bounds.shape, -1, np.int32), bounds
    )
    threshold = limit(rule, float((targets == 1).sum()), float(known.sum()), rows)
    space = Space(ranges, training)
    points = space.points(training)
    tiles = {at: space.transposed(points.take(slice(at, at + TILE))) for at in range(0, rows, TILE)}
    changed = True
    while changed:
        changed = False
        for start in range(0, rows, BLOCK):
            block = points.take(slice(start, start + BLOCK))
            joined = select(sets, start, space.estimates(block, space.transposed(block)), rule, threshold)
            new = np.flatnonzero(joined.any(axis=1))
            if len(new):
                changed, block, joined = repeat, block.take(new), joined[new]
                for at, tile in tiles.items():
                    if repeat or at + TILE > start + BLOCK:
                        announce(sets, start + new, joined, at, space.estimates(block, tile))
    return (eligible & (bounds == SETTLED)).T


def merge(targets: NDArray[np.float32], chosen: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Under binary relevance a prototype carries only the positive labels that chose it."""
    return (chosen & (targets == 1)).astype(np.float32)


@compiled
def select(sets: Sets, start: int, estimates: Estimates, rule: Rule, threshold: float) -> NDArray[np.bool_]:
    """Decide on a block of rows in order, given their estimates among themselves. Returns [row, set]."""
    targets = sets.training.targets
    joined = np.zeros((len(estimates.ours), len(sets.bounds)), np.bool_)
    for place in range(len(joined)):
        row = start + place
        for group in range(len(sets.bounds)):
            nearest = sets.nearest[group, row]
            if sets.bounds[group, row] == SETTLED:
                continue
            if nearest < 0:
                joined[place, group] = True
            elif rule.kind == BINARY_RELEVANCE:
                joined[place, group] = targets[row, group] != targets[nearest, group]
            else:
                joined[place, group] = (
                    labelset_distance(rule.kind, targets[row], targets[nearest]) > threshold
                )
            if joined[place, group]:
                sets.bounds[group, row] = SETTLED
        attract(sets, row, joined[place], start, estimates, place)
    return joined


@compiled
def announce(
    sets: Sets, prototypes: NDArray[np.int64], joined: NDArray[np.bool_], start: int, estimates: Estimates
) -> None:
    for place in range(len(prototypes)):
        attract(sets, prototypes[place], joined[place], start, estimates, place)


@compiled
def attract(
    sets: Sets, prototype: int, joined: NDArray[np.bool_], start: int, estimates: Estimates, place: int
) -> None:
    """Make a new prototype the nearest of those rows, from `start` on, that have none nearer.

    Its row of products, at `place`, is turned into distances.
    """
    guesses, norms = distances_from(estimates, place), estimates.theirs
    for group in range(len(joined)):
        if not joined[group]:
            continue
        bounds, nearest = sets.bounds[group, start:], sets.nearest[group, start:]
        at = next_within(guesses, bounds, 0)
        while at < len(guesses):
            margin = 2 * slack(estimates.precision, norms[at], guesses[at])
            if guesses[at] < bounds[at] - 2 * margin or is_nearer(sets, start + at, prototype, nearest[at]):
                nearest[at], bounds[at] = prototype, guesses[at] + margin
            at = next_within(guesses, bounds, at + 1)


@compiled
def next_within(guesses: NDArray[np.float32], bounds: NDArray[np.float32], start: int) -> int:
    at, size, chunk = np.uint64(start), np.uint64(len(guesses)), np.uint64(CHUNK)
    while at < size:
        if at % chunk == 0 and at + chunk <= size:
            within = False
            for step in range(chunk):
                within |= guesses[at + step] <= bounds[at + step]
            if not within:
                at += chunk
                continue
        if guesses[at] <= bounds[at]:
            break
        at += np.uint64(1)
    return np.int64(at)  # type: ignore[return-value]


@compiled
def is_nearer(sets: Sets, row: int, challenger: int, holder: int) -> bool:
    if challenger == holder:
        return False
    batch, distances = sets.training, np.empty(2)
    offset = aim(sets.probe, sets.ranges, batch, row)
    for at in range(2):
        other = holder if at else challenger
        cells = slice(batch.indptr[other], batch.indptr[other + 1])
        distances[at] = distance(sets.probe, offset, sets.ranges, batch.indices[cells], batch.values[cells])
    clear(sets.probe, batch, row)
    return distances[0] < distances[1] or (distances[0] == distances[1] and challenger > holder)
