"""The models whose cost follows the labels that a row touches: SVMs and names, with their blend."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import nest, part
from isoup.learners.book import Book, Pages, as_float, is_overfull, replace, truth_and_margin, write
from isoup.learners.compiling import kernel, subroutine, unsigned
from isoup.learners.contract import (
    FIELD,
    FOLLOWS,
    LEARN,
    ONE_SIDED,
    REPLACES,
    SCORE,
    WORD,
    Batch,
    Features,
    Sparse,
    State,
)
from isoup.learners.default import blend
from isoup.learners.default.blend import Blend, blended, learn_blend
from isoup.learners.default.sparse import candidates, heap, names, svm, terms, weights
from isoup.learners.default.sparse.candidates import (
    CANDIDATES,
    COUNT,
    FACTS,
    SUM,
    TRUTH,
    Candidates,
    choose,
    count_labels,
    gather,
    reveal,
)
from isoup.learners.default.sparse.names import Names, match, unmatch
from isoup.learners.default.sparse.opinions import DENSE_ALONE, OPINIONS, SPREAD, START, give_opinions, rivals
from isoup.learners.default.sparse.svm import MOST_FALSE, MOST_TRUE, Solver, margin_words, study
from isoup.learners.default.sparse.terms import (
    GROUPS,
    LENGTHS,
    Terms,
    count_terms,
    note_lengths,
    read_question,
)
from isoup.learners.default.sparse.weights import (
    MOST_CHANGES,
    NEAR,
    Weights,
    is_sound,
    listed_weights,
    pack,
    sum_weights,
)
from isoup.learners.order import ORDER_CELLS, orderliness
from isoup.learners.storage.checks import require
from isoup.learners.trees.drift import PAGE_HINKLEY, page_hinkley
from isoup.learners.trees.lanes import LANES, sigmoid, write_block
from isoup.learners.trees.tables import Array, Tables, counter, table, within

LEAST_POOL = 1 << 18  # cells
KEPT_SHARE = 0.5  # of the room for weights, after pruning
EAGER_LESSONS = 1500  # after these, rehearsals thin out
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
LAYOUT = TABLES | terms.TABLES | weights.TABLES | svm.TABLES | names.TABLES | candidates.TABLES | heap.TABLES


class Course(NamedTuple):
    progress: Array
    pace: Array


class SparseModels:
    """Idle, but for writing the book, until a lesson has text or a label lies beyond the dense models."""

    def __init__(self, book: Book, parameters: Any, seed: int, on_waking: Callable[[], None]) -> None:
        self.book = book
        self.rehearsals, self.drift, self.enabled = (
            parameters.rehearsals,
            parameters.drift,
            not parameters.plain,
        )
        self.on_waking = on_waking
        self.room = 0  # for the weights, in bytes
        self.labels = 0
        self.fixed = {"one": 1, "groups": GROUPS, "changes": MOST_CHANGES + 1, "heap": CANDIDATES}
        self.fixed |= {"facts": FACTS, "order": ORDER_CELLS}
        sizes = {"links": 1, "dimensions": 1} | dict.fromkeys(["columns", "labels", "cells", "embedded"], 0)
        self.tables = Tables(LAYOUT, self.fixed | sizes | {"slots": CANDIDATES + 2 * LANES})
        self.tables["progress"]["random"] = np.random.SeedSequence(seed % 2**64).generate_state(1, np.uint64)
        # One blend for the labels that the dense models have an opinion of, and one for the rest.
        self.blends = {
            name: Tables(blend.TABLES, {"blocks": CANDIDATES // LANES, "opinions": len(OPINIONS)})
            for name in ("head", "tail")
        }
        for tables in self.blends.values():
            tables["trust"]["start"], tables["trust"]["ridge"] = START, SPREAD**-2
        self._ready()

    @property
    def active(self) -> bool:
        return bool(self.tables.arrays["progress"][0]["active"])

    def process(self, batch: Batch, dense: Array, drift: Array) -> Sparse:
        """`dense` has the dense models' scores, by row and label. Marks the rows that reveal a `drift`."""
        (rows, head), book, tables = dense.shape, self.book, self.tables
        cells = rows * min(head + CANDIDATES, self.labels)
        scores = Sparse(np.zeros(rows + 1, np.int64), np.empty(cells, np.int32), np.empty(cells, np.float32))
        row = 0
        while row < rows:
            if not self.active:
                pages = book.open(batch, 0)
                row, text = tables.call(pass_on, pages, batch, dense, scores, row, self.enabled)
                book.close()
                if not text:
                    continue
                if book.learnt:
                    self.wake(book.learnt / (book.learnt + 20))
                    continue
            if (
                head + CANDIDATES + 2 * LANES > tables.sizes["slots"]
                or head > LANES * self.blends["head"].sizes["blocks"]
            ):
                tables.resize("slots", head + CANDIDATES + 2 * LANES)
                self.blends["head"].resize("blocks", -(-head // LANES))
            pages = book.open(batch, rows * (GROUPS + 2 * (MOST_TRUE + MOST_FALSE)))
            if not self.active and batch.modes[row] & LEARN and batch.weights[row] > 0:
                self.wake(0.0)
            parts = tables.groups(Course, Terms, Weights, Solver, Names, Candidates)
            blends = tuple(each.groups(Blend)[0] for each in self.blends.values())
            row = tables.call(run, *parts, blends, pages, batch, dense, scores, row)
            book.close()
            drift[row - 1] |= self._tend()
        end = scores.indptr[-1]
        return Sparse(scores.indptr, scores.labels[:end], scores.values[:end])

    def wake(self, deference: float) -> None:
        """Start to learn. Where the dense models have an opinion, it gets this share of the say at first."""
        self.tables["progress"][["active", "since", "calm"]] = True, self.book.learnt, self.book.learnt
        trust = self.blends["head"]["trust"]
        trust["start"] = (1 - deference) * START + deference * DENSE_ALONE
        trust["ridge"] = (1 + 20 * deference) * SPREAD**-2
        self.on_waking()

    def name_labels(self, labels: NDArray[np.int32], texts: Features, descriptions: Features) -> None:
        names.name_labels(self.tables, labels, texts, descriptions)

    def add_labels(self, count: int) -> None:
        self._grow("labels", count // LANES * LANES + LANES)  # one at least is spare
        self.tables["history"]["born"][self.labels : count] = self.tables["tally"]["lessons"]
        self.tables["pace"]["labels"] = self.labels = count
        if self.tables["visit"]["near"][0] < NEAR:
            self._list_near()

    def add_columns(self, count: int) -> None:
        self._grow("columns", count)

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        self.tables.keep("columns", kept)

    def leads(self, in_head: bool) -> bool:
        """Whether a label's score is more the work of these models than of the dense ones."""
        return not in_head or self.blends["head"]["trust"]["start"] @ DENSE_ALONE < 0.5

    def strongest(self, top: int) -> dict[int, list[tuple[int, float]]]:
        """By label, the fields and words that weigh most, with their weights."""
        (read,) = np.nonzero(self.book.kinds <= WORD)
        places, labels, sizes = listed_weights(self.tables["runs"][read], self.tables["cells"])
        sizes *= self._idfs()[read[places]]
        result: dict[int, list[tuple[int, float]]] = {}
        order = np.lexsort((-abs(sizes), labels))
        ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        for at in order[ranks < top].tolist():
            result.setdefault(int(labels[at]), []).append((int(read[places[at]]), float(sizes[at])))
        return result

    def _idfs(self) -> Array:
        lessons, uses = self.tables["tally"]["lessons"], self.tables["uses"]["lessons"]
        return 1 + np.log(np.maximum((1 + lessons) / (1.0 + uses), 1))

    def fit(self, room: int) -> None:
        self.room = room
        if self.active and not 0 < 4 * self.tables["pool"]["limit"][0] <= room:
            self._pack()

    @property
    def nbytes(self) -> int:
        return self.tables.nbytes(slots=0) + sum(each.nbytes(blocks=0) for each in self.blends.values())

    @property
    def fixed_bytes(self) -> int:
        """Of all but the columns and the weights."""
        blends = sum(each.nbytes(blocks=0) for each in self.blends.values())
        return self.tables.nbytes(slots=0, columns=0, cells=0) + blends

    def state(self) -> State:
        state = self.tables.state()
        for name, tables in self.blends.items():
            state |= nest(name, tables.state())
        return state

    def load(self, state: State, labels: int) -> None:
        tables = self.tables
        tables.load(state, self.fixed)
        for name, each in self.blends.items():
            each.load(part(name, state), ["opinions"])
        sizes, links, (pool,) = tables.sizes, tables["links"], tables["pool"]
        require(
            labels + (labels > 0) <= sizes["labels"] >= LANES * sizes["embedded"]
            and sizes["labels"] % LANES == 0
            and sizes["columns"] == len(self.book.kinds)
            and min(sizes["links"], sizes["dimensions"]) > 0,
            "the sparse models do not fit the labels and the columns",
        )
        require(
            (links["earlier"][1:] < np.arange(1, len(links))).all() and (links["label"][1:] < labels).all(),
            "the labels' names are out of order",
        )
        require(
            pool["used"] == sizes["cells"] <= pool["limit"] <= 4 * pool["used"] + LEAST_POOL
            and is_sound(tables["runs"], tables["cells"], labels)
            and _duals_are_sound(self.book.tables["lessons"], self.book.tables["words"], labels),
            "the weights or their duals are out of place",
        )
        tables.reserve("cells", int(pool["limit"]))
        self.labels = labels
        self._ready()

    def _ready(self) -> None:
        tables = self.tables
        tables["groups"]["length"] = LENGTHS
        tables["pace"][["rehearsals", "labels", "drift"]] = self.rehearsals, self.labels, self.drift
        self._list_near()

    def _list_near(self) -> None:
        self.tables["visit"]["near"] = near = min(self.labels, NEAR)
        self.tables["touched"][:near], self.tables["marks"][:near] = range(near), True

    def _grow(self, axis: str, size: int) -> None:
        self.tables.ensure(axis, size)
        self.tables.sizes[axis] = max(size, self.tables.sizes[axis])

    def _tend(self) -> bool:
        """Do what the last row made due. Returns whether it revealed a drift."""
        tables = self.tables
        tables.sizes["cells"], limit = tables.arrays["pool"].item()
        if drifted := bool(tables.arrays["pace"][0]["drifted"]):
            self._start_anew()
        elif 4 * tables.sizes["cells"] > 3 * limit:
            self._pack()
        return drifted

    def _start_anew(self) -> None:
        """Forget the lessons from before the drift, and rehearse those since."""
        tables, book, (progress,) = self.tables, self.book, self.tables["progress"]
        progress["since"], tables["pace"]["drifted"] = progress["calm"], False
        progress["owed"] = min(5 * (book.learnt - progress["since"]), 1e5)
        for name in ("runs", "biases"):
            tables[name][...] = 0
        lessons, words = book.tables["lessons"], book.tables["words"]
        for lesson in lessons[max(progress["since"] - book.learnt + book.held, 0) :]:
            words[lesson["start"] + lesson["margin"] : lesson["start"] + lesson["stop"]] = 0
        self._pack()

    def _pack(self) -> None:
        """Close the gaps in the pool, less the weakest weights if they would leave too little room."""
        tables, most, weakest = self.tables, min(self.room // 4, 2**31), 0.0
        runs, cells = tables["runs"], tables["cells"].copy()
        idfs = self._idfs()
        while (used := pack(runs, cells, idfs, weakest, cells[:0]) if len(cells) else 0) > KEPT_SHARE * most:
            weakest = max(1.5 * weakest, 1e-3)
        tables.sizes["cells"], limit = 0, min(4 * used + LEAST_POOL, most)
        tables.reserve("cells", max(limit, 1))
        if len(cells):
            pack(runs, cells, idfs, weakest, tables.arrays["cells"])
        tables.sizes["cells"], tables["pool"][0] = used, (used, limit)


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
        head, count, teaches = (
            dense.shape[1] if learnt else 0,
            0,
            is_lesson and not mode & (REPLACES | ONE_SIDED),
        )
        order = orderliness(candidates.order)
        if mode & SCORE or teaches:
            sum_weights(weights, terms.entries[: read_question(terms, features, row)])
            matched = names.matched[: match(names, features, row)]
            count = choose(candidates, weights, names, matched, head)
            if not (learnt or len(matched) or (names.vectors.shape[1] and has_text(features, row))):
                count = 0  # there is nothing to go by
            gather(candidates, weights, names, count, dense[row, :head])
            unmatch(names, matched)
            if teaches:
                reveal(candidates, count, batch, row, terms.tally[0].lessons)
                if pace.drift and order < 0.5:  # in a sorted file, each new label looks like a drift
                    _watch(course, candidates.facts, count, learnt)
            best = rivals(candidates.facts, count)
            trust = 1.0 if mode & FOLLOWS else 1 - order
            for which, whole in enumerate(blends):
                first, stop = (head, count) if which else (0, head)
                opinions = whole.opinions[: (stop - first + LANES - 1) // LANES]
                blend = Blend(opinions, whole.trust, whole.pending, whole.curvature, whole.factor)
                give_opinions(candidates.facts, best, first, 1.0 - which, trust, opinions)
                for block in range(len(opinions) if mode & SCORE else 0):
                    chances = sigmoid(blended(blend, block, trust))
                    write_block(scores.values[scored + first : scored + stop], block, chances)
                if teaches and len(opinions):
                    targets = candidates.facts[TRUTH, first:stop]
                    learn_blend(blend, targets, batch.weights[row], terms.tally[0].lessons)
        scores.indptr[row + 1] = scored + (count if mode & SCORE else 0)
        for slot in range(scores.indptr[row + 1] - scored):
            scores.labels[scored + slot] = candidates.chosen[slot]
        if is_lesson:
            replaced = replace(pages, batch.keys[row]) if mode & REPLACES else -1
            listed = batch.truth.indptr[row + 1] - batch.truth.indptr[row]
            write(pages, batch, row, margin_words(pace.labels + LANES, listed))
            count_terms(terms, features, row)
            count_labels(candidates, batch, row)
            _rehearse(course, terms, weights, solver, pages, features.kinds, replaced, order)
            if is_overfull(pages) or pace.drifted or 4 * pool.used > 3 * pool.limit:
                return row + 1
    return len(dense)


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


@kernel
def _duals_are_sound(lessons: Array, words: Array, labels: int) -> bool:
    for lesson in lessons:
        notes = truth_and_margin(words, lesson)[1]
        if len(notes) and (
            len(notes) % 2 or not GROUPS <= len(notes) <= GROUPS + 2 * (MOST_TRUE + MOST_FALSE)
        ):
            return False
        for at, word in enumerate(notes):
            is_label = at >= GROUPS and at % 2 == 0
            if not (word < max(labels, 1) if is_label else abs(as_float(word)) < 1e9):
                return False
    return True
