"""Feature names as column numbers, within a memory budget."""

import math

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import from_array, to_array
from isoup.learners.contract import State
from isoup.learners.records import Record
from isoup.learners.text import words

ENTRY_BYTES = 170  # a name's cost in a Python dict, besides its characters
KEPT_SHARE = 0.7  # of the room, after an eviction
WORD = "text:"
MAX_WORD = 40  # characters; longer ones are cut


class WordNames(dict[str, str]):
    """The feature of each recent word. Looking one up is quicker than making and hashing it anew."""

    def __missing__(self, word: str) -> str:
        name = WORD + word[:MAX_WORD]
        if len(self) >= 50_000:
            self.clear()
        if len(word) <= MAX_WORD:
            self[word] = name
        return name


WORD_NAMES = WordNames()


def numeric_features(record: Record) -> dict[str, float]:
    """A record's features and words as numbers: `name=value` and `text:word` are 1, missing is NaN."""
    features = record.get("features") or {}
    try:
        sum(features.values())  # type: ignore[arg-type]  # the quickest test that all are numbers
        numbers: dict[str, float] = features  # type: ignore[assignment]
    except TypeError:
        numbers = {}
        for name, value in features.items():
            if isinstance(value, str):
                numbers[f"{name}={value}"] = 1.0
            else:
                numbers[name] = math.nan if value is None else value
    if text := record.get("text"):
        named = dict.fromkeys(map(WORD_NAMES.__getitem__, words(text)), 1.0)
        return numbers | named if numbers else named
    return numbers


class VocabularyFullError(Exception):
    """There is no room for another name."""


class Vocabulary(dict[str, int]):
    """Looking a name up gives it the next column, while the names and their columns fit in `room` bytes."""

    def __init__(self) -> None:
        self.room = 0
        self.column_bytes = 0
        self.nbytes = 0
        self.uses = np.zeros(1024, np.int64)  # by column; `to_batch` counts them

    def __missing__(self, name: str) -> int:
        column, size = len(self), name_bytes(name)
        if self.nbytes + size + (column + 1) * self.column_bytes > self.room:
            raise VocabularyFullError
        if column == len(self.uses):
            self.uses = np.pad(self.uses, (0, column))
        self.nbytes += size
        self[name] = column
        return column

    @property
    def overfull(self) -> bool:
        return self.nbytes + len(self) * self.column_bytes > self.room

    def fitting(self, features: dict[str, float]) -> dict[str, float]:
        """The features that are known or that there is room for."""
        kept = {}
        for name, value in features.items():
            try:
                self[name]
            except VocabularyFullError:
                continue
            kept[name] = value
        return kept

    def evict(self) -> NDArray[np.int32]:
        """Drop the least used names, older ones first, and return the old columns of those that stay."""
        names = list(self)
        sizes = np.fromiter(map(name_bytes, names), np.int64, len(names)) + self.column_bytes
        best_first = np.argsort(self.uses[: len(names)], kind="stable")[::-1]
        fits = np.cumsum(sizes[best_first]) <= KEPT_SHARE * self.room
        kept = np.sort(best_first[fits]).astype(np.int32)
        # Counts fade, so that yesterday's words make way for today's.
        self.reset([names[column] for column in kept.tolist()], self.uses[kept] * 3 // 4)
        return kept

    def reset(self, names: list[str], uses: NDArray[np.int64]) -> None:
        self.clear()
        self.update(zip(names, range(len(uses)), strict=True))
        self.nbytes = sum(map(name_bytes, names))
        self.uses = np.pad(uses, (0, 1024))

    def state(self) -> State:
        return {"names": to_array(list(self)), "uses": self.uses[: len(self)]}

    def load(self, state: State) -> None:
        self.reset(from_array(state["names"]), state["uses"])


def name_bytes(name: str) -> int:
    return ENTRY_BYTES + (len(name) if name.isascii() else 4 * len(name))
