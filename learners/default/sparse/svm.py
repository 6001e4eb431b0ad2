"""A linear support vector machine for each label, learnt in the dual, one lesson of the book at a time.

The loss is the squared hinge (Hsieh et al. 2008), and a label's margin is its sum less one: so a label that
nothing points to says no, and has no dual. The weights are the sum of the lessons, each times its duals, so a
lesson can be taken out again. A lesson's margin in the book holds the scales at which it was last added, and
then its labels that have a dual, each with the dual times the label's sign.
"""

from typing import NamedTuple

import numpy as np

from isoup.learners.book import as_float, as_word, truth_and_margin
from isoup.learners.compiling import kernel, single, subroutine
from isoup.learners.default.sparse.heap import offer, start_heap
from isoup.learners.default.sparse.terms import GROUPS, Terms, read_lesson
from isoup.learners.default.sparse.weights import Weights, change_weights, sum_weights, touch
from isoup.learners.trees.tables import Array, Record, plain, table

MOST_TRUE, MOST_FALSE, MOST_NEW = 24, 24, 8  # a lesson's labels with a dual; false ones added in a step
LONGEST_MARGIN = GROUPS + MOST_TRUE + MOST_FALSE  # a word for each group's scale, and for each dual
LABEL = 0xFFFF  # the bits of a dual's word that hold its label; the others hold its value, as a short float
COST, BIAS = 1.5, 0.4  # of a loss, against the weights' size; the constant feature
LEAST_DUAL, LEAST_SUM = 0.01, 0.05  # that are worth the time and the memory
HEAVIEST = 10.0  # of a lesson's weight
UNLISTED, TRUE, FALSE, UNKNOWN, TAKEN = range(5)

TABLES = {
    "verdicts": plain("u1", "labels", saved=False),  # of the open lesson
    "duals": table("changes", label="u4", old="f4", new="f4", saved=False),
}


class Solver(NamedTuple):
    verdicts: Array
    duals: Array
    heap: Array


@subroutine
def margin_words(labels: int, listed: int) -> int:
    return GROUPS + min(labels, min(listed, MOST_TRUE) + MOST_FALSE)


@subroutine
def study(solver: Solver, terms: Terms, weights: Weights, kinds: Array, words: Array, lesson: Record) -> None:
    """Give the lesson the best duals, all others being as they are; or none, if it has been replaced."""
    entries = terms.entries[: read_lesson(terms, kinds, words, lesson)]
    truth, notes = truth_and_margin(words, lesson)
    sum_weights(weights, entries)
    duals = solver.duals[: _choose_labels(solver, weights, truth, notes, lesson.complete)]
    length, stale = BIAS**2, 0.0  # how much of its own length the lesson lacks, at the old scales
    for number, group in enumerate(terms.groups):
        length += group.scale * group.scale * group.squares
        stale += (group.scale - as_float(notes[number])) * group.scale * group.squares
    slack = 0.5 / (COST * min(max(lesson.weight, 1e-6), HEAVIEST))
    for dual in duals:
        sign = 1.0 if dual.new > 0 else -1.0
        margin = weights.sums[dual.label] + dual.old * stale - 1
        best = dual.old + (sign - margin - dual.old * slack) / (length + slack)
        dual.new = _rounded(best) if best * sign > LEAST_DUAL and not lesson.replaced else 0.0
    _keep_strongest(duals, len(notes) - GROUPS)
    change_weights(weights, entries, _note_duals(terms, weights, duals, notes))


@subroutine
def _rounded(dual: float) -> float:
    return as_float((as_word(dual) + LABEL // 2) & ~LABEL)


@subroutine
def _choose_labels(solver: Solver, weights: Weights, truth: Array, notes: Array, complete: bool) -> int:
    """List those with a dual, the true ones and the highest false ones, with their sign as `new`."""
    verdicts, heap, count, true = solver.verdicts, solver.heap, 0, 0
    for at in range(0, len(truth), 2):
        value = as_float(truth[at + 1])
        verdicts[truth[at]] = TRUE if value > 0 else FALSE if value == 0 else UNKNOWN
    for note in notes[GROUPS:]:
        if note:
            true += verdicts[note & LABEL] == TRUE
            count = _take(solver, weights, count, note & LABEL, as_float(note & ~LABEL))
    start_heap(heap, LEAST_SUM)
    for at in range(0, len(truth), 2):
        if verdicts[truth[at]] == TRUE and true < MOST_TRUE and count < len(solver.duals) - 1 - MOST_NEW:
            count, true = _take(solver, weights, count, truth[at], 0.0), true + 1
        elif verdicts[truth[at]] == FALSE:
            touch(weights, truth[at])
            offer(heap, truth[at], weights.sums[truth[at]])
    for label in weights.touched[: weights.visit[0].touched if complete else 0]:
        if weights.sums[label] > heap[0].value and verdicts[label] == UNLISTED:
            offer(heap, label, weights.sums[label])
    for place in heap:
        if place.label >= 0:
            count = _take(solver, weights, count, place.label, 0.0)
    for at in range(0, len(truth), 2):
        verdicts[truth[at]] = UNLISTED
    for dual in solver.duals[:count]:
        verdicts[dual.label] = UNLISTED
    return count


@subroutine
def _take(solver: Solver, weights: Weights, count: int, label: int, old: float) -> int:
    dual = solver.duals[count]
    dual.label, dual.old, dual.new = label, old, 1 if solver.verdicts[label] == TRUE else -1
    solver.verdicts[label] = TAKEN
    touch(weights, label)
    return count + 1


@subroutine
def _keep_strongest(duals: Array, room: int) -> None:
    for dual in duals:
        room -= dual.new != 0
    for _ in range(-room):
        weakest, size = 0, np.inf
        for place, dual in enumerate(duals):
            if 0 < abs(dual.new) < size:
                weakest, size = place, abs(dual.new)
        duals[weakest].new = 0


@subroutine
def _note_duals(terms: Terms, weights: Weights, duals: Array, notes: Array) -> int:
    """Write the new duals in the book, and list the changes of the weights that follow. Returns how many."""
    count, at = 0, GROUPS
    for dual in duals:
        if dual.old or dual.new:
            count += 1
            change = weights.changes[count]
            change.label = dual.label
            for number, group in enumerate(terms.groups):
                change.amounts[number] = dual.new * group.scale - dual.old * as_float(notes[number])
            weights.biases[dual.label] += (dual.new - dual.old) * single(BIAS**2)
        if dual.new:
            notes[at], at = as_word(dual.new) | dual.label, at + 1
    notes[at:] = 0
    for number, group in enumerate(terms.groups):
        notes[number] = as_word(group.scale)
    return count


@kernel
def duals_are_sound(lessons: Array, words: Array, labels: int) -> bool:
    for lesson in lessons:
        notes = truth_and_margin(words, lesson)[1]
        if len(notes) and not GROUPS <= len(notes) <= LONGEST_MARGIN:
            return False
        for at, word in enumerate(notes):
            if not abs(as_float(word)) < 1e9 or (at >= GROUPS and word & LABEL >= max(labels, 1)):
                return False
    return True
