"""isoup's learners as River estimators."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, ClassVar

from isoup.learners.settings import ModelSettings, Task
from isoup.library.estimator import Estimator
from isoup.library.tables import is_row, named

try:
    from river import base
except ImportError as error:
    raise ImportError("isoup.river needs River: pip install 'isoup[river]'") from error

__all__ = ["Classifier", "Regressor"]


class Answer(defaultdict[Hashable, Any]):
    """River's metrics look up every true label, also one that the model has yet to meet."""

    def __missing__(self, label: Hashable) -> Any:
        return self.default_factory()  # type: ignore[misc]

    __repr__ = dict.__repr__


class Adapter(base.Estimator):
    task: ClassVar[Task]

    def __init__(
        self,
        learner: str = ModelSettings.learner,
        threshold: str | float = ModelSettings.threshold,
        max_mb: float = ModelSettings.max_mb,
        seed: int | None = ModelSettings.seed,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self.learner, self.threshold, self.max_mb = learner, threshold, max_mb
        self.seed, self.parameters = seed, parameters
        self.estimator = Estimator(
            learner, task=self.task, threshold=threshold, max_mb=max_mb, seed=seed or 0, **parameters or {}
        )
        self._keys: dict[str, Hashable] = {}  # the labels that were not given as strings, by name

    def learn_one(self, x: Any, y: Any, w: float = 1.0, **kwargs: Any) -> None:
        self.estimator.learn_one(ordered(x), y, w)
        if isinstance(y, dict | set | frozenset) or is_row(y):
            self._keys.update((str(label), label) for label in y if type(label) is not str)

    def _keyed(self, answer: dict[str, Any], blank: type) -> Answer:
        return Answer(blank, zip(map(self._keys.get, answer, answer), answer.values(), strict=True))

    @property
    def _raw_memory_usage(self) -> int:
        return self.estimator.model.nbytes


class Classifier(Adapter, base.MultiLabelClassifier):
    """A multi-label classifier. `x` is a dict or a text; `parameters` are further keywords of `Estimator`.

    >>> from river import evaluate, metrics
    >>> tickets = [("the tap drips", {0: True, 1: False}), ("the lamp sparks", {0: False, 1: True})] * 50
    >>> f1 = metrics.multioutput.MicroAverage(metrics.F1())
    >>> evaluate.progressive_val_score(tickets, Classifier(), f1).get() > 0.9
    True
    """

    task = Task.CLASSIFICATION

    def predict_one(self, x: Any, **kwargs: Any) -> dict[Any, bool]:
        return self._keyed(self.estimator.predict_one(ordered(x)), bool)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        return dict(self._keyed(self.estimator.predict_proba_one(ordered(x)), dict))


class Regressor(Adapter, base.MultiTargetRegressor):
    """A multi-target regressor. It has no use for `threshold`."""

    task = Task.REGRESSION

    def __init__(
        self,
        learner: str = "isoup-mt",
        threshold: str | float = ModelSettings.threshold,
        max_mb: float = ModelSettings.max_mb,
        seed: int | None = ModelSettings.seed,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(learner, threshold, max_mb, seed, parameters)

    def predict_one(self, x: Any) -> dict[Any, float]:
        return self._keyed(self.estimator.predict_one(ordered(x)), float)


def ordered(x: Any) -> Any:
    """In River the order of features means nothing, so it must not reach even the rounding of a sum."""
    return dict(sorted(named(x).items())) if isinstance(x, dict) else x
