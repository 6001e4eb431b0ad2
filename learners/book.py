"""The lesson book: the latest lessons that fit a budget, as featurised rows, to rehearse and to rebuild from.

A lesson is a stretch of 32-bit `words`: its features, its truth, and a margin for its learner's own notes.
A feature whose value is a small count takes one word; any other takes two more, for the value.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import kernel, single, subroutine, unsigned
from isoup.learners.contract import EMBEDDING, SCORE, Batch, Features, Sparse, State
from isoup.learners.storage.checks import require
from isoup.learners.trees.tables import Array, Record, Tables, any_float, counter, plain, table, within

COUNT_BITS = 4
LARGEST_COUNT = 2**COUNT_BITS - 1
KEPT_SHARE = 0.8  # of the room, when the oldest lessons make way

TABLES = {
    "lessons": table(
        "lessons",
        key="u8",
        time=any_float("f8"),
        weight=within("f8", 0),
        start=counter(),
        truth=counter("u4"),  # this and the next two are counted from `start`
        margin=counter("u4"),
        stop=counter("u4"),
        mode="u1",
        complete="?",
        replaced="?",
    ),
    "words": plain("u4", "words"),
    "kinds": plain(within("u1", 0, EMBEDDING), "columns"),
    "counts": table("one", learnt=counter()),
    "filled": table("one", lessons="i8", words="i8", room="i8", saved=False),
}
LESSON_BYTES = TABLES["lessons"].dtype.itemsize


class Pages(NamedTuple):
    lessons: Array
    words: Array
    counts: Array
    filled: Array


class Book:
    """A kernel calls `write` for each lesson, between `open` and `close`, and pauses when `is_overfull`."""

    def __init__(self) -> None:
        self.tables = Tables(TABLES, {"one": 1, "lessons": 0, "words": 0, "columns": 0})

    @property
    def held(self) -> int:
        return self.tables.sizes["lessons"]

    @property
    def learnt(self) -> int:
        """Lessons ever learnt, whether held or not."""
        return int(self.tables.arrays["counts"].item()[0])

    @property
    def kinds(self) -> NDArray[np.uint8]:
        return self.tables["kinds"]

    def lessons(self, labels: int = 0) -> Batch:
        """Oldest first, replaced ones too: a fresh learner that is given them learns what this one did."""
        lessons = self.tables["lessons"]
        cells, known = int(lessons["truth"].sum()), int((lessons["margin"] - lessons["truth"]).sum()) // 2
        indptr, indices, values = np.zeros(self.held + 1, np.int64), np.empty(cells, "i4"), np.empty(cells)
        truth = Sparse(np.zeros(self.held + 1, np.int64), np.empty(known, "i4"), np.empty(known, "f4"))
        _read_all(lessons, self.tables["words"], indptr, indices, values, truth)
        features = Features(indptr, indices[: indptr[-1]], values[: indptr[-1]], self.kinds.copy())
        by_row = [lessons[name].copy() for name in ("complete", "weight", "mode", "key", "time")]
        return Batch._make([features, truth, *by_row, max(labels, int(truth.labels.max(initial=-1)) + 1)])

    def open(self, batch: Batch, margins: int) -> Pages:
        """Have the capacity for the batch, and for `margins` words of notes in all."""
        tables, words = self.tables, 3 * len(batch.features.indices) + 2 * len(batch.truth.labels) + margins
        tables.ensure("lessons", self.held + len(batch.modes))
        tables.ensure("words", tables.sizes["words"] + words)
        return tables.groups(Pages)[0]

    def close(self) -> None:
        """Take note of what was written, and drop the oldest lessons if there is no room for all."""
        sizes = self.tables.sizes
        sizes["lessons"], sizes["words"], room = self.tables.arrays["filled"].item()
        if sizes["lessons"] * LESSON_BYTES + 4 * sizes["words"] > room:
            from_here_on = 4 * (sizes["words"] - self.tables["lessons"]["start"])
            from_here_on += LESSON_BYTES * np.arange(self.held, 0, -1)
            self.drop_oldest(int(np.count_nonzero(from_here_on > KEPT_SHARE * room)))

    def fit(self, room: int) -> None:
        """From now on, keep the lessons within so many bytes."""
        self.tables["filled"]["room"] = max(room, 0)
        self.close()

    def drop_oldest(self, count: int) -> None:
        lessons, words = self.tables["lessons"], self.tables["words"]
        start = int(lessons["start"][count]) if count < self.held else len(words)
        words[: len(words) - start] = words[start:]
        self.tables.keep("lessons", np.arange(count, self.held))
        self.tables["lessons"]["start"] -= start
        self._set_words(len(words) - start)

    def add_columns(self, kinds: NDArray[np.uint8]) -> None:
        known = self.tables.sizes["columns"]
        self.tables.ensure("columns", len(kinds))
        self.tables.sizes["columns"] = len(kinds)
        self.kinds[known:] = kinds[known:]

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        numbers = np.full(len(self.kinds), -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        self.tables.keep("columns", kept)
        self._set_words(_renumber(self.tables["lessons"], self.tables["words"], numbers))

    def state(self) -> State:
        return self.tables.state()

    def load(self, state: State) -> None:
        self.tables.load(state)
        lessons, words = self.tables["lessons"], self.tables["words"]
        self._set_words(len(words))
        ends = np.append(0, lessons["start"] + lessons["stop"])
        in_turn = (lessons["truth"] <= lessons["margin"]) & (lessons["margin"] <= lessons["stop"])
        paired = (lessons["margin"] - lessons["truth"]) % 2 == 0
        require(
            (in_turn & paired).all() and np.array_equal(ends, np.append(lessons["start"], len(words))),
            "the book's lessons do not fill its pages",
        )
        require(self.held <= self.learnt, "the book holds lessons that were never learnt")

    def check(self, labels: int) -> None:
        sound = _is_sound(self.tables["lessons"], self.tables["words"], len(self.kinds), labels)
        require(sound, "the book names a column or a label that does not exist")

    def _set_words(self, count: int) -> None:
        self.tables.sizes["words"] = count
        self.tables["filled"][["lessons", "words"]] = self.held, count


@subroutine
def write(pages: Pages, batch: Batch, row: int, margin: int) -> None:
    """Add the row as the newest lesson, with a margin of zeros."""
    filled, words, features, truth = pages.filled[0], pages.words, batch.features, batch.truth
    lesson, at = pages.lessons[filled.lessons], unsigned(filled.words)
    lesson.key, lesson.time, lesson.weight = batch.keys[row], batch.times[row], batch.weights[row]
    lesson.mode, lesson.complete, lesson.replaced = batch.modes[row] & ~SCORE, batch.complete[row], False
    lesson.start = filled.words
    for position in range(unsigned(features.indptr[row]), unsigned(features.indptr[row + 1])):
        column, value = features.indices[position] << COUNT_BITS, features.values[position]
        if 1 <= value <= LARGEST_COUNT and value == int(value):
            words[at] = column | int(value)
            at += unsigned(1)
        else:
            bits = np.float64(value).view(np.int64)
            words[at], words[at + unsigned(1)], words[at + unsigned(2)] = column, bits, bits >> 32
            at += unsigned(3)
    lesson.truth = at - unsigned(lesson.start)
    for position in range(truth.indptr[row], truth.indptr[row + 1]):
        words[at], words[at + unsigned(1)] = truth.labels[position], as_word(truth.values[position])
        at += unsigned(2)
    lesson.margin = at - unsigned(lesson.start)
    lesson.stop = lesson.margin + margin
    words[lesson.start + lesson.margin : lesson.start + lesson.stop] = 0
    filled.lessons += 1
    filled.words += lesson.stop
    pages.counts[0].learnt += 1


@subroutine
def is_overfull(pages: Pages) -> bool:
    filled = pages.filled[0]
    return filled.lessons * LESSON_BYTES + 4 * filled.words > filled.room


@subroutine
def replace(pages: Pages, key: int) -> int:
    """Mark the last lesson with this key as replaced. Returns its place, or -1."""
    for place in range(pages.filled[0].lessons - 1 if key else -1, -1, -1):
        if pages.lessons[place].key == key:
            pages.lessons[place].replaced = True
            return place
    return -1


@subroutine
def read_feature(words: Array, at: int) -> tuple[Any, Any, int]:
    """The column and the value that start at a word, and where the next feature starts."""
    word = np.int64(words[unsigned(at)])
    if word & LARGEST_COUNT:
        return word >> COUNT_BITS, float(word & LARGEST_COUNT), at + 1
    bits = np.int64(words[at + 1]) | np.int64(words[at + 2]) << 32
    return word >> COUNT_BITS, np.int64(bits).view(np.float64), at + 3


@subroutine
def truth_and_margin(words: Array, lesson: Record) -> tuple[Array, Array]:
    """The truth is labels and their values `as_word`, in turn."""
    own = words[lesson.start : lesson.start + lesson.stop]
    return own[lesson.truth : lesson.margin], own[lesson.margin :]


@subroutine
def as_word(value: float) -> int:
    return single(value).view(np.uint32)


@subroutine
def as_float(word: int) -> float:
    return np.uint32(word).view(np.float32)  # type: ignore[return-value]


@kernel
def _read_all(
    lessons: Array, words: Array, indptr: Array, indices: Array, values: Array, truth: Sparse
) -> None:
    cells = known = 0
    for row, lesson in enumerate(lessons):
        at, pairs = lesson.start, truth_and_margin(words, lesson)[0]
        while at < lesson.start + lesson.truth:
            indices[cells], values[cells], at = read_feature(words, at)
            cells += 1
        for at in range(0, len(pairs), 2):
            truth.labels[known], truth.values[known] = pairs[at], as_float(pairs[at + 1])
            known += 1
        indptr[row + 1], truth.indptr[row + 1] = cells, known


@kernel
def _renumber(lessons: Array, words: Array, numbers: Array) -> int:
    """Leave out the columns whose number is -1. Returns how many words remain."""
    to = 0
    for lesson in lessons:
        at, start = lesson.start, to
        while at < lesson.start + lesson.truth:
            column, _, following = read_feature(words, at)
            if numbers[column] >= 0:
                words[at] = numbers[column] << COUNT_BITS | words[at] & LARGEST_COUNT
                for source in range(at, following):
                    words[to] = words[source]
                    to += 1
            at = following
        saved = lesson.truth - (to - start)
        for source in range(at, lesson.start + lesson.stop):
            words[to] = words[source]
            to += 1
        lesson.start, lesson.truth = start, lesson.truth - saved
        lesson.margin, lesson.stop = lesson.margin - saved, lesson.stop - saved
    return to


@kernel
def _is_sound(lessons: Array, words: Array, columns: int, labels: int) -> bool:
    for lesson in lessons:
        at, pairs = lesson.start, truth_and_margin(words, lesson)[0]
        while at < lesson.start + lesson.truth:
            if words[at] >> COUNT_BITS >= columns:
                return False
            at += 1 if words[at] & LARGEST_COUNT else 3
        for place in range(0, len(pairs), 2):
            if pairs[place] >= labels:
                return False
        if at != lesson.start + lesson.truth:
            return False
    return True
