"""The sparse models' loops over a batch: answer, test the answer, write the lesson down, rehearse."""

from typing import NamedTuple

import numpy as np

from isoup.learners.book import Pages, is_overfull, replace, write
from isoup.learners.compiling import kernel, subroutine, unsigned
from isoup.learners.contract import (
    FIELD,
    FOLLOWS,
    LEARN,
    ONE_SIDED,
    REPLACES,
    SCORE,
    Batch,
    Features,
    Sparse,
)
from isoup.learners.default.blend import Blend, blended, learn_blend
from isoup.learners.default.sparse.candidates import (
    COUNT,
    SUM,
    TRUTH,
    Candidates,
    choose,
    count_labels,
    gather,
    reveal,
)
from isoup.learners.default.sparse.names import Names, match, unmatch
from isoup.learners.default.sparse.opinions import give_opinions, rivals
from isoup.learners.default.sparse.svm import Solver, margin_words, study
from isoup.learners.default.sparse.terms import (
    Terms,
    count_terms,
    note_lengths,
    read_question,
)
from isoup.learners.default.sparse.weights import (
    Weights,
    is_crowded,
    sum_weights,
)
from isoup.learners.order import orderliness
from isoup.learners.trees.drift import PAGE_HINKLEY, page_hinkley
from isoup.learners.trees.lanes import LANES, sigmoid, write_block
from isoup.learners.trees.tables import Array, counter, table, within

EAGER_LESSONS = 1500  # after these, rehearsals thin out
LATE_LABELS = 2  # yet to come, for which the margin of a later lesson has room
ESTABLISHED = 10  # lessons of a label, before missing it hints at a drift
CONTRADICTION = 0.3  # by how much a false label must lead the true ones, on average, in a drift

TABLES = {
    "progress": table(
        "one",
        random="u8",
        owed=within("f8", 0, 1e5),  # rehearsals
        since=counter(),  # the first lesson that is rehearsed, counting all that the book has had
        calm=counter(),  # the lessons before the loss last began to rise
        contradiction="f8",  # since then
        drift=PAGE_HINKLEY,
        active="?",
    ),
    "pace": table("one", rehearsals="f8", labels="i8", drift="?", drifted="?", saved=False),
}


class Course(NamedTuple):
    progress: Array
    pace: Array


@kernel
def run(
    course: Course,
    terms: Terms,
    weights: Weights,
    solver: Solver,
    names: Names,
    candidates: Candidates,
    blends: tuple[Blend, Blend],
    pages: Pages,
    batch: Batch,
    dense: Array,
    scores: Sparse,
    start: int,
) -> int:
    """Take rows until something is due. Returns the first row not taken."""
    progress, pace, pool, features = course.progress[0], course.pace[0], weights.pool[0], batch.features
    for row in range(start, len(dense)):
        mode, learnt, scored = batch.modes[row], pages.counts[0].learnt, scores.indptr[row]
        is_lesson = mode & LEARN != 0 and batch.weights[row] > 0
        if not progress.active and (is_lesson or not is_text(features, row)):
            return row
        head, count, order = dense.shape[1] if learnt else 0, 0, orderliness(candidates.order)
        tests = is_lesson and not mode & (REPLACES | ONE_SIDED)  # a row seen before, or a guess, does not
        if mode & SCORE or tests:
            count = _consider(terms, weights, names, candidates, features, row, dense[row, :head], learnt)
            if tests:
                reveal(candidates, count, batch, row, terms.tally[0].lessons)
                if pace.drift and order < 0.5:  # in a sorted file, each new label looks like a drift
                    _watch(course, candidates.facts, count, learnt)
            trust, weight = 1.0 if mode & FOLLOWS else 1 - order, batch.weights[row] if tests else 0.0
            chances = scores.values[scored : scored + count]
            _blend(blends, candidates.facts, head, trust, chances, weight, terms.tally[0].lessons)
        scores.indptr[row + 1] = scored + (count if mode & SCORE else 0)
        for slot in range(scores.indptr[row + 1] - scored):
            scores.labels[scored + slot] = candidates.chosen[slot]
        if is_lesson:
            replaced = replace(pages, batch.keys[row]) if mode & REPLACES else -1
            listed = batch.truth.indptr[row + 1] - batch.truth.indptr[row]
            expected = pace.labels + (LANES if learnt < EAGER_LESSONS else LATE_LABELS)
            write(pages, batch, row, margin_words(expected, listed))
            count_terms(terms, features, row)
            count_labels(candidates, batch, row)
            _rehearse(course, terms, weights, solver, pages, features.kinds, replaced, order)
            if is_overfull(pages) or pace.drifted or is_crowded(pool.used, pool.limit):
                return row + 1
    return len(dense)


