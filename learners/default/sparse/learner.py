"""The models whose cost follows the labels that a row touches: SVMs and names, with their blend."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import nest, part
from isoup.learners.book import Book
from isoup.learners.contract import (
    LEARN,
    WORD,
    Batch,
    Features,
    Sparse,
    State,
)
from isoup.learners.default import blend
from isoup.learners.default.blend import Blend
from isoup.learners.default.sparse import candidates, course, heap, names, svm, terms, weights
from isoup.learners.default.sparse.candidates import (
    CANDIDATES,
    FACTS,
    FAME,
    Candidates,
)
from isoup.learners.default.sparse.course import Course, pass_on, run
from isoup.learners.default.sparse.names import Names
from isoup.learners.default.sparse.opinions import DENSE_ALONE, OPINIONS, SPREAD, START
from isoup.learners.default.sparse.svm import LONGEST_MARGIN, MOST_NEW, Solver
from isoup.learners.default.sparse.terms import (
    GROUPS,
    LENGTHS,
    Terms,
)
from isoup.learners.default.sparse.weights import (
    MOST_CHANGES,
    NEAR,
    Weights,
    is_crowded,
    is_sound,
    listed_weights,
    pack,
)
from isoup.learners.order import ORDER_CELLS
from isoup.learners.storage.checks import require
from isoup.learners.trees.lanes import LANES
from isoup.learners.trees.tables import Array, Tables

LEAST_POOL = 1 << 18  # cells
SAMPLED_CELLS = 1 << 18  # by which it is judged how weak a weight may be
KEPT_SHARE = 0.5  # of the room for weights, after pruning
LAYOUT = (
    course.TABLES
    | terms.TABLES
    | weights.TABLES
    | svm.TABLES
    | names.TABLES
    | candidates.TABLES
    | heap.TABLES
)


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
        self.fixed = {"one": 1, "groups": GROUPS, "changes": MOST_CHANGES + 1, "heap": MOST_NEW}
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
            pages = book.open(batch, rows * LONGEST_MARGIN)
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
        self.tables["totals"]["complete"] = self.book.learnt  # none of them had a label that comes now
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
        if not self.active:
            return
        used, limit = self.tables.arrays["pool"].item()
        self.tables["pool"]["limit"] = limit = min(limit, self._most_cells)
        if not limit or is_crowded.py_func(used, limit):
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
            and svm.duals_are_sound(self.book.tables["lessons"], self.book.tables["words"], labels),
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
        elif is_crowded.py_func(tables.sizes["cells"], limit):
            self._pack()
        return drifted

    def _start_anew(self) -> None:
        """Forget the lessons from before the drift, and rehearse those since."""
        tables, book, (progress,) = self.tables, self.book, self.tables["progress"]
        progress["since"], tables["pace"]["drifted"] = progress["calm"], False
        progress["owed"] = min(5 * (book.learnt - progress["since"]), 1e5)
        for name in ("runs", "biases"):
            tables[name][...] = 0
        lessons, words, history = book.tables["lessons"], book.tables["words"], tables["history"]
        recent = lessons[max(progress["since"] - book.learnt + book.held, 0) :]
        history[["count", "known", "hits", "tries"]] = 0
        for start, truth, margin, stop in recent[["start", "truth", "margin", "stop"]].tolist():
            words[start + margin : start + stop] = 0
            stated = words[start + truth : start + margin]
            history["count"][stated[::2]] += stated[1::2].view("f4") > 0
        tables["totals"]["complete"], tables["fame"][:] = len(recent), FAME * np.log1p(2 * history["count"])
        self._pack()

    def _pack(self) -> None:
        """Close the gaps in the pool, less the weakest weights if they would leave too little room."""
        tables, most, idfs, weakest = self.tables, self._most_cells, self._idfs(), 0.0
        # Not by the number of columns, which depends on where the batch was cut.
        runs, stride = tables["runs"], tables.sizes["cells"] // SAMPLED_CELLS + 1
        while True:
            cells, sample = tables["cells"], (runs[::stride].copy(), idfs[::stride].copy())
            while stride * pack(*sample, cells, weakest, cells[:0]) > KEPT_SHARE * most:
                weakest = max(1.5 * weakest, 1e-3)
            tables.sizes["cells"] = 0
            tables.reserve("cells", max(len(cells) + 2, min(4 * len(cells) + LEAST_POOL, most)))
            used = tables.sizes["cells"] = pack(runs, idfs, cells, weakest, tables.arrays["cells"])
            if used <= 1.2 * KEPT_SHARE * most:
                break
            stride = 1  # the sample misled
        tables["pool"][0] = used, min(4 * used + LEAST_POOL, most)

    @property
    def _most_cells(self) -> int:
        return min(self.room // 4, 2**31)
