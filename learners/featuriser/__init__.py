"""Fields and text to sparse rows. A model has one featuriser, for streams, files and Python alike."""

import struct
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners import records
from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import EMBEDDING, FIELD, LEARN, Features, State
from isoup.learners.featuriser.embeddings import Encoder
from isoup.learners.featuriser.terms import featurise
from isoup.learners.featuriser.text import folded, spaced
from isoup.learners.featuriser.values import column_types, numeric, typed
from isoup.learners.featuriser.vocabulary import Vocabulary
from isoup.learners.sparse import pointers
from isoup.learners.spelling import check_fields

END = "\0"


class Featuriser:
    """A question changes nothing, and lacks the names that no lesson has had. A lesson adds its names."""

    def __init__(self, terms: bool, encoder: Encoder | None = None) -> None:
        """With `terms`, text gives counts of words, pairs and 4-grams; without, only which words it has."""
        self.terms, self.encoder = terms, encoder
        self.fields: dict[str, Any] = {}  # how the user's records are read: field options and column types
        self.vocabulary = Vocabulary()
        if encoder:  # it has the first columns for good
            width = encoder.width
            self.vocabulary.replace(
                [f"embedding {n}" for n in range(width)], [EMBEDDING] * width, [0] * width
            )
            self.vocabulary.pinned[:width] = True

    def rows(
        self, features: Sequence[records.Features], texts: Sequence[str], modes: NDArray[np.uint8]
    ) -> Features:
        """At least the first row, and none after a lesson that leaves the vocabulary `full`."""
        numbers = self._typed(features)
        try:
            values = packed_values(numbers)
        except struct.error:  # some are names, or missing
            values = packed_values(numbers := [*map(numeric, numbers)])
        counts = np.fromiter(map(len, numbers), np.int64, len(numbers))
        text, vocabulary = self._spelled(numbers, texts), self.vocabulary
        while True:
            *arrays, wanted = featurise((*vocabulary.columns,), text, values, counts, modes, self.terms)
            if wanted:
                vocabulary.reserve(wanted, wanted)
            if len(arrays[0]) > 1 or not wanted:
                rows = Features(*arrays, vocabulary.columns.kinds[: len(vocabulary)])  # type: ignore[call-arg]
                return self.encoder.added_to(rows, texts) if self.encoder else rows

    def _typed(self, features: Sequence[records.Features]) -> Sequence[records.Features]:
        if "types" not in self.fields:
            return features
        return [row and typed(row, self.fields, self.vocabulary) for row in features]

    def field_names(self) -> list[str]:
        """Of the columns that are not from text: `size` or `pot=clay`."""
        kinds = self.vocabulary.columns.kinds[: len(self.vocabulary)]
        if not (kinds == FIELD).any():
            return []
        return [*compress(self.vocabulary.names(), kinds == FIELD)]

    def settle_types(self) -> None:
        """From now on a column keeps the type that it was learnt with, however a source spells its values."""
        if "types" not in self.fields:
            types = column_types(dict.fromkeys(self.field_names()), "options" in self.fields)
            self.fields = self.fields | {"types": types}

    def _spelled(self, numbers: Sequence[records.Features], texts: Sequence[str]) -> NDArray[np.uint8]:
        """Each row's names and then its text, with END after each."""
        prepare = folded if self.terms else spaced
        pieces: list[str] = []
        for names, text in zip(numbers, texts, strict=True):
            pieces += names
            pieces.append(text and prepare(text))
        joined = END.join(pieces)
        if joined.count(END) >= len(pieces):
            joined = END.join([piece.replace(END, "\1") for piece in pieces])
        return np.frombuffer(f"{joined}{END}".encode(errors="replace"), np.uint8)

    def declare(self, schema: records.Schema) -> None:
        self.fields = self.fields | schema.get("fields", {})
        self.add_fields(schema.get("features", []))

    def add_fields(self, names: Sequence[str]) -> None:
        """Give these names the next columns, as far as there is room."""
        names = [name for name in names if name not in self.fields.get("types", ())]
        columns = self.rows([dict.fromkeys(names, 1.0)], [""], np.full(1, LEARN, np.uint8)).indices
        self.vocabulary.columns.uses[columns] -= 1

    def pinned_rows(self, texts: Sequence[str]) -> Features:
        """Rows of texts, with only such columns as will never be evicted."""
        lengths, indices, values = list[int](), [], []
        while len(lengths) < len(texts):
            rest, full = texts[len(lengths) :], self.vocabulary.full
            rows = self.rows([{}] * len(rest), rest, np.full(len(rest), 0 if full else LEARN, np.uint8))
            pinned = self.vocabulary.pin(rows.indices)
            lengths += np.diff(pointers(pinned)[rows.indptr]).tolist()
            indices.append(rows.indices[pinned])
            values.append(rows.values[pinned])
        return Features(pointers(lengths), np.concatenate(indices), np.concatenate(values), rows.kinds)

    def named(self, features: Sequence[records.Features], texts: Sequence[str]) -> tuple[Features, list[str]]:
        """Whole rows over columns of their own, and the names of those."""
        other, features = Featuriser(self.terms), self._typed(features)
        other.vocabulary.limit(2**62, 0, 0)
        other.vocabulary.reserve(room := 3 * len(self._spelled([*map(numeric, features)], texts)), room)
        return other.rows(features, texts, np.full(len(texts), LEARN, np.uint8)), other.vocabulary.names()

    def state(self) -> State:
        about = {"fields": self.fields, "encoder": self.encoder and self.encoder.checksum}
        return {"about": to_array(about)} | nest("vocabulary", self.vocabulary.state())

    def load(self, state: State) -> None:
        about = from_array(state["about"])
        self.fields = check_fields(about["fields"])
        self.vocabulary.load(part("vocabulary", state))
        if self.encoder:
            self.encoder.check(about["encoder"])
            if len(self.vocabulary) < self.encoder.width:
                raise ValueError("the vocabulary lacks the embedding's columns")


def packed_values(rows: Sequence[records.Features]) -> NDArray[np.float64]:
    """Three times as quick as numpy, which would also take "7" for a number."""
    values: list[float] = []
    for row in rows:
        values += row.values()
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))
