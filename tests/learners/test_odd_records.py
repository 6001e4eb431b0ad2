"""One odd record does the papers' learners no lasting harm."""

import numpy as np
import pytest

from isoup import Estimator
from isoup.learners.registry import LEARNERS

PAPERS = [name for name in LEARNERS if name != "isoup"]
QUICK = {"ca-wnb": {"population": 10, "generations": 3}}
REGRESSORS = ["isoup-rt", "isoup-mt", "bag-rt", "bag-mt"]

random = np.random.default_rng(0)
X = random.normal(size=(2400, 6))
LABELS = [[name for name, value in zip("abc", row, strict=False) if value > 0.4] for row in X]
TARGETS = 20 + X[:, :2] * 3 + random.normal(size=(len(X), 2)) / 2


def tags(learner, odd_labels, at):
    model = Estimator(learner, **QUICK.get(learner, {}))
    for number, (x, labels) in enumerate(zip(X[:1100], LABELS, strict=False)):
        model.learn_one(dict(enumerate(x)), labels + odd_labels * (number == at))
    return [{name for name, on in model.predict_one(dict(enumerate(x))).items() if on} for x in X[2000:]]


def f1(tagged):
    pairs = list(zip(tagged, LABELS[2000:], strict=True))
    return sum(2 * len(tags & set(truth)) for tags, truth in pairs) / sum(len(a) + len(b) for a, b in pairs)


@pytest.mark.parametrize("learner", PAPERS)
def test_a_label_seen_once_is_not_put_on_other_records(learner):
    assert np.mean(["typo" in each for each in tags(learner, ["typo"], 1099)]) <= 0.01


@pytest.mark.parametrize("learner", PAPERS)
def test_a_record_with_a_thousand_stray_labels_costs_no_accuracy(learner):
    assert (
        f1(tags(learner, [f"stray {number}" for number in range(1000)], 900))
        > f1(tags(learner, [], 0)) - 0.03
    )


def test_records_with_that_many_labels_are_learnt_if_they_keep_coming():
    model, many = Estimator("brknn"), [f"label {number}" for number in range(300)]
    model.partial_fit(np.ones((200, 1)), [["a"]] * 200).partial_fit(np.full((30, 1), 2), [many] * 30)
    assert model.predict([[2]]).sum() == 300


def late_error(learner, targets):
    model = Estimator(learner, task="regression").partial_fit(X[:2000], targets[:2000])
    return abs(model.predict(X[2000:]) - targets[2000:]).mean(axis=0)


@pytest.mark.parametrize("at", [0, 1, 7, 8, 1000, 1999])
@pytest.mark.parametrize("learner", REGRESSORS)
def test_a_wild_target_leaves_no_lasting_error(learner, at):
    odd = TARGETS.copy()
    odd[at, 0] = -99_999_999
    assert (late_error(learner, odd) < 1.25 * late_error(learner, TARGETS)).all()


def test_wild_targets_that_keep_coming_are_learnt():
    shifted = TARGETS + 1e5 * (np.arange(len(X)) >= 500)[:, None]
    assert (late_error("isoup-mt", shifted) < 1e3).all()


def test_a_wild_target_gives_the_same_scores_in_any_batches():
    odd = TARGETS[:300].copy()
    odd[[2, 100], [0, 1]] = 1e9
    whole, cut = (Estimator("bag-mt", task="regression") for _ in range(2))
    whole.partial_fit(X[:300], odd)
    for start in range(0, 300, 5):
        cut.partial_fit(X[start : start + 5], odd[start : start + 5])
    np.testing.assert_array_equal(whole.predict(X), cut.predict(X))
