"""The kernel that turns a batch of field names and texts, as bytes, into sparse rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled, signed, subroutine, unsigned
from isoup.learners.contract import FIELD, GRAM, LEARN, PAIR, WORD
from isoup.learners.featuriser.vocabulary import (
    COLUMNS,
    FNV_PRIME,
    FULL_SHARE,
    GOLDEN,
    ROOM,
    SPENT,
    Columns,
    Text,
    add,
    hash_of,
    slot_of,
    u64,
)

MAX_WORD = 40  # characters; longer ones are cut
OPENING = 1000  # the characters of a text that give pairs and 4-grams
END = 0  # the byte after each name and each text

# What a byte is. All beyond ASCII are letters, since `text` has blanked the rest.
LETTER, SIGN, EYES, NOSE, MOUTH, SUFFIX = (1 << bit for bit in range(6))
CLASSES = np.array(
    [LETTER * (byte > 127 or chr(byte).isalnum() or byte == ord("_")) for byte in range(256)], "u1"
)
for _class, _bytes in {SIGN: b"?!$%", EYES: b":;=", NOSE: b"-'", MOUTH: b"()/|dp", SUFFIX: b"+#"}.items():
    CLASSES[list(_bytes)] |= _class


class Rows(NamedTuple):
    """What the kernel writes. `indptr[row + 1]` is the end of the row in hand."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]


@compiled
def featurise(
    arrays: tuple[Any, ...],
    text: Text,
    numbers: NDArray[np.float64],
    fields: NDArray[np.int64],
    modes: NDArray[np.uint8],
    terms: bool,
) -> tuple[Any, ...]:
    """The rows, up to the lesson that fills the vocabulary or the first that it lacks the capacity for.

    `text` holds, row by row, the names of its `fields` and then its text, in lower case. `numbers` holds the
    fields' values. Lessons add to the vocabulary, whose `arrays` change in place. Also returns the capacity
    that is wanted, if any.
    """
    columns, most = Columns(*arrays), most_entries(len(numbers), len(text), len(modes))
    rows = Rows(np.zeros(len(modes) + 1, np.int64), np.empty(most, np.int32), np.empty(most))
    done, wanted = _put_rows(columns, rows, text, numbers, fields, modes, terms)
    end = rows.indptr[done]
    return rows.indptr[: done + 1], rows.indices[:end], rows.values[:end], wanted


@subroutine
def _put_rows(
    columns: Columns,
    rows: Rows,
    text: Text,
    numbers: NDArray[np.float64],
    fields: NDArray[np.int64],
    modes: NDArray[np.uint8],
    terms: bool,
) -> tuple[int, int]:
    at = first = done = wanted = 0
    for row in range(len(modes)):
        learn = modes[row] & LEARN > 0
        wanted = _lacking(columns, text, at, fields[row]) if learn else 0
        if wanted:
            break
        rows.indptr[row + 1] = rows.indptr[row]
        for number in numbers[first : first + fields[row]]:
            stop = _end(text, at)
            if number != 0:
                _put(columns, rows, row, hash_of(text, at, stop, FIELD), FIELD, text[at:stop], number, learn)
            at = stop + 1
        at, first, done = _put_text(columns, rows, row, text, at, learn, terms), first + fields[row], row + 1
        if learn and columns.sizes[SPENT] > FULL_SHARE * columns.sizes[ROOM]:
            break
    return done, wanted


@subroutine
def most_entries(fields: int, text_bytes: int, rows: int) -> int:
    return fields + text_bytes + 2 * min(text_bytes, rows * (OPENING + MAX_WORD))


@subroutine
def _lacking(columns: Columns, text: Text, start: int, fields: int) -> int:
    """0 if the row surely fits, or else a capacity, in columns and in bytes, with which it would."""
    count = columns.sizes[COLUMNS]
    spare = min(len(columns.hashes) - count, len(columns.spellings) - columns.starts[count])
    if 3 * (len(text) - start) <= spare:
        return 0
    stop = start
    for _ in range(fields + 1):
        stop = _end(text, stop) + 1
    wanted = most_entries(0, stop - start, 1)
    return wanted if wanted > spare else 0


@subroutine
def _end(text: Text, start: int) -> int:
    at = unsigned(start)
    while text[at] != END:
        at += unsigned(1)
    return signed(at)


