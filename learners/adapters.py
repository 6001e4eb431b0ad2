"""Any learner behind River's and scikit-learn's method names."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import compress, pairwise
from math import hypot, isnan
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.contract import FOLLOWS, LEARN, SCORE, Sparse
from isoup.learners.decision import TAGGED
from isoup.learners.featuriser.values import numeric
from isoup.learners.model import Model
from isoup.learners.model_file import read_model, write_model
from isoup.learners.records import MAX_MAGNITUDE, MAX_WEIGHT, Truth
from isoup.learners.rows import Answers, Row
from isoup.learners.settings import ModelSettings, Task

Example = Mapping[Hashable, Any] | str  # features by name, or raw text
BATCH = 1024
BITS = frozenset((0, 1))


class Estimator:
    """An online multi-label classifier, or with `task="regression"` a multi-target regressor.

    >>> model = Estimator("isoup-mt")
    >>> for _ in range(50):
    ...     model.learn_one("the printer jams", ["hardware"])
    ...     model.learn_one("my password expired", ["account"])
    >>> model.predict_one("printer")
    {'hardware': True, 'account': False}
    """

    def __init__(
        self,
        learner: str = ModelSettings.learner,
        *,
        task: str = ModelSettings.task,
        threshold: str | float = ModelSettings.threshold,
        max_mb: float = ModelSettings.max_mb,
        seed: int = ModelSettings.seed,
        **parameters: Any,
    ) -> None:
        self._wrap(Model(ModelSettings(learner, parameters, Task(task), seed, threshold, max_mb)))

    def _wrap(self, model: Model) -> None:
        model.clock = float  # always 0: nobody reads its `seconds`, and timing costs a twentieth of a row
        self._model = model
        self._unlearnt: list[Row] = []  # they go with the next prediction, which saves a call
        self._follows = 0
        self._asked: dict[str, float] = {}  # the features last predicted, which need no second check

    @property
    def model(self) -> Model:
        if self._unlearnt:
            self._catch_up()
        return self._model

    def learn_one(self, x: Example, y: Mapping[Any, Any] | list[str] | set[str], w: float = 1.0) -> None:
        """`y` gives values by name, or lists the labels that apply."""
        features = self._asked if type(x) is dict and x == self._asked else features_of(x)
        labels = self._model.labels.numbers
        check_weight(w)
        if isinstance(y, dict) and y.keys() == labels.keys() and BITS.issuperset(y.values()):
            truth: Truth = [*compress(y, y.values())]  # the same, and quicker to lay out
        else:
            truth = sorted(map(str, y)) if isinstance(y, (list, set, tuple)) else named(y)
            self._check(set(truth.values()) if isinstance(truth, dict) else ())
            if not all(map(labels.__contains__, truth)):
                self.model.add_labels(truth)
        self._unlearnt.append(Row(features, truth, w, LEARN | self._follows, text_of(x)))
        self._follows = FOLLOWS
        if len(self._unlearnt) == BATCH:
            self._catch_up()

    def predict_proba_one(self, x: Example) -> dict[str, dict[bool, float]]:
        scores = self._scores_of(self._score_one(x))
        return {name: {False: 1 - score, True: score} for name, score in scores.items()}

    def predict_one(self, x: Example) -> dict[str, Any]:
        answers, names = self._score_one(x), self._model.labels.names
        if self._model.regression:
            return self._scores_of(answers)
        answer = dict.fromkeys(filter(None, names), False)
        for label in answers.scores.labels[answers.decisions & TAGGED > 0].tolist():
            answer[names[label]] = True
        return answer

    def _scores_of(self, answers: Answers) -> dict[str, float]:
        names = self._model.labels.names
        scores = zip(answers.scores.labels.tolist(), answers.scores.values.tolist(), strict=True)
        return dict.fromkeys(filter(None, names), 0.0) | {names[label]: score for label, score in scores}

    def partial_fit(self, x: Any, y: Any, sample_weight: Any = None) -> Self:
        """`x` and `y` are arrays, sparse matrices or data frames; `x` may be texts. NaN in `y` is unknown."""
        values = np.asarray(y.toarray() if hasattr(y, "toarray") else y, np.float32)
        examples = matrix_rows(x)
        if values.ndim != 2 or len(values) != len(examples):
            raise ValueError(f"y must have shape ({len(examples)}, labels), not {values.shape}")
        names = column_names(y, values.shape[1])
        weights = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight, float)
        self._check(np.unique(values))
        for weight in np.unique(weights):
            check_weight(weight)
        self.model.add_labels(names)
        rows = zip(examples, values.tolist(), weights.tolist(), strict=True)
        self._process(
            [
                row._replace(truth=dict(zip(names, truth, strict=True)), weight=w, mode=LEARN | FOLLOWS)
                for row, truth, w in rows
            ]
        )
        return self

    def predict(self, x: Any) -> NDArray[Any]:
        """A column for each of `labels`."""
        if self._model.regression:
            return self.predict_proba(x)
        parts = [
            each.scores._replace(values=np.float32(1) * (each.decisions & TAGGED)) for each in self._score(x)
        ]
        return self._matrix(parts).astype(int)

    def predict_proba(self, x: Any) -> NDArray[np.float32]:
        return self._matrix([answers.scores for answers in self._score(x)])

    def _matrix(self, parts: list[Sparse]) -> NDArray[np.float32]:
        names = self._model.labels.names
        return sparse.to_matrix(sparse.concatenate(parts), len(names))[:, [*map(bool, names)]]

    @property
    def labels(self) -> list[str]:
        return [*filter(None, self._model.labels.names)]

    def save(self, path: str | Path) -> None:
        write_model(self.model, Path(path))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        self = cls.__new__(cls)
        self._wrap(read_model(Path(path)))
        return self

    def _check(self, values: Iterable[float]) -> None:
        regression = self._model.regression
        for value in values:
            if regression and abs(value) > MAX_MAGNITUDE:
                raise ValueError(f"a target is beyond ±{MAX_MAGNITUDE:g}")
            if not regression and value not in (0, 1) and not isnan(value):
                raise ValueError(f"a label must be 0, 1 or NaN, not {value}")

    def _catch_up(self) -> Answers:
        rows, self._unlearnt = self._unlearnt, []
        return self._model.process(rows)

    def _score_one(self, example: Example) -> Answers:
        """Only its last row has scores."""
        self._asked = features_of(example)
        self._unlearnt.append(Row(self._asked, None, 1.0, SCORE | self._follows, text_of(example)))
        return self._catch_up()

    def _score(self, matrix: Any) -> list[Answers]:
        return self._process(matrix_rows(matrix))

    def _process(self, rows: list[Row]) -> list[Answers]:
        return [self.model.process(rows[start : start + BATCH]) for start in range(0, len(rows) or 1, BATCH)]


def check_weight(weight: float) -> None:
    if not 0 <= weight <= MAX_WEIGHT:
        raise ValueError(f"a weight must be from 0 to {MAX_WEIGHT:g}")


def features_of(example: Example) -> dict[str, float]:
    if isinstance(example, str):
        return {}
    features = named(example)
    try:
        return bounded(features)
    except TypeError:  # some are not numbers
        return bounded(numeric(features))


def text_of(example: Example) -> str:
    return example if isinstance(example, str) else ""


def named(values: Any) -> dict[str, Any]:
    """A copy of a mapping, with strings for keys."""
    try:
        "".join(values.keys())  # the quickest test that they are
    except TypeError:
        return {str(name): value for name, value in values.items()}
    return dict(values)


def bounded(features: dict[str, float]) -> dict[str, float]:
    values = features.values()
    if not hypot(*values) <= MAX_MAGNITUDE and any(abs(value) > MAX_MAGNITUDE for value in values):
        raise ValueError(f"a feature is beyond ±{MAX_MAGNITUDE:g}")
    return features


def column_names(matrix: Any, count: int) -> list[str]:
    return list(map(str, getattr(matrix, "columns", range(count))))


def matrix_rows(matrix: Any) -> list[Row]:
    from scipy.sparse import csr_array, issparse

    if hasattr(matrix, "columns"):
        return [Row(features_of(row), mode=SCORE) for row in matrix.to_dict("records")]
    if not issparse(matrix) and all(isinstance(row, str) for row in matrix):
        return [Row({}, mode=SCORE, text=text) for text in matrix]
    rows = csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    names, values = list(map(str, rows.indices.tolist())), rows.data.tolist()
    return [
        Row(bounded(dict(zip(names[start:stop], values[start:stop], strict=True))), mode=SCORE)
        for start, stop in pairwise(rows.indptr)
    ]
