import pytest
from river import checks, compose, datasets, evaluate, feature_extraction, metrics, preprocessing
from sklearn.datasets import make_multilabel_classification, make_regression

from isoup.river import Classifier, Regressor

TICKETS = [
    (f"the {'tap drips' if row % 2 else 'lamp flickers'} in room {row}", {0: row % 2 == 1, 1: row % 2 == 0})
    for row in range(200)
]


class Generated(list):
    """Stands in for the multi-label dataset of River's checks, which River would download."""

    def __init__(self):
        x, y = make_multilabel_classification(600, 30, n_classes=4, random_state=0)
        for features, labels in zip(x.tolist(), y.astype(bool).tolist(), strict=True):
            self.append(
                (
                    {f"x{at}": value for at, value in enumerate(features)},
                    dict(zip("abcd", labels, strict=True)),
                )
            )

    def take(self, count):
        return self[:count]


@pytest.mark.parametrize("model", [Classifier(), Classifier("htps"), Regressor()], ids=str)
def test_rivers_checks(model, monkeypatch):
    monkeypatch.setattr(datasets, "Music", Generated)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


def f1():
    return metrics.multioutput.MicroAverage(metrics.F1())


@pytest.mark.parametrize("delay", [None, 20])
def test_progressive_validation_in_a_pipeline(delay):
    pipeline = preprocessing.StandardScaler() | Classifier()
    assert evaluate.progressive_val_score(Generated(), pipeline, f1(), delay=delay).get() > 0.65


@pytest.mark.parametrize("steps", [[], [feature_extraction.TFIDF()]])
def test_texts_are_taken_raw_or_transformed(steps):
    assert evaluate.progressive_val_score(TICKETS, compose.Pipeline(*steps, Classifier()), f1()).get() > 0.95


def test_answers_have_the_keys_that_were_given():
    model = Classifier()
    for text, labels in TICKETS:
        model.learn_one(text, labels | {("a", 1): False, "2": False})
    assert model.predict_one("tap drips") == {0: True, 1: False, ("a", 1): False, "2": False}
    assert list(model.predict_proba_one("tap drips")) == [0, 1, ("a", 1), "2"]


def test_a_label_may_first_appear_during_validation():
    rows = [
        (text, labels | ({"new": True} if row == 99 else {})) for row, (text, labels) in enumerate(TICKETS)
    ]
    assert evaluate.progressive_val_score(rows, Classifier(), f1()).get() > 0.95


def test_regression():
    x, y = make_regression(2000, 5, n_targets=2, noise=5, random_state=0)
    rows = [
        (dict(enumerate(features)), dict(enumerate(targets))) for features, targets in zip(x, y, strict=True)
    ]
    error = evaluate.progressive_val_score(rows, Regressor(), metrics.multioutput.MicroAverage(metrics.MAE()))
    assert error.get() < 0.25 * abs(y).mean()