@subroutine
def _put(
    columns: Columns,
    rows: Rows,
    row: int,
    key: np.uint64,
    kind: int,
    spelling: Text,
    value: float,
    learn: bool,
) -> int:
    """List a column in the row. Returns its place if it was listed before, or else -1."""
    column = columns.slots[slot_of(columns, key)] - 1
    if column < 0 and learn:
        column = add(columns, key, kind, spelling)
    if column < 0:
        return -1
    place, end = columns.positions[unsigned(column)], rows.indptr[row + 1]
    if rows.indptr[row] <= place < end and rows.indices[place] == column:
        return place
    rows.indices[unsigned(end)], rows.values[unsigned(end)], rows.indptr[row + 1] = column, value, end + 1
    columns.positions[unsigned(column)] = end
    if learn:
        columns.uses[unsigned(column)] += 1
    return -1


@subroutine
def _put_text(columns: Columns, rows: Rows, row: int, text: Text, at: int, learn: bool, terms: bool) -> int:
    """Words; with `terms`, their counts and those of pairs and 4-grams. Returns the next row's start."""
    before, characters = u64(0), 0
    while text[at] != END:
        stop = word_end(text, at, terms)
        if stop == at:
            at, characters = at + 1, characters + 1
            continue
        word = text[at : stop if stop - at <= MAX_WORD else _cut(text, at, stop)]
        key = hash_of(word, 0, len(word), WORD)
        place = _put(columns, rows, row, key, WORD, word, 1.0, learn)
        if place >= 0:
            rows.values[place] += terms
        if terms and characters < OPENING:
            if before:
                _tally(columns, rows, row, (before ^ before >> u64(29)) * GOLDEN + key, PAIR, word[:0], learn)
            characters += _put_grams(columns, rows, row, word, learn)
        at, before = stop, key
    return at + 1


@subroutine
def _tally(
    columns: Columns, rows: Rows, row: int, key: np.uint64, kind: int, nothing: Text, learn: bool
) -> None:
    place = _put(columns, rows, row, key, kind, nothing, 1.0, learn)
    if place >= 0:
        rows.values[place] += 1


@subroutine
def _put_grams(columns: Columns, rows: Rows, row: int, word: Text, learn: bool) -> int:
    """Of the word between two spaces; one of a single character is its own. Returns the word's length."""
    older, newer = u64(0), u64(ord(" "))  # two characters each, as their bytes
    at = length = 0
    while at <= len(word):
        character = u64(word[at] if at < len(word) else ord(" "))
        at, length = at + 1, length + 1
        while at < len(word) and word[at] >> 6 == 2:  # UTF-8's further bytes
            character, at = character << u64(8) | u64(word[at]), at + 1
        older, newer = older << u64(32) | newer >> u64(32), newer << u64(32) | character
        if length >= 3 or at > len(word):
            mixed = older * GOLDEN
            _tally(columns, rows, row, (mixed ^ mixed >> u64(31) ^ newer) * FNV_PRIME, GRAM, word[:0], learn)
    return length - 1


@subroutine
def word_end(text: Text, start: int, signs: bool) -> int:
    """Where the word at `start` ends; `start` if none is there. With `signs`, c++, :-) and ? are words."""
    at = unsigned(start)
    while CLASSES[text[at]] & LETTER:
        at += unsigned(1)
    stop = signed(at)
    if not signs:
        return stop
    if stop > start:
        if CLASSES[text[stop]] & SUFFIX and text[stop] == text[stop + 1]:
            return stop + 2
        return stop + (CLASSES[text[stop]] & SUFFIX > 0 and not CLASSES[text[stop + 1]] & LETTER)
    if CLASSES[text[start]] & EYES:
        mouth = start + 1 + (CLASSES[text[start + 1]] & NOSE > 0)
        if (
            CLASSES[text[mouth]] & MOUTH
            and not CLASSES[text[mouth + 1]] & LETTER
            and text[mouth + 1] != ord("/")
        ):
            return mouth + 1
    return start + (CLASSES[text[start]] & SIGN > 0)


@subroutine
def _cut(text: Text, start: int, stop: int) -> int:
    characters = 0
    for at in range(start, stop):
        characters += text[at] >> 6 != 2
        if characters > MAX_WORD:
            return at
    return stop
