"""A plain-Python class of the user's, which sees names, behind the learner contract."""

import json
import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from isoup.learners.contract import LEARN, SCORE, Batch, Outcome, State
from isoup.learners.dense import DenseBatch, DenseOutcome, process_densely
from isoup.learners.errors import UserError
from isoup.learners.settings import ModelSettings, Task

Values = dict[str, float]
BYTES_PER_WEIGHT = 100  # taken to be the cost of one feature for one label, in Python dicts


class PlainLearner:
    """Keeps the contract for an object with `score(features)` and `learn(features, labels, weight)`.

    Saving it needs `state()` and `load(state)`, and holding it to the budget needs `forget(features)`.
    """

    version = 1
    extent = (0, 0)

    def __init__(self, inner: Any, settings: ModelSettings) -> None:
        self.inner, self.settings = inner, settings

    def process_named(self, batch: Batch, features: list[str], labels: list[str]) -> Outcome:
        return process_densely(partial(self.process, features, labels), batch)

    def process(self, columns: list[str], labels: list[str], batch: DenseBatch) -> DenseOutcome:
        scores = np.zeros(batch.targets.shape, np.float32)
        names, values = [columns[column] for column in batch.indices.tolist()], batch.values.tolist()
        for row, (start, stop) in enumerate(pairwise(batch.indptr.tolist())):
            features = known(names[start:stop], values[start:stop])
            if batch.modes[row] & SCORE:
                said = self.score(dict(features))
                scores[row] = [said.get(label, 0.0) for label in labels]
            truth = known(labels, batch.targets[row].tolist())
            if batch.modes[row] & LEARN and truth and batch.weights[row] > 0:
                self.learn(features, truth, float(batch.weights[row]))
        if not np.isfinite(scores).all():
            raise UserError(f"{self.settings.learner} gave a score that is not a finite number")
        if self.settings.task is Task.CLASSIFICATION:
            scores.clip(0, 1, out=scores)
        return DenseOutcome(scores, np.zeros(len(scores), np.bool_))

    def score(self, features: Values) -> Values:
        return self.inner.score(features)

    def learn(self, features: Values, truth: Values, weight: float) -> None:
        self.inner.learn(features, truth, weight)

    def column_bytes(self, labels: int) -> int:
        return BYTES_PER_WEIGHT * (labels + 1)

    def forget(self, features: list[str]) -> None:
        if hasattr(self.inner, "forget"):
            self.inner.forget(features)

    @property
    def nbytes(self) -> int:
        """The size of the saved state."""
        return len(self.encoded(self.inner.state())) if hasattr(self.inner, "state") else 0

    def state(self) -> State:
        if not (hasattr(self.inner, "state") and hasattr(self.inner, "load")):
            raise UserError(
                f"{self.settings.learner} cannot be saved, as it lacks the methods state and load; "
                "it works in evaluate, crossval and compare"
            )
        state = self.inner.state()
        self.encoded(state)
        # Unlike orjson, the standard library keeps NaN and infinity.
        text = json.dumps({"state": state}, default=np.generic.item)
        return {"json": np.frombuffer(text.encode(), np.uint8)}

    def encoded(self, state: Any) -> bytes:
        try:
            return orjson.dumps(state, default=np.generic.item, option=orjson.OPT_PASSTHROUGH_DATACLASS)
        except TypeError as error:
            raise UserError(f"the state of {self.settings.learner} is not JSON: {error}") from None

    def load(self, state: State) -> None:
        self.inner.load(json.loads(state["json"].tobytes())["state"])


def known(names: list[str], values: list[float]) -> Values:
    return {name: value for name, value in zip(names, values, strict=True) if name and not math.isnan(value)}
