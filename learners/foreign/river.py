"""A River model behind the learner contract."""

from typing import Any

from isoup.learners.errors import UserError
from isoup.learners.foreign.plain import PlainLearner, Values
from isoup.learners.settings import ModelSettings, Task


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
