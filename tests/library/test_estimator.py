import copy
import doctest
import pickle
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest
from river import metrics
from sklearn.datasets import make_multilabel_classification

from examples.logistic import Logistic
from isoup import Estimator
from isoup.learners.arrays import from_array, to_array
from isoup.learners.errors import UserError
from isoup.learners.model import FORMAT, Model
from isoup.learners.registry import LEARNERS

X, Y = make_multilabel_classification(1500, 30, n_classes=4, random_state=0)


@pytest.mark.parametrize("module", ["library.estimator", "sklearn", "river", "learners.featuriser.text"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(import_module(f"isoup.{module}"))
    assert attempted and not failed


@pytest.mark.parametrize("learner", LEARNERS)
def test_rivers_and_scikit_learns_methods_give_the_same_model(learner):
    one, many = Estimator(learner), Estimator(learner).partial_fit(X[:250], Y[:250])
    for x, y in zip(X[:250], Y[:250], strict=True):
        one.learn_one({column: value for column, value in enumerate(x) if value}, dict(enumerate(y)))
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
        fresh.predict_one(dict(x))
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


def test_regression_predicts_real_targets():
    targets = X[:, :2] * 10 + 3
    model = Estimator("isoup-mt", task="regression").partial_fit(X, targets)
    assert abs(model.predict(X) - targets).mean() < 0.7 * abs(targets.mean(0) - targets).mean()


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("learner", ["isoup", "htps", "brknn", Logistic])
def test_a_copy_goes_on_like_the_original_and_apart_from_it(learner, twin_of):
    def stream(model, rows):
        for x, y in zip(X[rows], Y[rows], strict=True):
            yield model.predict_proba_one(x)
            model.learn_one(x, y)

    model = Estimator(learner)
    list(stream(model, slice(100)))
    twin = twin_of(model)
    assert list(stream(twin, slice(100, 150))) == list(stream(model, slice(100, 150)))


def test_rows_learnt_in_the_order_of_their_labels_do_not_sway_a_later_question():
    model = Estimator()
    for x, y in sorted(zip(X.tolist(), Y.tolist(), strict=True), key=lambda row: row[1]):
        model.learn_one(x, y)
    assert [odds[True] for odds in model.predict_proba_one(X[0]).values()] == model.predict_proba(X[:1])[
        0
    ].tolist()


def test_threads_may_share_a_model():
    model = Estimator().partial_fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_proba, np.split(X, 100)))
    np.testing.assert_array_equal(np.concatenate(parts), model.predict_proba(X))


def test_only_known_labels_are_learnt_if_that_is_asked():
    model = Estimator(known_labels=["water"], only_known_labels=True)
    model.learn_one("tap", ["water", "typo"])
    model.partial_fit(["tap", "lamp"], [{"water": True, "other": True}, ["power"]])
    assert list(model.predict_one("tap")) == ["water"]


def test_a_model_of_ones_own_learner_opens_only_if_that_is_named(tmp_path):
    model = Estimator(Logistic, rate=0.5).partial_fit(X[:100], Y[:100])
    model.save(tmp_path / "model")
    for name in Logistic, "examples.logistic:Logistic":
        np.testing.assert_array_equal(
            Estimator.load(tmp_path / "model", name).predict_proba(X[:9]), model.predict_proba(X[:9])
        )
    with pytest.raises(UserError, match=r"pass learner='examples\.logistic:Logistic'"):
        Estimator.load(tmp_path / "model")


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
