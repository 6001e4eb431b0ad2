import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import f1_score

from isoup.learners.arrays import pack, unpack
from isoup.learners.contract import LEARN, SCORE
from isoup.learners.decision import SUGGESTED, TAGGED, DecisionRule
from tests.fixtures.batches import answers_of

RULES = ["auto", "per-label", "cardinality", "precision=0.8", 0.3]


def calibrated(rows=6000, centres=(-1, -2, -3, -4), seed=0):
    random = np.random.default_rng(seed)
    scores = 1 / (1 + np.exp(-random.normal(centres, 1.5, (rows, len(centres)))))
    return scores.astype(np.float32), (random.random(scores.shape) < scores).astype(np.float32)


def decide(rule, scores, truth, bit=TAGGED):
    answers = answers_of(scores, truth, np.zeros(scores.shape, bool))
    rule.add_labels(scores.shape[1])
    rule.apply(*answers[:4], np.full(len(scores), SCORE | LEARN, np.uint8))
    return answers.decisions.reshape(scores.shape) & bit > 0


def best_in_hindsight(scores, truth):
    return max(f1_score(truth.ravel(), scores.ravel() >= cut) for cut in np.arange(0.02, 0.9, 0.02))


def test_a_number_tags_from_that_score_up():
    scores = np.array([[0.29, 0.3, 0.31]], np.float32)
    assert decide(DecisionRule(0.3), scores, np.zeros_like(scores)).tolist() == [[False, True, True]]


def test_scores_from_before_any_learning_tag_nothing_and_do_not_move_the_threshold():
    (scores, truth), threshold = calibrated(1300), DecisionRule("auto")
    blind = answers_of(np.full((1000, 4), 0.5), truth[300:])
    threshold.add_labels(4)
    for mode in (SCORE, LEARN):
        threshold.apply(*blind[:4], np.full(1000, mode, np.uint8))
    assert not (blind.decisions & TAGGED).any()
    f1 = f1_score(truth[:300], decide(threshold, scores[:300], truth[:300]), average="micro")
    assert f1 > best_in_hindsight(scores[:300], truth[:300]) - 0.04


def test_with_no_past_scores_a_row_gets_the_labelset_with_the_best_expected_f1():
    scores = np.array([[0.5, 0.5, 0.5, 0.5], [0.3, 0.25, 0.02, 0.01]], np.float32)
    assert decide(DecisionRule("auto"), scores, np.ones_like(scores))[1].tolist() == [
        True,
        True,
        False,
        False,
    ]


def test_the_first_rows_of_a_wide_stream_are_not_given_every_label():
    scores = np.random.default_rng(0).uniform(0.001, 0.002, (2, 1000)).astype(np.float32).repeat(2, 0)
    assert not decide(DecisionRule("auto"), scores, np.eye(4, 1000, dtype=np.float32)).any()


def test_labels_that_always_score_alike_are_still_tagged():
    scores, truth = (np.repeat(column, 2, axis=1) for column in calibrated(centres=[0]))
    f1 = f1_score(truth, decide(DecisionRule("auto"), scores, truth), average="micro")
    assert f1 > best_in_hindsight(scores, truth) - 0.01


def test_auto_comes_near_the_best_threshold_in_hindsight():
    scores, truth = calibrated()
    f1 = f1_score(truth, decide(DecisionRule("auto"), scores, truth), average="micro")
    assert f1 > best_in_hindsight(scores, truth) - 0.01


def test_auto_follows_drift():
    scores, truth = calibrated(12_000)
    scores[4000:] /= 5
    decisions = decide(DecisionRule("auto"), scores, truth)
    f1 = f1_score(truth[-4000:], decisions[-4000:], average="micro")
    assert f1 > best_in_hindsight(scores[-4000:], truth[-4000:]) - 0.02


def test_cardinality_tags_as_often_as_labels_are_true():
    scores, truth = calibrated()
    assert decide(DecisionRule("cardinality"), scores, truth).sum() == approx(truth.sum(), rel=0.04)


@pytest.mark.parametrize("power", [0.5, 1, 2], ids=["overconfident", "calibrated", "underconfident"])
def test_a_precision_rule_tags_surely_and_suggests_the_next_best(power):
    scores, truth = calibrated(centres=(1, -1, -2, -3))
    tagged, suggested = (
        decide(DecisionRule("precision=0.9"), scores**power, truth, bit)[500:] for bit in (TAGGED, SUGGESTED)
    )
    assert 0.88 < truth[500:][tagged].mean() < 0.95
    assert not (tagged & suggested).any() and (tagged | suggested).any(1).all()
    assert (
        f1_score(truth[500:], tagged | suggested, average="micro") > best_in_hindsight(scores, truth) - 0.02
    )


def test_per_label_raises_macro_f1():
    scores, truth = calibrated(centres=(1, -1, -4, -5))
    auto, own = (
        f1_score(truth, decide(DecisionRule(rule), scores, truth), average="macro") for rule in RULES[:2]
    )
    assert own > auto + 0.02


def test_per_label_does_not_flood_rows_with_a_rare_label_that_cannot_be_predicted():
    scores, truth = calibrated()
    random = np.random.default_rng(1)
    scores[:, -1], truth[:, -1] = random.uniform(0.005, 0.015, 6000), random.random(6000) < 0.01
    assert decide(DecisionRule("per-label"), scores, truth)[:, -1].mean() < 0.02


@pytest.mark.parametrize("rule", RULES)
def test_a_rows_own_labels_do_not_reach_its_decision(rule):
    scores, truth = calibrated(70)
    for row in range(70):
        flipped = truth.copy()
        flipped[row:] = 1 - flipped[row:]
        assert (decide(DecisionRule(rule), scores, flipped) == decide(DecisionRule(rule), scores, truth))[
            : row + 1
        ].all()


@pytest.mark.parametrize("rule", RULES)
def test_saving_and_loading_changes_nothing(rule):
    scores, truth = calibrated(600)
    first, second = DecisionRule(rule), DecisionRule(rule)
    decide(first, scores[:333], truth[:333])
    second.load(unpack(pack(first.state())))
    assert (
        decide(second, scores[333:], truth[333:]) == decide(DecisionRule(rule), scores, truth)[333:]
    ).all()


@pytest.mark.parametrize("old", RULES)
def test_the_rule_may_change_on_loading(old):
    scores, truth = calibrated(3000)
    first, fixed, auto = DecisionRule(old), DecisionRule(0.9), DecisionRule("auto")
    decide(first, scores, truth)
    for threshold in (fixed, auto):
        threshold.load(unpack(pack(first.state())))
    assert (decide(fixed, scores, truth) == (scores >= 0.9)).all()
    assert (
        f1_score(truth, decide(auto, scores, truth), average="micro")
        > best_in_hindsight(scores, truth) - 0.01
    )
