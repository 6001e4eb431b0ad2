"""What became of a run of records: the contents of `NAME.scored`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.arrays import from_array, nest, pack, part, to_array, unpack
from isoup.learners.contract import Sparse
from isoup.learners.errors import UserError
from isoup.learners.join.steps import DRIFT, PREDICTED, Step
from isoup.learners.label_table import MAX_LISTED
from isoup.learners.migration.stream import scored_from_v1
from isoup.learners.rows import Answers, blank, joined
from isoup.learners.settings import Task

FORMAT = 2
PLAIN = ("learner", "task", "labels", "model_bytes", "seconds", "ids", "remarks")
ARRAYS = {"offsets": "i8", "times": "f8", "flags": "u2", "held": "i4", "expired": "i4", "delays": "f4"}


@dataclass(frozen=True)
class Scored:
    """A row for each of the join's steps, whose fields these are."""

    learner: str
    task: Task
    labels: list[str]  # by number; in a record, a large model's are only those in use
    model_bytes: int
    seconds: float  # CPU time that the learner spent on these rows
    ids: list[str]
    remarks: list[dict[str, Any] | None]  # empty if no row has one
    offsets: NDArray[np.int64]
    times: NDArray[np.float64]
    flags: NDArray[np.uint16]
    held: NDArray[np.int32]
    expired: NDArray[np.int32]
    delays: NDArray[np.float32]
    answers: Answers

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def refusals(self) -> dict[int, str]:
        """Why records were rejected, by offset."""
        remarks = zip(self.offsets.tolist(), self.remarks, strict=False)
        return {offset: remark["reason"] for offset, remark in remarks if remark and "reason" in remark}

    def take(self, rows: NDArray[np.int64]) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ARRAYS}
        ids = [self.ids[row] for row in rows.tolist()]
        remarks = [self.remarks[row] for row in rows.tolist()] if self.remarks else []
        return replace(self, ids=ids, remarks=remarks, answers=self.answers.take(rows), **arrays)

    def predicted(self) -> Self:
        """The rows that owe a prediction and a labelset."""
        rows = np.flatnonzero(self.flags & PREDICTED)
        return self if len(rows) == len(self) else self.take(rows)

    def to_chunks(self, max_bytes: int) -> Iterator[bytes]:
        """Records for `from_bytes`, each within `max_bytes` unless it has a single row."""
        data = self._with_few_labels()._packed()
        if len(data) <= max_bytes or len(self) == 1:
            yield data
            return
        step = max(1, int(0.8 * len(self) * max_bytes / len(data)))
        for start in range(0, len(self), step):
            some = self.take(np.arange(start, min(start + step, len(self))))
            yield from replace(some, seconds=0.0 if start else self.seconds).to_chunks(max_bytes)

    def _with_few_labels(self) -> Self:
        """Those in use, and all that the model had while it had few enough to list."""
        if len(self.labels) <= MAX_LISTED:
            return self
        scores, _, truth, _, counts, *_ = self.answers
        listed = np.arange(counts[counts <= MAX_LISTED].max(initial=0), dtype=np.int32)
        used = np.unique(np.concatenate([listed, scores.labels, truth.labels]))
        scores, truth = (
            rows._replace(labels=used.searchsorted(rows.labels).astype("i4")) for rows in (scores, truth)
        )
        labels = [*map(self.labels.__getitem__, used.tolist())]
        return replace(self, labels=labels, answers=self.answers._replace(scores=scores, truth=truth))

    def _packed(self) -> bytes:
        about = {"format": FORMAT} | {name: getattr(self, name) for name in PLAIN}
        arrays = {name: getattr(self, name) for name in ARRAYS} | self.answers._asdict()
        for name in ("scores", "truth"):
            arrays |= nest(name, arrays.pop(name)._asdict())
        return pack({"about": to_array(about)} | arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if `data` is not a scored record."""
        arrays: Any = unpack(data)
        try:
            if (version := from_array(arrays["about"])["format"]) not in (1, FORMAT):
                raise UserError(
                    f"a scored record has format {version}, and this isoup reads {FORMAT}; upgrade it"
                )
            arrays = scored_from_v1(arrays) if version == 1 else arrays
            about = from_array(arrays["about"])
            arrays |= {name: Sparse(**part(name, arrays)) for name in ("scores", "truth")}
            answers = Answers._make(map(arrays.__getitem__, Answers._fields))
            fields: Any = {name: about[name] for name in PLAIN} | {name: arrays[name] for name in ARRAYS}
            scored = cls(**fields | {"task": Task(about["task"]), "answers": answers})
        except (KeyError, TypeError):
            raise ValueError("not a scored record") from None
        for rows in (answers.scores, answers.truth):
            sparse.check(rows, len(scored), len(scored.labels))
        by_row = (*answers[3:], *map(arrays.__getitem__, ARRAYS))
        if answers.decisions.shape != answers.scores.values.shape or {*map(len, by_row)} != {len(scored)}:
            raise ValueError("not a scored record")
        return scored


def about_model(model: Any, model_bytes: int, seconds: float) -> dict[str, Any]:
    """The fields of a `Scored` that are not by row."""
    about = {
        "learner": model.settings.learner,
        "task": model.settings.task,
        "labels": model.labels.names.copy(),
    }
    return about | {"model_bytes": model_bytes, "seconds": seconds}


def scored_steps(about: dict[str, Any], steps: Sequence[Step], answers: list[Answers]) -> Scored:
    """The `answers` are those to the steps that have a row."""
    ids, *columns, rows, remarks = zip(*steps, strict=True)
    arrays: Any = {
        name: np.array(column, kind) for (name, kind), column in zip(ARRAYS.items(), columns, strict=True)
    }
    if sum(len(each.drift) for each in answers) == len(steps):
        whole = joined(answers)
    else:
        reached = np.array([*map(bool, rows)])
        whole = joined([blank(1), *answers]).take(np.cumsum(reached) * reached)
    arrays["flags"][whole.drift] |= DRIFT
    return Scored(**about, **arrays, ids=[*ids], remarks=[*remarks] if any(remarks) else [], answers=whole)
