import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from river import linear_model, multioutput

from isoup.learners.conformance import CHECKS, fresh, reloaded, run, sample
from isoup.learners.contract import SCORE
from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings, Task
from isoup.learners.sparse import to_matrix
from isoup.producers.generate import GeneratedStream
from isoup.producers.shape import Shape

EXAMPLE = "examples.logistic:Logistic"
OWN = """
class Spy:
    def __init__(self, answer=7, memory=None, seed=None):
        self.answer, self.memory, self.seed, self.seen = answer, memory, seed, []
    def score(self, features):
        return {"a": float(self.answer), "unheard of": 1}
    def learn(self, features, labels, weight):
        self.seen.append((features, labels, weight))
    def state(self):
        return self.memory
    def load(self, state):
        self.memory = state
"""


@pytest.fixture
def spy(tmp_path, monkeypatch):
    (tmp_path / "spies.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda **parameters: fresh(ModelSettings("spies:Spy", parameters, seed=5), ["a", "b"])


@pytest.mark.parametrize("check", CHECKS)
def test_the_example_conforms(check):
    check(ModelSettings(EXAMPLE))


def test_a_class_sees_names_and_only_what_is_known(spy):
    model = spy()
    rows = [Row({"x": 2.0, "zero": 0.0, "missing": math.nan}, {"b": True}, 3.0), Row({"y": 1.0}, mode=SCORE)]
    assert run(model, rows).tolist() == [[1, 0], [1, 0]]
    assert model.learner.inner.seen == [({"x": 2.0}, {"b": 1.0}, 3.0)]
    assert model.learner.inner.seed == 5


@pytest.mark.parametrize(
    ("text", "value"), [("0.5", 0.5), ("True", True), ("[1, 2]", [1, 2]), ("a:b", "a:b")]
)
def test_parameters_are_json_or_else_text(spy, text, value):
    assert spy(memory=text).learner.inner.memory == value


def test_the_parameters_of_a_class_that_can_be_stored_import_nothing(spy):
    name = "river.linear_model:LogisticRegression"
    assert spy(memory=name).learner.inner.memory == name


def test_state_keeps_infinity_and_refuses_what_json_would_change(spy):
    model = spy()
    model.learner.inner.memory = {"least": math.inf, "count": np.int64(3)}
    assert reloaded(model, model.settings).learner.inner.memory == {"least": math.inf, "count": 3}
    for memory in ({1: "a key that would come back as text"}, {"set": {1}}):
        model.learner.inner.memory = memory
        with pytest.raises(UserError, match="not JSON"):
            model.state()


def test_a_score_that_is_no_number_names_the_learner(spy):
    with pytest.raises(UserError, match="spies:Spy gave a score"):
        spy(answer="nan").process([Row({}, ["a"])])


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("nowhere:Thing", {}, "No module named 'nowhere'"),
        ("examples.logistic:Absent", {}, "no attribute 'Absent'"),
        (":", {}, "cannot import"),
        ("fractions:Fraction", {}, "needs the methods score and learn"),
        (EXAMPLE, {"speed": "1"}, "--set takes rate"),
        ("river.multioutput:ClassifierChain", {}, "--set takes model"),
        ("river.preprocessing:StandardScaler", {}, "predicts nothing"),
    ],
)
def test_a_wrong_name_or_parameter_is_explained(name, parameters, message):
    with pytest.raises(UserError, match=message):
        Model(ModelSettings(name, parameters))


@pytest.mark.parametrize(
    ("name", "parameters", "peer"),
    [
        ("river.linear_model:LogisticRegression", {}, multioutput.PerOutputClassifier),
        (
            "river.multioutput:ClassifierChain",
            {"model": "river.linear_model:LogisticRegression"},
            multioutput.ClassifierChain,
        ),
    ],
)
def test_a_river_model_scores_as_it_does_alone(name, parameters, peer):
    settings, alone = ModelSettings(name, parameters), peer(linear_model.LogisticRegression())
    rows = [
        row for row in sample(settings, 100) if len(row.truth) == 4 and not math.isnan(row.features["tilt"])
    ]
    model = fresh(settings)
    for row, scores in zip(rows, run(model, rows), strict=True):
        odds = alone.predict_proba_one(row.features)
        assert scores == pytest.approx([odds.get(label, {}).get(True, 0) for label in "abcd"], abs=1e-6)
        alone.learn_one(row.features, row.truth)
    assert model.nbytes > model.featuriser.vocabulary.nbytes + model.rule.nbytes
    with pytest.raises(UserError, match="cannot be saved"):
        model.state()


@pytest.mark.parametrize("task", Task)
def test_the_isoup_tree_of_river_learns_labels_and_targets(task):
    settings = ModelSettings("river.tree:ISOUPTreeRegressor", {"leaf_prediction": "mean"}, task)
    result = fresh(settings).process(sample(settings, 150))
    assert to_matrix(result.scores, 4)[-1] == pytest.approx(
        np.nanmean(to_matrix(result.truth, 4, result.complete)[:-1], axis=0), abs=0.05
    )


def test_a_class_in_the_working_directory_is_saved_and_is_imported_only_when_named(isoup, tmp_path):
    source = Path(__file__).parents[2].joinpath("examples/logistic.py").read_text()
    (tmp_path / "mine.py").write_text(f"{source}\nopen('imported', 'w').close()\n")
    GeneratedStream(Shape(rows=300, features=30, labels=3)).write(tmp_path / "rows.arff")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONSAFEPATH": "1"}}
    named = ["--learner", "mine:Logistic", "--set", "rate=0.3"]
    result = isoup("evaluate", "rows.arff", *named, "--save", "model", "--json", **options)
    (tmp_path / "imported").unlink()
    again = ["evaluate", "rows.arff", "--warm-start", "model", "--json"]
    assert "mine:Logistic" in isoup(*again, status=2, **options).stderr
    assert not (tmp_path / "imported").exists()
    first, second = (json.loads(one.stdout)["measures"] for one in (result, isoup(*again, *named, **options)))
    assert second["log_loss"] < first["log_loss"]
