"""isoup's learners as scikit-learn estimators."""

from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from isoup.learners.settings import ModelSettings, Task
from isoup.library.estimator import Estimator
from isoup.library.tables import as_array, is_frame, is_missing, is_sparse
from isoup.library.truths import label_name, lists_names

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.metrics import accuracy_score
    from sklearn.utils import Tags, check_array, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "isoup.sklearn needs scikit-learn 1.6 or later: pip install 'isoup[sklearn]'"
    ) from error

__all__ = ["EXPECTED_FAILED_CHECKS", "Classifier", "Regressor"]

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)

# For `check_estimator(..., expected_failed_checks=)`.
EXPECTED_FAILED_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "an online learner takes one larger step for a weight, and a step for each copy of a row"
    )
    for kind in ("dense", "sparse")
}


class Adapter(BaseEstimator):
    task: ClassVar[Task]

    def __init__(
        self,
        learner: str = ModelSettings.learner,
        *,
        threshold: str | float = ModelSettings.threshold,
        max_mb: float = ModelSettings.max_mb,
        seed: int = ModelSettings.seed,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self.learner, self.threshold, self.max_mb = learner, threshold, max_mb
        self.seed, self.parameters = seed, parameters

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        """Start afresh, and learn each row once, in an order drawn from `seed`."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        return self._learn(X, y, sample_weight, shuffle=True)

    def _learn(self, x: Any, y: Any, weights: Any, shuffle: bool = False, classes: Any = None) -> Self:
        first = not hasattr(self, "estimator_")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if weights is not None and not (weights := np.asarray(weights, float)).any():
            raise ValueError("sample_weight is zero for every row")
        x, y = self._checked(x, reset=first), self._truth(y, first, classes)
        settings: dict[str, Any] = {"threshold": self.threshold, "max_mb": self.max_mb, "seed": self.seed}
        estimator = (
            Estimator(self.learner, task=self.task, **settings, **self.parameters or {})
            if first
            else self.estimator_
        )
        self.estimator_: Estimator = estimator.partial_fit(x, y, weights, shuffle=shuffle)
        return self

    def _truth(self, y: Any, first: bool, classes: Any) -> Any:
        """`y` as `Estimator` takes it."""
        raise NotImplementedError

    def _checked(self, x: Any, reset: bool) -> Any:
        """scikit-learn checks tables; of texts and dicts it knows nothing."""
        if not is_frame(x) and not is_sparse(x):
            x = as_array(x)
            if x.ndim == 1 and len(x) and all(is_missing(row) or isinstance(row, str | dict) for row in x):
                return x
        if not is_frame(x) or not len(x):
            x = check_array(x, accept_sparse="csr", dtype=None, ensure_all_finite=False, estimator=self)
        return validate_data(self, x, reset=reset, skip_check_array=True)

    def _question(self, x: Any) -> Any:
        check_is_fitted(self, "estimator_")
        return self._checked(x, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, Adapter):
    """A classifier of texts, data frames and matrices. `parameters` are further keywords of `Estimator`.

    `y` is a 0/1 matrix, lists of labels, or one class for each row; `predict` answers in the same form.

    >>> texts, tags = ["the tap drips", "the lamp sparks"] * 20, [["water"], ["power", "urgent"]] * 20
    >>> Classifier().fit(texts, tags).predict(["a lamp"]).tolist()
    [['power', 'urgent']]
    """

    task = Task.CLASSIFICATION
    classes_: NDArray[Any]

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # noqa: N803
        """Learn the rows in order. Labels may come at any time, so `classes` need not be given."""
        return self._learn(X, y, sample_weight, classes=classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        """A column for each of `classes_`."""
        x = self._question(X)
        scores = self._by_class(self.estimator_.predict_proba(x)).astype(float)
        if self.form_ == "class":
            scores += 1e-12
            scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        x = self._question(X)
        if self.form_ == "class":
            return self.classes_[self._by_class(self.estimator_.predict_proba(x)).argmax(axis=1)]
        tags = self._by_class(self.estimator_.predict(x))
        if self.form_ == "matrix":
            return tags.astype(self.dtype_)
        return np.fromiter((self.classes_[row > 0].tolist() for row in tags), object, len(tags))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        """The share of rows that are wholly right."""
        predicted = self.predict(X)
        if self.form_ != "lists":
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        right = [set(one) == set(other) for one, other in zip(label_lists(y), predicted, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def _truth(self, y: Any, first: bool, classes: Any) -> Any:
        y = y if hasattr(y, "__len__") or hasattr(y, "__array__") else list(y)
        table = y if is_sparse(y) else as_array(y)
        if (lists := label_lists(y)) is not None:
            form, found = "lists", np.array(sorted({*chain(*(row for row in lists if row is not None))}))
        elif table.ndim == 2 and (table.shape[1] > 1 or is_sparse(table)):
            form, found = "matrix", np.arange(table.shape[1])
        else:
            table = column_or_1d(table if hasattr(y, "__array__") else table.tolist(), warn=True)
            check_classification_targets(table)
            form, found = "class", np.unique(table)
            lists = table[:, None].tolist()
        if not first and (form != self.form_ or (form == "matrix" and len(found) != len(self.classes_))):
            raise ValueError("y has another form, or another number of columns, than it had before")
        self.form_: str = form
        if form == "matrix":
            self.classes_, self.dtype_ = found, int if table.dtype == object else table.dtype
            return table
        more = [each for each in (getattr(self, "classes_", None), classes) if each is not None]
        self.classes_ = np.unique(np.concatenate([found, *more]))
        return [None if labels is None else {*map(label_name, labels)} for labels in lists]

    def _by_class(self, matrix: NDArray[Any]) -> NDArray[Any]:
        """Columns of the estimator's labels as columns of `classes_`; zeros for one that no row has had."""
        places = {name: place for place, name in enumerate(self.estimator_.labels)}
        columns = [places.get(label_name(label), -1) for label in self.classes_.tolist()]
        return np.pad(matrix, ((0, 0), (0, 1)))[:, columns]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = False  # which would mean several classes in each output
        return tags


class Regressor(RegressorMixin, Adapter):
    """A regressor of one target or several. It has no use for `threshold`."""

    task = Task.REGRESSION

    def __init__(
        self,
        learner: str = "isoup-mt",
        *,
        threshold: str | float = ModelSettings.threshold,
        max_mb: float = ModelSettings.max_mb,
        seed: int = ModelSettings.seed,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(learner, threshold=threshold, max_mb=max_mb, seed=seed, parameters=parameters)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        """Learn the rows in order."""
        return self._learn(X, y, sample_weight)

    def predict(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        x = self._question(X)
        return self.estimator_.predict(x).astype(float).reshape(-1, *self.target_shape_)

    def _truth(self, y: Any, first: bool, classes: Any) -> Any:
        """Among several targets NaN is unknown."""
        finite = "allow-nan" if np.ndim(y := np.asarray(y)) > 1 else True
        y = check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=finite, input_name="y")
        if not first and y.shape[1:] != self.target_shape_:
            raise ValueError("y has another number of columns than it had before")
        self.target_shape_: tuple[int, ...] = y.shape[1:]
        return y


def label_lists(y: Any) -> Any:
    """The rows of `y` if they are lists of labels, with None for one that is unlabelled; or else None."""
    if is_sparse(y):
        return None
    rows, is_list = as_array(y), not hasattr(y, "__array__")
    if rows.ndim == 2 and rows.shape[1] == 1 and any(isinstance(cell, COLLECTIONS) for cell in rows[:, 0]):
        rows = rows[:, 0]
    if rows.ndim == 1 and any(isinstance(row, COLLECTIONS) for row in rows):
        return [None if is_missing(row) else row if isinstance(row, COLLECTIONS) else [row] for row in rows]
    return rows.tolist() if rows.ndim == 2 and is_list and lists_names(rows) else None
