"""A row as tf-idf values, in groups of about a fixed length: fields and words, pairs, 4-grams, embedding."""

from math import isnan, log, sqrt
from typing import NamedTuple

import numpy as np

from isoup.learners.book import read_feature
from isoup.learners.compiling import signed, single, subroutine, unsigned
from isoup.learners.contract import EMBEDDING, FIELD, WORD, Features
from isoup.learners.default.dense.inputs import rough_log
from isoup.learners.trees.tables import Array, Record, counter, plain, table, within

GROUPS = 4
LEEWAY = 2.0  # by which a group's squared length may stray: longer texts tend to have more labels
LARGEST_SCALED, OUTLIER = 4.0, 30.0  # times a field's usual size

TABLES = {
    "uses": table("columns", lessons="u4", size=within("f4", 0)),  # a field's mean absolute value
    "tally": table("one", lessons=counter()),
    # `input` is what a weight is multiplied by.
    "entries": table("columns", column="u4", group="u4", value="f4", input="f4", saved=False),
    "groups": table("groups", length="f4", squares="f4", scale="f4", saved=False),
    "usual": plain(within("f4", 0), "groups"),  # the squared length of a lesson, before scaling
}
LENGTHS = (0.75, 0.7, 1.05, 1.0)


class Terms(NamedTuple):
    uses: Array
    tally: Array
    entries: Array
    groups: Array
    usual: Array


@subroutine
def read_question(terms: Terms, features: Features, row: int) -> int:
    """Fill `entries` with the columns that some lesson has had, and count them."""
    count = unsigned(0)
    for position in range(unsigned(features.indptr[row]), unsigned(features.indptr[row + 1])):
        column = np.uint32(features.indices[position])
        _fill(terms, terms.entries[count], column, features.kinds[column], features.values[position])
        count += unsigned(terms.uses[column].lessons > 0)
    return _weigh(terms, terms.entries[: signed(count)])


@subroutine
def read_lesson(terms: Terms, kinds: Array, words: Array, lesson: Record) -> int:
    count, at = 0, lesson.start
    while at < lesson.start + lesson.truth and count < len(terms.entries):
        column, value, at = read_feature(words, at)
        _fill(terms, terms.entries[unsigned(count)], unsigned(column), kinds[unsigned(column)], value)
        count += 1
    return _weigh(terms, terms.entries[:count])


@subroutine
def count_terms(terms: Terms, features: Features, row: int) -> None:
    terms.tally[0].lessons += 1
    for position in range(features.indptr[row], features.indptr[row + 1]):
        column, size = features.indices[position], abs(features.values[position])
        use = terms.uses[column]
        if not isnan(size):
            use.lessons = min(use.lessons + 1, 2**31)
            if features.kinds[column] == FIELD:
                size = min(size, OUTLIER * use.size if use.size else 1e30)
                use.size += (size - use.size) / use.lessons


@subroutine
def note_lengths(terms: Terms) -> None:
    """Of the lesson last read."""
    for number, group in enumerate(terms.groups):
        if group.squares:
            usual = terms.usual[number] or group.squares
            terms.usual[number] = usual + (group.squares - usual) / min(terms.tally[0].lessons + 1, 200)


@subroutine
def _fill(terms: Terms, entry: Record, column: int, kind: int, value: float) -> None:
    if kind == FIELD:
        value = 0.0 if isnan(value) else value / (terms.uses[column].size + 1e-37)
        value = min(max(value, -LARGEST_SCALED), LARGEST_SCALED)
    elif value > 1 and kind != EMBEDDING:
        value = 1 + log(single(value))
    entry.column, entry.group, entry.value = column, max(kind, WORD) - WORD, value


@subroutine
def _weigh(terms: Terms, entries: Array) -> int:
    """The idf changes with every lesson, so it is kept out of the stored weights: an input holds it twice."""
    groups, everywhere = terms.groups, rough_log(single(terms.tally[0].lessons + 1)) + single(1)
    for group in groups:
        group.squares = 0
    for entry in entries:
        idf = everywhere - rough_log(single(terms.uses[entry.column].lessons) + single(1))
        entry.input = entry.value * idf * idf
        groups[entry.group].squares += entry.input * entry.value
    for number, group in enumerate(groups):
        squares = min(max(terms.usual[number], group.squares / LEEWAY), group.squares * LEEWAY)
        group.scale = group.length / sqrt(squares) if squares > 1e-12 else 0.0
    for entry in entries:
        entry.input *= groups[entry.group].scale
    return len(entries)
