import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

from isoup.learners.evaluation.measures import MEASURES, merge
from isoup.learners.evaluation.tally import Tally
from isoup.learners.settings import Task
from tests.fixtures.batches import answers_of


def summary(scores, truth, task=Task.CLASSIFICATION):
    scores, truth = np.array(scores, np.float32), np.array(truth, np.float32)
    tally = Tally(task)
    tally.add(answers_of(scores, truth), np.arange(truth.shape[1]))
    return tally.summary([f"label {index}" for index in range(truth.shape[1])])


def random_rows(seed, rows, labels):
    """Scores with ties, and with confident mistakes."""
    random = np.random.default_rng(seed)
    truth = random.random((rows, labels)) < 0.3
    scores = 1 / (1 + np.exp(-random.normal(3 * truth - 2, 4)))
    return np.where(random.random(scores.shape) < 0.3, scores.round(1), scores).astype(np.float32), truth


def exact_log_loss(scores, truth):
    with np.errstate(divide="ignore"):
        terms = -np.log(np.where(truth, scores, 1 - scores.astype(float)))
    return np.minimum(terms, np.log(len(truth))).mean()


@given(st.integers(0, 999), st.integers(2, 120), st.integers(2, 9))
def test_measures_equal_scikit_learns(seed, rows, labels):
    scores, truth = random_rows(seed, rows, labels)
    tagged = scores >= 0.5
    used, empty = np.flatnonzero((truth | tagged).any(0)), np.mean(~(truth | tagged).any(1))
    if not len(used):
        return
    precision, recall, _, _ = metrics.precision_recall_fscore_support(
        truth, tagged, average="samples", zero_division=0
    )
    precision, recall = precision + empty, recall + empty
    expected = {
        "accuracy": metrics.jaccard_score(truth, tagged, average="samples", zero_division=1),
        "f1_example": 2 * precision * recall / (precision + recall or 1),
        "hamming_score": 1 - metrics.hamming_loss(truth, tagged),
        "ranking_loss": metrics.label_ranking_loss(truth, scores),
        "average_precision": metrics.label_ranking_average_precision_score(truth, scores),
        "subset_accuracy": metrics.accuracy_score(truth, tagged),
    }
    best_first = np.take_along_axis(truth, np.lexsort((truth, -scores)), 1)  # ties count against the model
    expected |= {f"precision_at_{k}": best_first[:, :k].sum(1).mean() / k for k in (1, 3, 5)}
    for average in ("macro", "micro"):
        found = metrics.precision_recall_fscore_support(
            truth, tagged, labels=used, average=average, zero_division=0
        )
        expected |= {f"{name}_{average}": value for name, value in zip(("precision", "recall", "f1"), found)}  # noqa: B905
    measures = summary(scores, truth)["measures"]
    assert measures.pop("log_loss") == approx(exact_log_loss(scores, truth), rel=1e-3)
    assert measures == approx(expected)


@given(st.integers(0, 999), st.lists(st.integers(0, 400), max_size=6))
def test_parts_merge_to_the_whole_also_through_json(seed, cuts):
    scores, truth = random_rows(seed, 400, 5)
    parts = zip(np.split(scores, sorted(cuts)), np.split(truth, sorted(cuts)), strict=True)
    merged = merge(orjson.loads(orjson.dumps(summary(*part))) for part in parts)
    whole = summary(scores, truth)
    assert merged["measures"] == approx(whole["measures"], rel=1e-9)
    assert (merged["examples"], merged["labels"]) == (400, whole["labels"])


def test_log_loss_is_within_a_thousandth_when_all_terms_lie_around_the_cap():
    scores = np.exp(-np.log(5000) * np.random.default_rng(0).uniform(0.997, 1.003, (5000, 1)))
    truth = np.ones((5000, 1), bool)
    assert summary(scores, truth)["measures"]["log_loss"] == approx(exact_log_loss(scores, truth), rel=1e-3)


@pytest.mark.parametrize("truth", [[[1, 0, 0], [0, 0, 0], [1, 1, 0]], [[0, 0, 0], [0, 0, 0]]])
def test_a_perfect_tagger_scores_one(truth):
    measures = summary(truth, truth)["measures"]
    assert (measures.pop("ranking_loss"), measures.pop("log_loss")) == (0, 0)
    assert {value for name, value in measures.items() if "_at_" not in name} == {1}


def test_unknown_labels_are_left_out():
    scores, truth = random_rows(1, 50, 4)
    partly = np.column_stack([truth[:, :3], np.full(50, np.nan)])
    assert summary(scores, partly) == summary(scores[:, :3], truth[:, :3])


def test_a_true_label_without_a_score_is_missed():
    assert summary([[0.9, np.nan]], [[1, 1]])["measures"]["recall_micro"] == 0.5


@given(st.integers(0, 999))
def test_a_label_without_a_score_counts_as_zero(seed):
    scores, truth = random_rows(seed, 60, 7)
    low = scores < 0.2
    sparse, dense = summary(np.where(low, np.nan, scores), truth), summary(np.where(low, 0, scores), truth)
    assert (sparse["measures"], sparse["labels"]) == (approx(dense["measures"]), dense["labels"])


def test_a_summary_of_very_many_labels_lists_the_commonest_and_measures_them_all():
    scores, truth = random_rows(0, 12, 7000)
    found = summary(scores, truth)
    assert len(found["labels"]) == 1000
    used = np.flatnonzero((truth | (scores >= 0.5)).any(0))
    for average in ("macro", "micro"):
        f1 = metrics.f1_score(truth, scores >= 0.5, labels=used, average=average)
        assert found["measures"][f"f1_{average}"] == merge([found])["measures"][f"f1_{average}"] == approx(f1)


def test_no_rows_give_null_measures():
    assert summary(np.zeros((0, 2)), np.zeros((0, 2)))["measures"] == dict.fromkeys(
        MEASURES[Task.CLASSIFICATION]
    )


def test_regression_measures_equal_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.normal([5, 500], [1, 100], (80, 2)).astype(np.float32)
    scores = (truth + random.normal(0, [0.5, 10], truth.shape)).astype(np.float32)
    running = np.vstack([[0, 0], np.cumsum(truth, 0, float)[:-1] / np.arange(1, 80)[:, None]])
    errors = [
        metrics.mean_absolute_error(truth, guess, multioutput="raw_values") for guess in (scores, running)
    ]
    assert summary(scores, truth, Task.REGRESSION)["measures"] == approx(
        {
            "mae": errors[0].mean(),
            "rmse": metrics.mean_squared_error(truth, scores) ** 0.5,
            "relative_mae": (errors[0] / errors[1]).mean(),
        },
        rel=1e-5,
    )
