"""Any learner behind River's and scikit-learn's method names."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from pathlib import Path
from threading import RLock
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.arrays import pack, unpack
from isoup.learners.contract import FOLLOWS, LEARN, SCORE, State
from isoup.learners.decision import TAGGED
from isoup.learners.errors import UserError
from isoup.learners.model import Model, saved_settings
from isoup.learners.model_file import read_state, write_model
from isoup.learners.records import MAX_WEIGHT, Truth
from isoup.learners.registry import is_foreign
from isoup.learners.rows import Answers, Row
from isoup.learners.settings import ModelSettings, Task
from isoup.library.examples import Content, Examples
from isoup.library.truths import Truths

BATCH = 1024
IS_TAGGED = bytes(decision & TAGGED for decision in range(256))  # a row is too short for numpy to pay
BAD_WEIGHT = f"a weight must be from 0 to {MAX_WEIGHT:g}"


class Estimator:
    """An online multi-label classifier, or with `task="regression"` a multi-target regressor.

    >>> model = Estimator()
    >>> for _ in range(50):
    ...     model.learn_one("the printer jams", ["hardware"])
    ...     model.learn_one("my password expired", ["account"])
    >>> model.predict_one("printer")
    {'hardware': True, 'account': False}
    """

    def __init__(
        self,
        learner: str | type = ModelSettings.learner,
        *,
        task: str = ModelSettings.task,
        threshold: str | float = ModelSettings.threshold,
        max_mb: float = ModelSettings.max_mb,
        seed: int = ModelSettings.seed,
        embeddings: str | Path | None = None,
        known_labels: Iterable[str] | Mapping[str, str] = (),
        only_known_labels: bool = False,
        **parameters: Any,
    ) -> None:
        """`known_labels` may give each a description. Further keywords are the learner's parameters."""
        known = known_labels if isinstance(known_labels, Mapping) else dict.fromkeys(known_labels, "")
        settings = ModelSettings(
            learner_name(learner),
            {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in parameters.items()
            },
            Task(task),
            int(seed),
            threshold if isinstance(threshold, str) else float(threshold),
            float(max_mb),
            str(embeddings) if embeddings else None,
            {str(name): description for name, description in known.items()},
            only_known_labels,
        )
        self._wrap(Model(settings))

    def _wrap(self, model: Model) -> None:
        model.clock = float  # always 0: nobody reads its `seconds`, and timing costs a twentieth of a row
        self._model, self._examples, self._truths = model, Examples(model.featuriser), Truths(model)
        self._lock = RLock()  # kernels share scratch space, and run without the interpreter's lock
        self._unlearnt: list[Row] = []  # they go with the next prediction, which saves a call
        self._asked: Content | None = None  # the first question since the last lesson
        self._in_step = False  # whether the last lesson came after a question, as in a stream

    @property
    def model(self) -> Model:
        with self._lock:
            if self._unlearnt:
                self._catch_up()
        return self._model

    @property
    def labels(self) -> list[str]:
        return self._truths.names

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """`y` gives values by name, or lists the labels that apply."""
        (features, text), truth = self._examples.one(x), self._truths.one(y)
        if not 0 <= w <= MAX_WEIGHT:
            raise ValueError(BAD_WEIGHT)
        with self._lock:
            if not all(map(self._model.labels.numbers.__contains__, truth)):
                (truth,) = self._admitted([truth], truth)
            self._unlearnt.append(Row(features, truth, w, SCORE | LEARN | FOLLOWS, text))
            self._in_step, self._asked = self._asked is not None, None
            if len(self._unlearnt) == BATCH:
                self._catch_up()

    def predict_one(self, x: Any) -> dict[str, Any]:
        if self._model.regression:
            return self._scores_of(x)
        (answers, start), names = self._answer_one(x), self._model.labels.names
        answer = dict.fromkeys(filter(None, names), False)
        tagged = answers.decisions.tobytes()[start:].translate(IS_TAGGED)
        for label in compress(answers.scores.labels[start:].tolist(), tagged):
            answer[names[label]] = True
        return answer

    def predict_proba_one(self, x: Any) -> dict[str, dict[bool, float]]:
        return {name: {False: 1 - score, True: score} for name, score in self._scores_of(x).items()}

    def partial_fit(self, x: Any, y: Any, sample_weight: Any = None, *, shuffle: bool = False) -> Self:
        """Learn the rows, in order unless `shuffle`. `y` is lists of labels, or a 0/1 matrix."""
        table, (truths, names) = self._examples.many(x), self._truths.many(y)
        weights = np.ones(table.length) if sample_weight is None else np.asarray(sample_weight, float)
        if len(truths) != table.length or weights.shape != (table.length,):
            raise ValueError(f"X has {table.length} rows, and y or the weights have another number")
        if not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
            raise ValueError(BAD_WEIGHT)
        order = np.arange(table.length)
        if shuffle:
            np.random.default_rng(self._model.settings.seed % 2**64).shuffle(order)
        with self._lock:
            truths = self._admitted(truths, names)
            self._examples.remember(table)
            self._in_step, self._asked = False, None
            for start in range(0, len(order), BATCH):
                chosen = order[start : start + BATCH]
                rows = zip(table.contents(chosen), chosen.tolist(), weights[chosen].tolist(), strict=True)
                mode = SCORE | LEARN | FOLLOWS
                self._model.process([Row(x, truths[at], w, mode, text) for (x, text), at, w in rows])
        return self

    def predict(self, x: Any) -> NDArray[Any]:
        """A column for each of `labels`."""
        if self._model.regression:
            return self.predict_proba(x)
        tags = (
            each.scores._replace(values=(each.decisions & TAGGED).astype("f4")) for each in self._answer(x)
        )
        return self._matrix(tags).astype(int)

    def predict_proba(self, x: Any) -> NDArray[np.float32]:
        return self._matrix(answers.scores for answers in self._answer(x))

    def save(self, path: str | Path, lessons: bool = True) -> None:
        """A model that is only to be served can do without its `lessons`, which reveal their rows."""
        with self._lock:
            write_model(self.model, Path(path), lessons)

    @classmethod
    def load(cls, path: str | Path, learner: str | type | None = None) -> Self:
        """A model of a learner of your own opens only if `learner` names it, since that imports it."""
        self = cls.__new__(cls)
        self._wrap(restored(read_state(Path(path)), learner_name(learner or "")))
        return self

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            arrays = pack(self.model.state())
        return {
            "arrays": arrays,
            "learner": self._model.settings.learner,
            "turn": (self._in_step, self._asked),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._wrap(restored(unpack(state["arrays"]), state["learner"]))
        self._in_step, self._asked = state["turn"]

    def __repr__(self) -> str:
        return f"<Estimator {self._model.settings.learner} with {len(self.labels)} labels>"

    def _admitted(self, truths: list[Truth], names: Iterable[str]) -> list[Truth]:
        """Add the labels that they name; or leave those out, if only known labels are to be learnt."""
        if "" in names:
            raise ValueError("a label's name is empty")
        if not self.model.labels.closed:
            self._model.add_labels(names)
            return truths
        known = self._model.labels.numbers.keys()
        return [
            {name: truth[name] for name in truth if name in known}
            if isinstance(truth, dict)
            else [*filter(known.__contains__, truth)]
            for truth in truths
        ]

    def _catch_up(self) -> Answers:
        rows, self._unlearnt = self._unlearnt, []
        return self._model.process(rows)

    def _answer_one(self, x: Any) -> tuple[Answers, int]:
        """And where the scores of `x` start. It follows on only where questions and lessons take turns."""
        content = self._examples.one(x)
        with self._lock:
            self._asked = self._asked or content
            follows = self._in_step and content == self._asked
            self._unlearnt.append(Row(content[0], None, 1.0, SCORE | FOLLOWS * follows, content[1]))
            answers = self._catch_up()
        return answers, answers.scores.indptr.item(-2)

    def _scores_of(self, x: Any) -> dict[str, float]:
        (answers, start), names = self._answer_one(x), self._model.labels.names
        scores = dict.fromkeys(filter(None, names), 0.0)
        scored = map(names.__getitem__, answers.scores.labels[start:].tolist())
        scores.update(zip(scored, answers.scores.values[start:].tolist(), strict=True))
        return scores

    def _answer(self, x: Any) -> Iterator[Answers]:
        table = self._examples.many(x)
        for start in range(0, table.length or 1, BATCH):
            contents = table.contents(np.arange(start, min(start + BATCH, table.length)))
            rows = [Row(features, None, 1.0, SCORE, text) for features, text in contents]
            with self._lock:
                answers = self.model.process(rows)
            yield answers

    def _matrix(self, parts: Iterable[sparse.Sparse]) -> NDArray[np.float32]:
        scores, labels = sparse.concatenate([*parts]), self._model.labels
        matrix = sparse.to_matrix(scores, len(labels))
        return matrix[:, [*map(bool, labels.names)]] if labels.merged else matrix


def learner_name(learner: str | type) -> str:
    return learner if isinstance(learner, str) else f"{learner.__module__}:{learner.__qualname__}"


def restored(state: State, learner: str) -> Model:
    saved = saved_settings(state)
    if learner != saved.learner and is_foreign(saved.learner):
        raise UserError(
            f"the model needs a class to be imported; if you trust it, pass learner={saved.learner!r}"
        )
    return Model.restore(state, saved)