@subroutine
def _consider(
    terms: Terms,
    weights: Weights,
    names: Names,
    candidates: Candidates,
    features: Features,
    row: int,
    dense: Array,
    learnt: int,
) -> int:
    """Choose the row's candidates, gather the facts about them, and count them."""
    sum_weights(weights, terms.entries[: read_question(terms, features, row)])
    matched = names.matched[: match(names, features, row)]
    informed = learnt > 0 or len(matched) > 0 or (names.vectors.shape[1] > 0 and has_text(features, row))
    count = choose(candidates, weights, names, matched, len(dense)) if informed else 0
    gather(candidates, weights, names, count, dense)
    unmatch(names, matched)
    return count


@subroutine
def _blend(
    blends: tuple[Blend, Blend],
    facts: Array,
    head: int,
    trust: float,
    chances: Array,
    weight: float,
    lessons: int,
) -> None:
    """Fill in the candidates' `chances`; then, if the row has a `weight`, learn from their truth."""
    best = rivals(facts, len(chances))
    for which, whole in enumerate(blends):
        first, stop = (head, len(chances)) if which else (0, head)
        opinions = whole.opinions[: (stop - first + LANES - 1) // LANES]
        blend = Blend(opinions, whole.trust, whole.pending, whole.curvature, whole.factor)
        give_opinions(facts, best, first, 1.0 - which, trust, opinions)
        for block in range(len(opinions)):
            write_block(chances[first:stop], block, sigmoid(blended(blend, block, trust)))
        if weight and len(opinions):
            learn_blend(blend, facts[TRUTH, first:stop], weight, lessons)


@kernel
def pass_on(
    pages: Pages, batch: Batch, dense: Array, scores: Sparse, start: int, watching: bool
) -> tuple[int, bool]:
    """Answer with the dense models' scores, and write the book. Returns the first row not taken, and whether
    text stopped it: before such a row if nothing has been learnt, or else after such a lesson."""
    for row in range(start, len(dense)):
        mode, learnt, scored = batch.modes[row], pages.counts[0].learnt, scores.indptr[row]
        if watching and not learnt and is_text(batch.features, row):
            return row, True
        count = dense.shape[1] if mode & SCORE and learnt else 0
        scores.indptr[row + 1] = scored + count
        for label in range(count):
            scores.labels[unsigned(scored + label)] = label
            scores.values[unsigned(scored + label)] = dense[row, label]
        if mode & LEARN and batch.weights[row] > 0:
            if mode & REPLACES:
                replace(pages, batch.keys[row])
            write(pages, batch, row, 0)
            text = watching and has_text(batch.features, row)
            if text or is_overfull(pages):
                return row + 1, text
    return len(dense), False


@subroutine
def is_text(features: Features, row: int) -> bool:
    """An empty row is more likely an empty text than one of all zeros."""
    return features.indptr[row] == features.indptr[row + 1] or has_text(features, row)


@subroutine
def has_text(features: Features, row: int) -> bool:
    kinds = 0
    for column in features.indices[features.indptr[row] : features.indptr[row + 1]]:
        kinds |= features.kinds[np.uint32(column)]
    return kinds != FIELD


@subroutine
def _rehearse(
    course: Course,
    terms: Terms,
    weights: Weights,
    solver: Solver,
    pages: Pages,
    kinds: Array,
    replaced: int,
    order: float,
) -> None:
    """Take the replaced lesson out, and study the newest and some others: fewer, the more there have been."""
    progress, held, learnt = course.progress[0], pages.filled[0].lessons, pages.counts[0].learnt
    first = min(max(progress.since - learnt + held, 0), held - 1)
    thinning = max((learnt - progress.since) * (1 - 0.9 * order) / EAGER_LESSONS, 1.0)
    progress.owed += course.pace[0].rehearsals * (1 + order) / thinning
    rehearsals = int(max(progress.owed, 0.0))
    progress.owed -= rehearsals
    for step in range(-2 if replaced >= first else -1, rehearsals):
        progress.random = progress.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        drawn = first + (np.int64(progress.random >> np.uint64(33)) * (held - first) >> 31)
        lesson = pages.lessons[replaced if step == -2 else held - 1 if step == -1 else drawn]
        if lesson.stop > lesson.margin:
            study(solver, terms, weights, kinds, pages.words, lesson)
            note_lengths(terms)


@subroutine
def _watch(course: Course, facts: Array, count: int, learnt: int) -> None:
    """New topics leave all sums low; a drift puts a false label well ahead of true ones that were known."""
    progress, true, false, known = course.progress[0], -np.inf, -np.inf, False
    for slot in range(count):
        if facts[TRUTH, slot] > 0:
            true, known = max(true, facts[SUM, slot]), known or facts[COUNT, slot] >= ESTABLISHED
        elif facts[TRUTH, slot] == 0:
            false = max(false, facts[SUM, slot])
    if known:
        lead = min(max(false - true, 0.0), 1.0)
        risen = page_hinkley(progress.drift, lead)
        progress.contradiction += lead - CONTRADICTION
        if risen and progress.contradiction > 0:
            course.pace[0].drifted = True
            progress.drift.count = progress.drift.excess = 0
        elif risen or progress.drift.excess == 0:
            progress.calm, progress.contradiction, progress.drift.excess = learnt, 0.0, 0.0
