"""What the prequential loop says about a run of records: the contents of `NAME.scored`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners.arrays import from_array, pack, to_array, unpack
from isoup.learners.compiling import compiled, unsigned
from isoup.learners.errors import UserError
from isoup.learners.settings import Task

FORMAT = 1
ONE = unsigned(1)

Text = NDArray[np.uint8]

# Flags: what became of a record. A schema has none.
PREDICTED, LABELLED, LATE, CORRECTED, REPEATED, EARLY, REJECTED, FLUSH, DRIFT = (1 << bit for bit in range(9))

ARRAYS = (
    "offsets",
    "times",
    "flags",
    "held",
    "expired",
    "delays",
    "thresholds",
    "scores",
    "decisions",
    "truth",
)
PLAIN = ("learner", "task", "labels", "model_bytes", "seconds", "ids")


@dataclass(frozen=True)
class Scored:
    """A row for each record; two for an example that brings new labels, PREDICTED and then LABELLED."""

    learner: str
    task: Task
    labels: list[str]
    model_bytes: int
    seconds: float  # CPU time that the learner spent on these rows
    ids: list[str]
    offsets: NDArray[np.int64]
    times: NDArray[np.float64]
    flags: NDArray[np.uint16]
    held: NDArray[np.int32]  # examples waiting for labels after this row
    expired: NDArray[np.int32]  # examples and early labels that this row displaced
    delays: NDArray[np.float32]  # of LATE rows, in seconds
    thresholds: NDArray[np.float32]  # NaN in rows that did not reach the model
    scores: NDArray[np.float32]  # [row, label]; of a LATE row, as emitted, and NaN for labels unknown then
    decisions: NDArray[np.bool_]
    truth: NDArray[np.float32]  # NaN is unknown
    refusals: dict[int, str] = field(default_factory=dict)  # reasons by offset; not stored

    def __len__(self) -> int:
        return len(self.ids)

    def cut(self, start: int, stop: int) -> Self:
        arrays = {name: getattr(self, name)[start:stop] for name in ARRAYS}
        return replace(self, ids=self.ids[start:stop], seconds=0.0 if start else self.seconds, **arrays)

    def predicted(self) -> Self:
        """The rows that owe a prediction and a labelset."""
        chosen = self.flags & PREDICTED > 0
        if chosen.all():
            return self
        arrays = {name: getattr(self, name)[chosen] for name in ARRAYS}
        return replace(self, ids=list(compress(self.ids, chosen.tolist())), **arrays)

    def to_chunks(self, max_bytes: int) -> Iterator[bytes]:
        """Records for `from_bytes`, each within `max_bytes` unless it has a single row."""
        about = {"format": FORMAT} | {name: getattr(self, name) for name in PLAIN}
        data = pack({"about": to_array(about)} | {name: getattr(self, name) for name in ARRAYS})
        if len(data) <= max_bytes or len(self) == 1:
            yield data
            return
        step = max(1, int(0.8 * len(self) * max_bytes / len(data)))
        for start in range(0, len(self), step):
            yield from self.cut(start, start + step).to_chunks(max_bytes)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if `data` is not a scored record."""
        arrays = unpack(data)
        if "about" not in arrays:
            raise ValueError("not a scored record")
        about = from_array(arrays.pop("about"))
        if (version := about.pop("format")) != FORMAT:
            raise UserError(
                f"a scored record has format {version}, and this isoup reads {FORMAT}; upgrade it"
            )
        return cls(**about | {"task": Task(about["task"])} | arrays)

    def score_objects(self, top: int | None = None) -> list[bytes]:
        """For each row, a JSON object of all scores, or of the best `top`."""
        if not self.scores.size:
            return [b"{}"] * len(self)
        if top is None:
            scores, labels = self.scores, np.indices(self.scores.shape)[1]
        else:
            labels = np.ascontiguousarray(np.argsort(-self.scores, axis=1, kind="stable")[:, :top])
            scores = np.take_along_axis(self.scores, labels, 1)
        numerals = orjson.dumps(scores.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)  # in the fewest digits
        names = [orjson.dumps(name) + b":" for name in self.labels]
        texts = (np.frombuffer(text, np.uint8) for text in (b"".join(names), numerals))
        return object_lines(*texts, np.cumsum([0, *map(len, names)]), labels).tobytes().split(b"\n")

    def labelsets(self) -> list[list[str]]:
        """For each row, the labels decided on, best first."""
        rows, labels = np.nonzero(self.decisions)
        order = np.lexsort((-self.scores[rows, labels], rows))
        labelsets: list[list[str]] = [[] for _ in self.ids]
        for row, label in zip(rows.tolist(), labels[order].tolist(), strict=True):
            labelsets[row].append(self.labels[label])
        return labelsets


@compiled
def object_lines(names: Text, numerals: Text, starts: NDArray[np.intp], labels: NDArray[np.intp]) -> Text:
    """A JSON object for each row of `labels`, with their names and the next numbers of a JSON array."""
    size = len(numerals) + 2 * len(labels) - 2
    for label in labels.flat:
        size += starts[label + 1] - starts[label]
    out, end, at = np.empty(size + 1, np.uint8), unsigned(0), unsigned(1)
    for row in labels:
        out[end], end = ord("{"), end + ONE
        for label in row:
            for place in range(unsigned(starts[label]), unsigned(starts[label + 1])):
                out[end], end = names[place], end + ONE
            while numerals[at] != ord(",") and numerals[at] != ord("]"):
                out[end], end, at = numerals[at], end + ONE, at + ONE
            out[end], end, at = ord(","), end + ONE, at + ONE
        out[end - ONE], out[end], end = ord("}"), ord("\n"), end + ONE
    return out[:size]
