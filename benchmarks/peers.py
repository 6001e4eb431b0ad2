"""Predict + learn by each contestant, which returns its times and its micro-F1.

A peer gets its fastest usage that gives the same scores, and the decision rule that suits it best.
"""

import subprocess
import tempfile
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Seconds, labels_come_last, timed, typical
from isoup import Estimator
from isoup.learners import sparse
from isoup.learners.contract import LEARN, SCORE
from isoup.learners.decision import TAGGED, DecisionRule
from isoup.learners.featuriser.values import numeric
from isoup.learners.model import Model
from isoup.learners.prequential import WEIGH_EVERY
from isoup.learners.records import Record, Schema
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings
from isoup.producers.datasets import catalogue
from isoup.producers.textfile import TextFile

Outcome = tuple[Seconds, float]
PARSED_AT_ONCE = 64  # Vowpal Wabbit's examples are large, and slow it down once they leave the CPU's cache


class Contest:
    def __init__(self, schema: Schema, records: list[Record]) -> None:
        self.labels = schema["labels"]
        self.rows = [Row(numeric(record["features"]), record["labels"]) for record in records]
        self.listed = self.model().labels.truth([row.truth for row in self.rows])
        self.truth = sparse.to_matrix(self.listed[0], len(self.labels))

    def model(self, learner: str = ModelSettings.learner) -> Model:
        model = Model(ModelSettings(learner))
        model.add_labels(self.labels)
        return model

    def micro_f1(self, scores: NDArray[np.float32], threshold: str | float = "auto") -> float:
        decisions, modes = np.zeros(self.truth.size, np.uint8), np.full(len(scores), SCORE | LEARN, np.uint8)
        rule, listed = DecisionRule(threshold), sparse.from_matrix(np.nan_to_num(np.float32(scores)))
        rule.add_labels(len(self.labels))
        rule.apply(listed, decisions, *self.listed, modes)
        tagged = decisions.reshape(self.truth.shape) & TAGGED > 0
        return float(2 * self.truth[tagged].sum() / (tagged.sum() + self.truth.sum()))

    def tuned_f1(self, scores: NDArray[np.float32]) -> float:
        """The best in hindsight of six rules: our `auto` threshold or 0.5, on three forms of the scores."""
        scores = np.nan_to_num(np.asarray(scores, np.float32)).clip(0, 1)
        with_best = scores.copy()
        with_best[np.arange(len(scores)), scores.argmax(axis=1)] = 1
        shares = scores / (scores.sum(axis=1, keepdims=True) + 1e-9)
        return max(
            self.micro_f1(form, rule) for form in (scores, with_best, shares) for rule in ("auto", 0.5)
        )

    def ours(self, learner: str, threshold: str | float = "auto") -> Outcome:
        """In batches of the size that a stream uses."""
        model, batches, start = self.model(learner), [], 0
        while rows := self.rows[start : start + WEIGH_EVERY]:
            batches.append((model.batch(rows), rows))
            start += len(batches[-1][0].modes)
        seconds, scores = timed(lambda: [model.run_learner(*batch).scores for batch in batches])
        return seconds, self.micro_f1(
            sparse.to_matrix(sparse.concatenate(scores), len(self.labels)), threshold
        )

    def ours_from_names(self) -> Outcome:
        """Looking up the features' names and choosing the labels are on the clock too."""
        model = self.model()
        batches = [self.rows[start : start + WEIGH_EVERY] for start in range(0, len(self.rows), WEIGH_EVERY)]
        seconds, _ = timed(lambda: list(map(model.process, batches)))
        return seconds, np.nan

    @cached_property
    def vowpal_lines(self) -> list[str]:
        columns: dict[str, int] = {}
        return [
            ",".join(map(str, np.flatnonzero(truth)))
            + " | "
            + " ".join(
                f"{columns.setdefault(name, len(columns))}" + f":{value}" * (value != 1)
                for name, value in row.features.items()
            )
            for row, truth in zip(self.rows, self.truth, strict=True)
        ]

    def vowpal_wabbit(self, parsing: bool = False) -> Outcome:
        """`learn` leaves the scores from before the update, so no `predict` is needed.

        These bindings are quicker than their Python wrappers, and than its own driver on a cache file.
        """
        from pylibvw import example, vw
        from vowpalwabbit import Workspace

        options = f"--multilabel_oaa {len(self.labels)} --probabilities --loss_function logistic --quiet"
        model, scores, times = Workspace(options), [], []

        def parse_and_learn(lines: list[str]) -> None:
            for line in lines:
                vw.learn(model, parsed := example(model, 0, line))
                scores.append(parsed.get_scalars())
                vw._finish_example(model, parsed)

        def learn(examples: list[example]) -> None:
            for parsed in examples:
                vw.learn(model, parsed)
                scores.append(parsed.get_scalars())

        for start in range(0, len(self.rows), PARSED_AT_ONCE):
            lines = self.vowpal_lines[start : start + PARSED_AT_ONCE]
            examples = [] if parsing else [example(model, 0, line) for line in lines]
            times.append(timed(partial(parse_and_learn, lines) if parsing else partial(learn, examples))[0])
            for parsed in examples:
                vw._finish_example(model, parsed)
        return Seconds(*map(sum, zip(*times, strict=True))), self.tuned_f1(scores)

    def one_by_one(self, model: object, predict: str) -> tuple[Seconds, list[dict]]:
        truths = [dict(zip(self.labels, truth, strict=True)) for truth in self.truth.astype(bool).tolist()]
        predict_one, learn_one = getattr(model, predict), model.learn_one

        def step(row: Row, truth: dict[str, bool]) -> dict:
            answer = predict_one(row.features)
            learn_one(row.features, truth)
            return answer

        return timed(lambda: list(map(step, self.rows, truths)))

    def table(self, answers: list[dict]) -> NDArray[np.float32]:
        return np.array([[answer.get(label) or 0 for label in self.labels] for answer in answers], np.float32)

    def ours_one_by_one(self) -> Outcome:
        seconds, answers = self.one_by_one(Estimator(), "predict_one")
        return seconds, self.micro_f1(self.table(answers), 0.5)  # its answers are decisions already

    def river_logistic(self) -> Outcome:
        from river import linear_model, multioutput

        model = multioutput.PerOutputClassifier(linear_model.LogisticRegression())
        seconds, answers = self.one_by_one(model, "predict_proba_one")
        scores = [{label: odds[True] for label, odds in answer.items()} for answer in answers]
        return seconds, self.tuned_f1(self.table(scores))

    def river_isoup(self) -> Outcome:
        from river import tree

        seconds, answers = self.one_by_one(tree.ISOUPTreeRegressor(), "predict_one")
        return seconds, self.tuned_f1(self.table(answers))


def moa(contest: Contest, name: str, data_dir: Path | None, repeats: int, kind: str) -> Outcome:
    """MOA reads the published file."""
    from jgo.maven import MavenContext

    jar = MavenContext().project("nz.ac.waikato.cms.moa", "moa").at_version("2024.07.0").artifact().resolve()
    dataset = catalogue()[name]
    before = dataset.features if labels_come_last(dataset) else 0
    with tempfile.NamedTemporaryFile("w", suffix=".arff") as plain, tempfile.NamedTemporaryFile() as votes:
        plain.writelines(TextFile(dataset.fetch(data_dir)[0]).lines)
        plain.flush()
        columns = f"{before + 1}-{before + dataset.labels}"
        driver = Path(__file__).with_name("MoaTree.java")
        arguments = plain.name, columns, str(len(contest.rows)), str(repeats), kind, votes.name
        command = ["java", "-Xmx8g", "-cp", jar, driver, *arguments]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        f1 = contest.tuned_f1(np.fromfile(votes.name, ">f4").reshape(contest.truth.shape))
    runs = [map(float, line.split()[1:]) for line in printed.splitlines() if line.startswith("run ")]
    return typical((Seconds(*seconds), f1) for seconds in runs)
