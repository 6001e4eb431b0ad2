"""Learners from outside: `--learner package.module:Class`, for a plain-Python class or a River model."""

import inspect
import json
import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice, pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import orjson
from numpy.typing import NDArray

from learners.contract import LEARN, SCORE, Batch, Learner, Outcome, State
from learners.errors import UserError
from learners.settings import ModelSettings, Task

if TYPE_CHECKING:
    from learners.model import Model

Values = dict[str, float]
RIVER_CLASS = re.compile(r"river(\.\w+)+:[A-Z]\w*")
BYTES_PER_WEIGHT = 100  # taken to be the cost of one feature for one label, in Python dicts


def adapt(settings: ModelSettings) -> Learner:
    """The class, or function, that the settings name is called with their parameters."""
    name, keywords = settings.learner, {key: argument(value) for key, value in settings.parameters.items()}
    # Parameters may come from a stored model, so they name classes only for River's, which are never stored.
    if RIVER_CLASS.fullmatch(name):
        parts = {key: value for key, value in keywords.items() if RIVER_CLASS.fullmatch(str(value))}
        keywords |= {key: construct(part, {}, settings.seed) for key, part in parts.items()}
    made = construct(name, keywords, settings.seed)
    if hasattr(made, "learn_one"):
        return RiverLearner(made, settings)
    if not (hasattr(made, "score") and hasattr(made, "learn")):
        raise UserError(f"{name} is no learner: it needs the methods score and learn")
    return PlainLearner(made, settings)


def construct(name: str, keywords: dict[str, Any], seed: int) -> Any:
    try:
        if not find_spec(re.split("[.:]", name)[0]):
            sys.path.append(str(Path.cwd()))
        maker: Callable[..., Any] = resolve_name(name)
        signature = inspect.signature(maker)
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"cannot import {name}: {error}") from None
    if "seed" in signature.parameters:
        keywords = {"seed": seed} | keywords
    try:
        signature.bind(**keywords)
    except TypeError as error:
        raise UserError(
            f"{name}: {error}; --set takes {', '.join(signature.parameters) or 'nothing'}"
        ) from None
    return maker(**keywords)


def argument(value: Any) -> Any:
    """From `--set`: JSON if it is that, or else the text."""
    if not isinstance(value, str):
        return value
    try:
        return orjson.loads(value.lower() if value in ("True", "False") else value)
    except orjson.JSONDecodeError:
        return value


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

    def process(self, batch: Batch) -> Outcome:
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
        return Outcome(scores, np.zeros(len(scores), np.bool_))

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


class RiverLearner(PlainLearner):
    """A River model of several outputs. One of a single output is copied for each label or target."""

    def __init__(self, parameters: Any, settings: ModelSettings) -> None:
        from river import base, compose, multioutput

        last = parameters[-1] if isinstance(parameters, compose.Pipeline) else parameters
        if not hasattr(last, "predict_one"):
            raise UserError(f"{settings.learner} predicts nothing; name a classifier or a regressor")
        self.classifies = isinstance(last, base.Classifier | base.MultiLabelClassifier)
        if not isinstance(last, base.MultiLabelClassifier | base.MultiTargetRegressor):
            each = multioutput.PerOutputClassifier if self.classifies else multioutput.PerOutputRegressor
            parameters = each(parameters)
        if self.classifies and settings.task is Task.REGRESSION:
            raise UserError(f"{settings.learner} is a classifier, and cannot do regression")
        super().__init__(parameters, settings)

    def score(self, features: Values) -> Values:
        if not self.classifies:
            return self.inner.predict_one(features) or {}
        try:
            return {
                label: odds.get(True, 0.0) for label, odds in self.inner.predict_proba_one(features).items()
            }
        except NotImplementedError:
            return self.inner.predict_one(features) or {}

    def learn(self, features: Values, truth: Values, weight: float) -> None:
        self.inner.learn_one(
            features, {label: bool(value) for label, value in truth.items()} if self.classifies else truth
        )

    def column_bytes(self, labels: int) -> int:
        return 0  # River cannot forget a feature

    @property
    def nbytes(self) -> int:
        return self.inner._raw_memory_usage


def known(names: list[str], values: list[float]) -> Values:
    return {name: value for name, value in zip(names, values, strict=True) if not math.isnan(value)}
