"""The default learner: dense models for the first labels, sparse ones for text and for the rest, and a book.

The dense models cost a row its words × their labels, so they take only so many labels, the *head*. The sparse
models blend their own opinions with that of the dense ones. A stream of fields with few labels, on which they
would gain little, never wakes them.
"""

from math import ceil
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import nest, part
from isoup.learners.book import Book
from isoup.learners.compiling import compiled, unsigned
from isoup.learners.contract import COLUMN_SHARE, FIELD, LEARN, WORD, Batch, Features, Outcome, State
from isoup.learners.default.dense.learner import DenseModels, IsoupParameters
from isoup.learners.default.sparse.learner import SparseModels
from isoup.learners.dense import DenseBatch
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.storage.checks import require
from isoup.learners.trees.description import Description
from isoup.learners.trees.lanes import LANES
from isoup.learners.trees.tables import Array, Tables, counter, plain, table, within

FIELD_HEAD, TEXT_HEAD = 1024, 128  # the most labels of the dense models, by what the first lesson was
CROWD = 2048  # with more labels, the head gives way when the columns need its room
LARGEST_STEP = 64  # more labels than this at once are likely strays, and end the head's growth
FIELD_SHARE, TEXT_SHARE = 0.7, 0.2  # of the budget, for the dense models

TABLES = {
    "plan": table("one", labels=counter(), most=counter(), spared=counter(), share=within("f8", 0, 1)),
    "numbers": plain(within("i4", -1), "columns"),  # a column's among the dense models', or -1
}


