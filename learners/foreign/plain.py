"""A plain-Python class of the user's, which sees names, behind the learner contract."""

import json
import math
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners.contract import LEARN, SCORE, State
from isoup.learners.dense import DenseBatch, DenseOutcome
from isoup.learners.errors import UserError
from isoup.learners.settings import ModelSettings, Task

if TYPE_CHECKING:
    from isoup.learners.model import Model

Values = dict[str, float]
BYTES_PER_WEIGHT = 100  # taken to be the cost of one feature for one label, in Python dicts


@dataclass(frozen=True)
class NoParameters:
    pass


class PlainLearner:
    """Keeps the contract for an object with `score(features)` and `learn(features, labels, weight)`.

    Saving it needs `state()` and `load(state)`, and holding it to the budget needs `forget(features)`.
    """

    Parameters: ClassVar[type] = NoParameters
    tasks: ClassVar[tuple[Task, ...]] = tuple(Task)
    note_depth = 0

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        self.inner, self.settings = parameters, settings
        self.features: list[str] = []

    def bind(self, model: "Model") -> None:
        """The model tells the names of the columns and labels."""
        self.model = model

    def process(self, batch: DenseBatch) -> DenseOutcome:
        self.learn_names()
        labels, scores = list(self.model.labels), np.zeros(batch.targets.shape, np.float32)
        names, values = [self.features[column] for column in batch.indices.tolist()], batch.values.tolist()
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

    def learn_names(self) -> None:
        vocabulary = self.model.vocabulary
        self.features += [*islice(reversed(vocabulary), len(vocabulary) - len(self.features))][::-1]

    def score(self, features: Values) -> Values:
        return self.inner.score(features)

    def learn(self, features: Values, truth: Values, weight: float) -> None:
        self.inner.learn(features, truth, weight)

    def column_bytes(self, labels: int) -> int:
        return BYTES_PER_WEIGHT * (labels + 1)

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        dropped = [name for name in self.features if name not in self.model.vocabulary]
        self.features = list(self.model.vocabulary)
        if hasattr(self.inner, "forget"):
            self.inner.forget(dropped)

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
        self.learn_names()
        state = self.inner.state()
        self.encoded(state)
        # Unlike orjson, the standard library keeps NaN and infinity.
        text = json.dumps({"features": self.features, "state": state}, default=np.generic.item)
        return {"json": np.frombuffer(text.encode(), np.uint8)}

    def encoded(self, state: Any) -> bytes:
        try:
            return orjson.dumps(state, default=np.generic.item, option=orjson.OPT_PASSTHROUGH_DATACLASS)
        except TypeError as error:
            raise UserError(f"the state of {self.settings.learner} is not JSON: {error}") from None

    def load(self, state: State) -> None:
        saved = json.loads(state["json"].tobytes())
        self.features = saved["features"]
        self.inner.load(saved["state"])


def known(names: list[str], values: list[float]) -> Values:
    return {name: value for name, value in zip(names, values, strict=True) if not math.isnan(value)}
