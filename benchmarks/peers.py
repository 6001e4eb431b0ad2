"""Predict + learn by each contestant. Each is given its rows in its own form, outside the clock.

A contestant returns its times and its micro-F1. All but MOA and River's iSOUP get our `auto` threshold.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Seconds, labels_come_last, timed, typical
from isoup.learners.adapters import Estimator
from isoup.learners.contract import LEARN, SCORE
from isoup.learners.evaluation.prequential import WEIGH_EVERY
from isoup.learners.evaluation.thresholds import Threshold
from isoup.learners.model import Model
from isoup.learners.records import Record, Schema
from isoup.learners.rows import Row, to_targets
from isoup.learners.settings import ModelSettings
from isoup.learners.vocabulary import numeric_features
from isoup.producers.datasets import catalogue
from isoup.producers.textfile import TextFile

Outcome = tuple[Seconds, float]


class Contest:
    def __init__(self, schema: Schema, records: list[Record]) -> None:
        self.labels = schema["labels"]
        self.rows = [Row(numeric_features(record), record["labels"]) for record in records]
        self.truth = to_targets([row.truth for row in self.rows], {n: i for i, n in enumerate(self.labels)})

    def micro_f1(self, scores: NDArray[np.float32], threshold: str | float = "auto") -> float:
        decisions, modes = np.zeros(self.truth.shape, bool), np.full(len(scores), SCORE | LEARN, np.uint8)
        Threshold(threshold).apply(np.asarray(scores, np.float32), self.truth, modes, decisions)
        return float(2 * self.truth[decisions].sum() / (decisions.sum() + self.truth.sum()))

    def ours(self, learner: str, threshold: str | float = "auto") -> Outcome:
        """In batches of the size that a stream uses."""
        model = Model(ModelSettings(learner))
        model.add_labels(self.labels)
        starts = range(0, len(self.rows), WEIGH_EVERY)
        batches = [model.next_batch(self.rows[start : start + WEIGH_EVERY])[0] for start in starts]
        seconds, scores = timed(lambda: [model.learner.process(batch).scores for batch in batches])
        return seconds, self.micro_f1(np.concatenate(scores), threshold)

    def vowpal_wabbit(self) -> Outcome:
        from vowpalwabbit import Workspace

        options = f"--multilabel_oaa {len(self.labels)} --probabilities --loss_function logistic --quiet"
        model = Workspace(options)
        columns: dict[str, int] = {}
        lines = [
            ",".join(map(str, np.flatnonzero(truth)))
            + " | "
            + " ".join(
                f"{columns.setdefault(name, len(columns))}" + f":{value}" * (value != 1)
                for name, value in row.features.items()
            )
            for row, truth in zip(self.rows, self.truth, strict=True)
        ]

        def step(line: str) -> list[float]:
            example = model.example(line)  # predict(str) would return stale scores
            scores = model.predict(example)
            model.learn(example)
            model.finish_example(example)
            return scores

        seconds, scores = timed(lambda: list(map(step, lines)))
        return seconds, self.micro_f1(scores)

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
        return seconds, self.micro_f1(self.table(scores))

    def river_isoup(self) -> Outcome:
        from river import tree

        seconds, answers = self.one_by_one(tree.ISOUPTreeRegressor(), "predict_one")
        return seconds, self.micro_f1(self.table(answers).clip(0, 1), 0.5)


def moa(name: str, data_dir: Path | None, rows: int, repeats: int, kind: str) -> Outcome:
    """MOA reads the published file."""
    from jgo.maven import MavenContext

    jar = MavenContext().project("nz.ac.waikato.cms.moa", "moa").at_version("2024.07.0").artifact().resolve()
    dataset = catalogue()[name]
    before = dataset.features if labels_come_last(dataset) else 0
    with tempfile.NamedTemporaryFile("w", suffix=".arff") as plain:
        plain.writelines(TextFile(dataset.fetch(data_dir)[0]).lines)
        plain.flush()
        columns = f"{before + 1}-{before + dataset.labels}"
        driver = Path(__file__).with_name("MoaTree.java")
        command = ["java", "-Xmx8g", "-cp", jar, driver, plain.name, columns, str(rows), str(repeats), kind]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    runs = [map(float, line.split()[1:]) for line in printed.splitlines() if line.startswith("run ")]
    return typical((Seconds(cpu, wall), f1) for cpu, wall, f1 in runs)
