import doctest

import numpy as np
import pandas as pd
import pytest
from river import metrics
from scipy.sparse import csr_array
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import f1_score

from isoup.learners import adapters
from isoup.learners.adapters import Estimator
from isoup.learners.arrays import from_array, to_array
from isoup.learners.errors import UserError
from isoup.learners.featuriser import text
from isoup.learners.model import FORMAT, Model
from isoup.learners.registry import LEARNERS

X, Y = make_multilabel_classification(1500, 30, n_classes=4, random_state=0)


@pytest.mark.parametrize("module", [adapters, text])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("learner", LEARNERS)
def test_rivers_and_scikit_learns_methods_give_the_same_model(learner):
    one, many = Estimator(learner), Estimator(learner).partial_fit(X[:250], Y[:250])
    for x, y in zip(X[:250], Y[:250], strict=True):
        one.learn_one({column: value for column, value in enumerate(x) if value}, dict(enumerate(y)))
    one.model.settle()
    probe = {column: value for column, value in enumerate(X[-1]) if value}
    assert [odds[True] for odds in one.predict_proba_one(probe).values()] == many.predict_proba(X[-1:])[
        0
    ].tolist()
    assert list(one.predict_one(probe).values()) == many.predict(X[-1:])[0].tolist()


def test_an_example_changed_after_its_prediction_is_learnt_as_it_is_then():
    reused, fresh, x = Estimator(), Estimator(), {}
    for step in range(60):
        x["size"] = -1.0
        reused.predict_one(x)
        x["size"] = step % 2 + 1.0
        for model in reused, fresh:
            model.learn_one(x, {"large": step % 2})
    assert reused.predict_proba_one({"size": 2}) == fresh.predict_proba_one({"size": 2})


def test_rivers_metrics_take_its_predictions():
    model, f1 = Estimator(), metrics.multioutput.MicroAverage(metrics.F1())
    for x, y in zip(X, Y.astype(bool), strict=True):
        x, y = dict(enumerate(x)), dict(zip("abcd", y, strict=True))
        if predicted := model.predict_one(x):
            f1.update(y, predicted)
        model.learn_one(x, y)
    assert f1.get() > 0.75


@pytest.mark.parametrize("kind", [np.asarray, csr_array, pd.DataFrame, np.ndarray.tolist])
def test_partial_fit_takes_every_kind_of_matrix(kind):
    model = Estimator().partial_fit(kind(X[:1200]), kind(Y[:1200]))
    assert f1_score(Y[1200:], model.predict(kind(X[1200:])), average="micro") > 0.75


def test_regression_predicts_real_targets():
    targets = X[:, :2] * 10 + 3
    model = Estimator("isoup-mt", task="regression").partial_fit(X, targets)
    assert abs(model.predict(X) - targets).mean() < 0.7 * abs(targets.mean(0) - targets).mean()


@pytest.mark.parametrize(
    "arguments",
    [
        ({"a": np.inf}, ["x"]),
        ({"a": 1e31}, ["x"]),
        ({"a": 1}, {"x": 3}),
        ({"a": 1}, ["x"], -1),
        ({"a": [1]}, ["x"]),
    ],
)
def test_a_bad_example_is_refused_and_leaves_the_model_untouched(arguments):
    model = Estimator()
    with pytest.raises((ValueError, TypeError)):
        model.learn_one(*arguments)
    assert not model.labels and not model.model.featuriser.vocabulary


def test_a_saved_model_predicts_the_same(tmp_path):
    model = Estimator().partial_fit(X, Y)
    model.save(tmp_path / "model")
    assert (Estimator.load(tmp_path / "model").predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-1] + b"?", "damaged"),
        (lambda data: b"", "not a model"),
    ],
)
def test_a_damaged_model_file_is_refused(tmp_path, damage, message):
    path = tmp_path / "model"
    Estimator().partial_fit(X[:9], Y[:9]).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        Estimator.load(path)


def test_a_stored_model_never_causes_an_import():
    state = Estimator().model.state()
    about = from_array(state["about"])
    about["settings"]["learner"] = "this:Thing"
    with pytest.raises(UserError, match="pass --learner this:Thing"):
        Model.restore(state | {"about": to_array(about)})


@pytest.mark.parametrize("version", [1, FORMAT + 1])
def test_a_model_of_another_format_is_refused(version):
    state = Estimator().model.state()
    with pytest.raises(UserError, match=f"has format {version}"):
        Model.restore(state | {"about": to_array(from_array(state["about"]) | {"format": version})})
