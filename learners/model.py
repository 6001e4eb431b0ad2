"""A model: a featuriser, a label table, a learner and a decision rule, which a row meets in that order."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from isoup.learners import decision, sparse
from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import COLUMN_SHARE, LEARN, Batch, Foreign, Outcome, ReadsNames, State
from isoup.learners.decision import DecisionRule
from isoup.learners.dense import Strays, process_densely
from isoup.learners.errors import UserError
from isoup.learners.featuriser import Featuriser
from isoup.learners.featuriser.embeddings import encoder, lasting_name
from isoup.learners.label_table import MAX_LABELS, MAX_LISTED, LabelTable
from isoup.learners.migration.model import model_from_v2
from isoup.learners.records import Schema
from isoup.learners.registry import built_in, create, is_foreign, resolved_parameters
from isoup.learners.rows import Answers, Row, joined, with_shown
from isoup.learners.settings import ModelSettings, Task

FORMAT = 3
LABEL_BYTES = 220  # set aside for a label's name


class Model:
    def __init__(self, settings: ModelSettings, *, restoring: bool = False) -> None:
        if settings.embeddings:
            settings = replace(settings, embeddings=lasting_name(settings.embeddings))
        self.settings = settings
        self.regression = settings.task is Task.REGRESSION
        self.resolved = resolved_parameters(settings)
        self.start_afresh()
        self.clock: Callable[[], float] = time.thread_time
        self.seconds = 0.0  # CPU time spent predicting and learning, since it was made or restored

        is_sparse, terms = hasattr(self.learner, "reads_terms"), getattr(self.learner, "reads_terms", False)
        if settings.embeddings and not terms:
            raise UserError(f"--embeddings needs the default learner, not {settings.learner}")
        self.featuriser = Featuriser(terms, encoder(settings.embeddings) if settings.embeddings else None)
        self._foreign, self._reads_names = (isinstance(self.learner, kind) for kind in (Foreign, ReadsNames))
        self._sparse = is_sparse

        self._label_bytes = LABEL_BYTES + decision.LABEL_BYTES * (self.rule.rule == decision.PER_LABEL)
        affordable = int(COLUMN_SHARE * settings.max_bytes / 2 / self._label_bytes)
        self.labels = LabelTable(
            MAX_LABELS if is_sparse else MAX_LISTED, affordable, settings.only_known_labels
        )
        if not restoring:
            self._begin()

    def start_afresh(self) -> None:
        """Forget all that was learnt. The columns and labels stay."""
        self.learner: Any = create(replace(self.settings, parameters=self.resolved))
        self.rule = DecisionRule(self.settings.threshold, getattr(self.learner, "calibrated", False))
        self.taught, self.strays = False, Strays()

    def _begin(self) -> None:
        self.share_budget()
        self.make_room()
        self.add_labels(self.settings.known_labels, self.settings.known_labels)
        self.labels.declare(self.settings.known_labels)

    def declare(self, schema: Schema) -> None:
        self.add_labels(schema.get("labels", ()), schema.get("descriptions"))
        self.labels.declare(schema.get("labels", ()))
        self.featuriser.declare(schema)
        self.make_room()

    def add_labels(self, names: Iterable[str], descriptions: Mapping[str, str] | None = None) -> None:
        if numbers := self.labels.add(names, descriptions or {}):
            self.share_budget()
            self.make_room()
            self.name_labels(numbers)
            self.make_room()

    def name_labels(self, numbers: list[int]) -> None:
        """Show the learner what these labels are called."""
        if self._reads_names and numbers:
            texts = zip(*map(self.labels.wording, numbers), strict=True)
            names, descriptions = map(self.featuriser.pinned_rows, texts)
            names = names._replace(kinds=descriptions.kinds)
            self.learner.name_labels(np.array(numbers, np.int32), names, descriptions)
            self.share_budget()

    def process(self, rows: Sequence[Row], traffic: NDArray[np.float64] | None = None) -> Answers:
        """Score and learn rows in order. `add_labels` must have been given their labels.

        A stream passes its `traffic`, which the decision rule needs under one-sided feedback.
        """
        parts = [self._answer(rows, traffic)]
        while rows := rows[len(parts[-1].drift) :]:
            parts.append(self._answer(rows, traffic))
        return joined(parts)

    def batch(self, rows: Sequence[Row]) -> Batch:
        """Of as many rows as the featuriser takes at once. An eviction voids it."""
        features, truths, weights, modes, texts, keys, times, _ = zip(*rows) if rows else [()] * 8  # noqa: B905
        asked = np.array(modes, np.uint8)
        columns = self.featuriser.rows(features, texts, asked)
        taken = len(columns.indptr) - 1
        return Batch(
            columns,
            *self.labels.truth(truths[:taken]),
            np.array(weights[:taken], np.float64),
            asked[:taken],
            np.array(keys[:taken], np.uint64),
            np.array(times[:taken], np.float64),
            len(self.labels.names),
        )

    def _answer(self, rows: Sequence[Row], traffic: NDArray[np.float64] | None) -> Answers:
        first = (
            None
            if self.taught
            else next((at for at, row in enumerate(rows) if row.mode & LEARN and row.weight), None)
        )
        batch = self.batch(rows if first is None else rows[: first + 1])
        answers = self.answer(batch, rows[: len(batch.modes)], traffic)
        self.make_room()
        return answers

    def answer(self, batch: Batch, rows: Sequence[Row], traffic: NDArray[np.float64] | None) -> Answers:
        """The batch, made of these rows, through the learner and the decision rule."""
        if not (self._sparse or self._foreign or self.regression):
            self.strays.skip(batch)
        started = self.clock()
        scores, drift = self.run_learner(batch, rows)
        self.seconds += self.clock() - started
        if not self.taught and batch.labels and batch.weights[batch.modes & LEARN > 0].any():
            self.taught = True
            self.share_budget()  # the first lesson may settle what a column costs

        if any(shown := [row.shown for row in rows]):
            scores, decisions = with_shown(self.labels.folded(scores), shown)
        else:
            scores = self.labels.folded(scores)
            decisions = np.zeros(len(scores.values), np.uint8)
        truth = self.labels.folded(batch.truth)
        if self.regression:
            thresholds = np.full(len(drift), np.nan, np.float32)
        else:
            thresholds = self.rule.apply(scores, decisions, truth, batch.complete, batch.modes, traffic)
        counts = np.empty(len(drift), np.int32)
        counts.fill(batch.labels - len(self.labels.merged))
        return Answers(scores, decisions, truth, batch.complete, counts, thresholds, drift)

    def run_learner(self, batch: Batch, rows: Sequence[Row]) -> Outcome:
        if not (batch.labels and len(batch.modes)):
            return Outcome(sparse.empty(len(batch.modes)), np.zeros(len(batch.modes), bool))
        if not self._foreign:
            return (
                self.learner.process(batch) if self._sparse else process_densely(self.learner.process, batch)
            )
        features, names = self.featuriser.named([row.features for row in rows], [row.text for row in rows])
        return self.learner.process_named(batch._replace(features=features), names, self.labels.names)

    def share_budget(self) -> None:
        count = len(self.labels)
        room = int(COLUMN_SHARE * self.settings.max_bytes) - count * self._label_bytes
        prices = self.learner.column_bytes(max(count, 1)), getattr(self.learner, "term_bytes", 0)
        self.featuriser.vocabulary.limit(room, *prices)
        self.rule.add_labels(count)

    def make_room(self) -> None:
        if self.featuriser.vocabulary.full:
            self.keep_columns(self.featuriser.vocabulary.most_needed())
            self.share_budget()  # the learner may have made its columns cheaper

    def keep_columns(self, kept: NDArray[np.int32]) -> None:
        vocabulary = self.featuriser.vocabulary
        if self._foreign:
            self.learner.forget(np.delete(np.array(vocabulary.names(), object), kept).tolist())
        else:
            self.learner.keep_columns(kept)
        vocabulary.keep(kept)

    @property
    def nbytes(self) -> int:
        return self.learner.nbytes + self.featuriser.vocabulary.nbytes + self.rule.nbytes

    def state(self) -> State:
        settings = replace(self.settings, known_labels={})  # the label table has them
        about = {
            "format": FORMAT,
            "settings": settings,
            "resolved": self.resolved,
            "version": self.learner.version,
            "taught": self.taught,
            "usual_labels": self.strays.usual.tolist(),
        }
        parts = {name: getattr(self, name).state() for name in ("featuriser", "labels", "learner", "rule")}
        return {"about": to_array(about)} | {
            name: array for prefix, state in parts.items() for name, array in nest(prefix, state).items()
        }

    @classmethod
    def restore(cls, state: State, settings: ModelSettings | None = None) -> Self:
        """The saved model; with `settings`, under those that may change. The rest must be its own."""
        try:
            return cls._restored(state, settings)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise DamagedModelError(error) from None

    @classmethod
    def _restored(cls, state: State, settings: ModelSettings | None) -> Self:
        saved = saved_settings(state)
        if settings is None and is_foreign(saved.learner):
            raise UserError(f"the model needs a class to be imported; if you trust it, pass {saved.options}")
        settings = settings or saved
        if from_array(state["about"])["format"] < FORMAT:
            terms = not is_foreign(saved.learner) and getattr(built_in(saved), "reads_terms", False)
            state = model_from_v2(state, resolved_parameters(saved), terms)
        about = from_array(state["about"])
        check_same(saved, about["resolved"], settings)
        lasting = {"parameters": about["resolved"], "seed": saved.seed}
        model = cls(
            replace(settings, **lasting, embeddings=settings.embeddings or saved.embeddings), restoring=True
        )
        model.settings = replace(model.settings, parameters=saved.parameters)
        if about["version"] != model.learner.version:
            raise UserError(
                f"the model's learner has version {about['version']!r:.20}; use the isoup that wrote it"
            )
        for name in ("featuriser", "labels", "learner", "rule"):
            getattr(model, name).load(part(name, state))
        columns, labels = model.learner.extent
        if columns > len(model.featuriser.vocabulary) or labels > len(model.labels):
            raise ValueError("its learner has columns or labels that have no name")
        model.taught, model.strays = bool(about["taught"]), Strays(about.get("usual_labels", (0, 0)))
        model._begin()
        return model


class DamagedModelError(UserError, ValueError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(f"the model is damaged: {'it lacks ' * isinstance(cause, KeyError)}{cause!s:.200}")


def saved_settings(state: State) -> ModelSettings:
    """The settings under which a model's state was saved."""
    try:
        about = from_array(state["about"])
        if (version := about["format"]) not in (2, FORMAT):
            raise UserError(
                f"the model has format {version!r:.20}, and this isoup reads 2 and {FORMAT}; "
                "use the isoup that wrote it, or learn the model again"
            )
        settings = ModelSettings(**about["settings"] | {"task": Task(about["settings"]["task"])})
        if not (settings.options and settings.max_bytes > 0 and isinstance(settings.learner, str)):
            raise ValueError("its settings are out of range")
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise DamagedModelError(error) from None
    return settings


def check_same(saved: ModelSettings, resolved: dict[str, Any], given: ModelSettings) -> None:
    """Compares values, not spellings. A default that neither names may differ: the model keeps its own."""
    same = (given.learner, given.task) == (saved.learner, saved.task) and given.seed in (0, saved.seed)
    if same and (saved.embeddings or not given.embeddings):  # the checksum tells encoders apart
        now = resolved_parameters(given)
        if all(
            now.get(key) == resolved.get(key, now.get(key, ...))
            for key in {*saved.parameters, *given.parameters}
        ):
            return
    raise UserError(f"the saved model was made with {saved.options}, not {given.options}")