class Isoup:
    Parameters: ClassVar[type] = IsoupParameters
    tasks: ClassVar[tuple[Task, ...]] = (Task.CLASSIFICATION,)
    version: ClassVar[int] = 1
    reads_terms: ClassVar[bool] = True
    calibrated: ClassVar[bool] = True

    def __init__(self, parameters: IsoupParameters, settings: ModelSettings) -> None:
        self.parameters, self.settings = parameters, settings
        self.tables = Tables(TABLES, {"one": 1, "columns": 0})
        self.book = Book()
        self.dense = DenseModels(parameters, settings, FIELD_SHARE)
        self.sparse = SparseModels(self.book, parameters, settings.seed, self._share_budget)
        self.term_bytes = sum(tables.row_bytes("columns") for tables in self._column_tables)
        self._share_budget()

    def process(self, batch: Batch) -> Outcome:
        self._grow(batch.features.kinds, batch.labels)
        if not self.book.learnt:
            self._plan(batch)
        elif not self.book.held and (batch.modes & LEARN).any():
            self.book.kinds[:] = batch.features.kinds
        if self.dense.labels:
            arrays = tuple(batch.features), tuple(batch.truth), batch.complete, self.tables.arrays["numbers"]
            seen = *_project(*arrays, self.dense.labels), batch.weights, batch.modes, self.dense.extent[0]
            scores, drift = self.dense.process(DenseBatch._make(seen))
        else:
            scores, drift = np.zeros((len(batch.modes), 0), np.float32), np.zeros(len(batch.modes), bool)
        return Outcome(self.sparse.process(batch, scores, drift), drift)

    def name_labels(self, labels: NDArray[np.int32], names: Features, descriptions: Features) -> None:
        self._grow(max(names.kinds, descriptions.kinds, key=len), int(labels.max(initial=-1)) + 1)
        self.sparse.name_labels(labels, names, descriptions)
        self._share_budget()

    def forget_book(self) -> None:
        """For a model that is only served: it answers as before, but cannot rehearse or be rebuilt."""
        self.book.drop_oldest(self.book.held)

    def column_bytes(self, labels: int) -> int:
        """Of a field or a word, on average when they fill their room. Any other costs `term_bytes`."""
        dense, spared = self.dense.column_bytes(self.dense.labels), int(self.tables["plan"]["spared"][0])
        return self.term_bytes + ceil(dense / (1 + spared * dense / (COLUMN_SHARE * self.settings.max_bytes)))

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        kept = kept[kept < self.extent[0]]
        self.tables.keep("columns", kept)
        numbers = self.tables["numbers"]
        dense = numbers[numbers >= 0]
        numbers[numbers >= 0] = np.arange(len(dense))
        self.dense.keep_columns(dense)
        self.book.keep_columns(kept)
        self.sparse.keep_columns(kept)
        if self.dense.labels and self.sparse.labels > max(CROWD, 2 * self.dense.labels):
            self._start_dense(0, 0.01)

    @property
    def extent(self) -> tuple[int, int]:
        return self.tables.sizes["columns"], self.sparse.labels

    @property
    def nbytes(self) -> int:
        return self.tables.nbytes() + self.book.tables.nbytes() + self.dense.nbytes + self.sparse.nbytes

    def state(self) -> State:
        own = nest("head", self.tables.state()) | nest("book", self.book.state())
        return self.dense.state() | own | nest("sparse", self.sparse.state())

    def load(self, state: State) -> None:
        if "head.numbers" not in state:
            self._adopt(state)
            return
        self.tables.load(part("head", state))
        labels, *_, share = self.tables["plan"].item()
        self.dense = DenseModels(self.parameters, self.settings, share or FIELD_SHARE)
        self.dense.load(state)
        self.book.load(part("book", state))
        self.book.check(labels)
        self.sparse.load(part("sparse", state), labels)
        numbers, (columns, head) = self.tables["numbers"], self.dense.extent
        fits = len(numbers) == len(self.book.kinds) and np.array_equal(numbers[numbers >= 0], range(columns))
        require(fits and head <= labels, "the dense models do not fit the others")
        self._share_budget()

    def describe(self, top: int) -> Description:
        """The tree, and the `top` fields and words that weigh most for each label."""
        description, (columns,) = self.dense.describe(top), np.nonzero(self.tables["numbers"] >= 0)
        for node in description["trees"][0]:
            node["column"] = None if node["column"] is None else int(columns[node["column"]])
        strongest = [[(int(columns[at]), weight) for at, weight in each] for each in description["strongest"]]
        for label, weights in self.sparse.strongest(top).items() if self.sparse.active else ():
            strongest += [[]] * (label + 1 - len(strongest))
            strongest[label] = weights if self.sparse.leads(label < self.dense.labels) else strongest[label]
        return Description(trees=description["trees"], strongest=strongest)

    @property
    def _column_tables(self) -> tuple[Tables, ...]:
        return self.tables, self.book.tables, self.sparse.tables

    def _adopt(self, state: State) -> None:
        """A state of the dense models alone, which had all the columns and may have had the whole budget."""
        self.dense = DenseModels(self.parameters, self.settings, 1.0)
        self.dense.load(state)
        (columns, labels), tables = self.dense.extent, self.dense.tables
        share = min(max(tables.nbytes(columns=0) / self.dense.budget + 0.01, FIELD_SHARE), 1.0)
        self.dense = DenseModels(self.parameters, self.settings, share)
        self.dense.load(state)
        self.tables.resize("columns", columns)
        self.tables["numbers"][:] = np.arange(columns)
        self.book.add_columns(np.full(columns, FIELD, np.uint8))  # until the next lesson tells their kinds
        self.sparse.add_columns(columns)
        self.sparse.add_labels(labels)
        self.tables["plan"][0] = labels, max(labels, FIELD_HEAD), 0, share
        self.book.tables["counts"]["learnt"] = tables["census"]["rows"]
        self._share_budget()

    def _plan(self, batch: Batch) -> None:
        """The first lesson tells how much the dense models are worth."""
        features, (lessons,) = batch.features, np.nonzero((batch.modes & LEARN > 0) & (batch.weights > 0))
        if not len(lessons):
            return
        kinds = features.kinds[features.indices[slice(*features.indptr[lessons[0] :][:2])]]
        text = not len(kinds) or (kinds != FIELD).any()
        most, share = (TEXT_HEAD, TEXT_SHARE) if text else (FIELD_HEAD, FIELD_SHARE)
        if not text:  # so far, all words are those of the labels' names, which the dense models can spare
            fields = self.book.kinds == FIELD
            self.tables["numbers"][:] = np.where(fields, np.cumsum(fields) - 1, -1)
            self.tables["plan"]["spared"] = np.count_nonzero(self.book.kinds == WORD)
        if self.parameters.plain:
            most, share = 2**31, FIELD_SHARE
        elif self.sparse.labels > most:
            names = self.dense.extent[0] * self.dense.column_bytes(LANES)  # their words' cost, for each block
            affordable = LANES * int(COLUMN_SHARE * self.settings.max_bytes / 2 / max(names, 1))
            most, share = (min(most, affordable) if text else FIELD_HEAD // 4), TEXT_SHARE
        else:
            most = min(most, max(self.sparse.labels, FIELD_HEAD // 2))  # more than that may never stop coming
        self._start_dense(most, share)

    def _start_dense(self, most: int, share: float) -> None:
        self.dense = DenseModels(self.parameters, self.settings, share)
        self.dense._add_columns(int(np.count_nonzero(self.tables["numbers"] >= 0)))
        self.dense._add_labels(min(self.sparse.labels, most))
        self.tables["plan"][["most", "share"]] = most, share
        self._share_budget()

    def _grow(self, kinds: NDArray[np.uint8], labels: int) -> None:
        tables, dense, sparse = self.tables, self.dense, self.sparse
        if len(kinds) > (known := tables.sizes["columns"]):
            tables.ensure("columns", len(kinds))
            tables.sizes["columns"], read = len(kinds), kinds[known:] <= WORD
            tables["numbers"][known:] = np.where(read, dense.extent[0] + np.cumsum(read) - 1, -1)
            dense._add_columns(dense.extent[0] + int(np.count_nonzero(read)))
            self.book.add_columns(kinds)
            sparse.add_columns(len(kinds))
        if labels > sparse.labels:
            plan = tables["plan"][0]
            plan["labels"] = labels
            sparse.add_labels(labels)
            if labels <= plan["most"] and (self.parameters.plain or labels - dense.labels <= LARGEST_STEP):
                dense._add_labels(labels)
            elif sparse.enabled and not sparse.active and (self.book.learnt or labels > FIELD_HEAD):
                sparse.wake(1.0 if self.book.learnt else 0.0)
            self._share_budget()

    def _share_budget(self) -> None:
        """The weights and the book halve what the rest leaves; idle weights leave theirs to the book."""
        room = int((1 - COLUMN_SHARE) * self.settings.max_bytes) - self.dense.budget
        room -= self.sparse.fixed_bytes + 100
        self.sparse.fit(max(room, 0) // 2 * self.sparse.active)
        self.book.fit(room - self.sparse.room)


@compiled
def _project(
    features: tuple[Any, ...], truth: tuple[Any, ...], complete: Array, numbers: Array, labels: int
) -> tuple[Array, Array, Array, Array]:
    """What the dense models see: fields and words, by their own numbers, and the truth as a matrix."""
    (indptr, indices, values, kinds), (starts, listed, verdicts) = features, truth
    ends, columns, kept = (
        np.zeros_like(indptr),
        np.empty(len(indices) + 1, np.int32),
        np.empty(len(values) + 1),
    )
    targets, count = np.zeros((len(complete), labels), np.float32), unsigned(0)
    for row in range(len(complete)):
        for at in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            column = np.uint32(indices[at])
            columns[count], kept[count] = numbers[column], values[at] if kinds[column] == FIELD else 1.0
            count += unsigned(numbers[column] >= 0)
        ends[row + 1] = count
        if not complete[row]:
            targets[row] = np.nan
        for at in range(starts[row], starts[row + 1]):
            if listed[at] < labels:
                targets[row, listed[at]] = verdicts[at]
    return ends, columns[:count], kept[:count], targets
