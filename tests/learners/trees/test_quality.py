"""What the learners are for: accuracy on public and generated streams, drift, late labels."""

from functools import cache, partial

import numpy as np
import pytest

from benchmarks import accuracy
from benchmarks.accuracy import ISOUP, NO_DRIFT, NO_SPLITS, PLAIN, f1_over, measures, windows
from isoup.learners.contract import FOLLOWS, SCORE
from isoup.learners.model import Model
from isoup.learners.settings import ModelSettings, Task
from isoup.producers.generate import GeneratedStream, Shape
from tests.learners.trees.rig import error, make, predict, run, tree, words

slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def load(dataset):
    return cache(partial(accuracy.read, dataset("20NG-F.arff").parent))


def f1(settings, records):
    return measures(settings, records)["f1_micro"]


@pytest.mark.parametrize(
    ("name", "least_f1", "most_ranking_loss"),
    [
        ("20ng", 0.81, 0.046),
        ("enron", 0.59, 0.087),
        slow("imdb", 0.39, 0.149),
        ("ohsumed", 0.56, 0.105),
        ("slashdot", 0.55, 0.098),
        ("tmc", 0.72, 0.038),
    ],
)
def test_isoup_on_text(load, name, least_f1, most_ranking_loss):
    result = measures(ISOUP, load(name))
    assert result["f1_micro"] >= least_f1
    assert result["ranking_loss"] <= most_ranking_loss
    assert result["f1_micro"] >= f1(NO_DRIFT, load(name)) - 0.005


@pytest.mark.parametrize(("name", "least_f1"), [("yeast", 0.65), ("emotions", 0.67), ("scene", 0.72)])
def test_isoup_on_dense_sets(load, name, least_f1):
    assert f1(ISOUP, load(name)) >= least_f1


@pytest.mark.parametrize("options", [{"shuffle": 1}, {"label_delay": 1000}])
@pytest.mark.parametrize("name", ["enron", "slashdot", *map(slow, ["20ng", "imdb", "ohsumed", "tmc"])])
def test_isoup_is_no_worse_than_logistic_regression(load, name, options):
    assert f1(ISOUP, load(name, **options)) >= f1(PLAIN, load(name, **options))


def test_shuffled_labels_teach_no_more_than_their_frequencies(load):
    order = np.random.default_rng(0).permutation
    records = accuracy.with_labels(
        load("slashdot"), lambda labels: [labels[row] for row in order(len(labels))]
    )
    assert f1(ISOUP, records) <= f1(ModelSettings("isoup-rt", {"max_depth": 0}), records) + 0.01


@pytest.mark.parametrize(
    ("name", "regression_tree", "model_tree"),
    [("20ng", 0.163, 0.43), ("enron", 0.243, 0.367), ("slashdot", 0.136, 0.255), ("tmc", 0.363, 0.518)],
)
def test_the_papers_trees_keep_their_accuracy(load, name, regression_tree, model_tree):
    """Within .01 of benchmarks/papers.md, which is above MOA's on every set."""
    for learner, least in ("isoup-rt", regression_tree), ("isoup-mt", model_tree):
        assert measures(ModelSettings(learner, threshold=0.5), load(name))["accuracy"] >= least


@pytest.mark.parametrize(("name", "share"), [("enb", 0.5), ("wq", 1.0)])
def test_the_model_tree_beats_the_running_mean(load, name, share):
    records = load(name, shuffle=1)
    y = np.array([list(record["targets"].values()) for record in records if "targets" in record])
    running_mean = y.cumsum(0)[:-1] / np.arange(1, len(y))[:, None]
    mae = measures(ModelSettings("isoup-mt", task=Task.REGRESSION), records)["mae"]
    assert mae < share * abs(y[1:] - running_mean).mean()


def test_the_tree_matters_where_rules_differ_by_region():
    records = list(GeneratedStream(Shape(rows=20_000, regions=4)).records())
    assert f1(ISOUP, records) >= f1(NO_SPLITS, records) + 0.1


def test_isoup_reports_moved_labels_and_recovers(load):
    steady = load("tmc", limit=18_000)
    moved = windows(ISOUP, accuracy.moved_labels(steady, 14_000))
    assert f1_over(moved[16:]) >= 0.93 * f1_over(windows(ISOUP, steady)[16:])
    assert 14_000 < next(event["offset"] for report in moved for event in report["drift"]) < 14_200


def test_only_the_stale_subtree_is_replaced():
    random = np.random.default_rng(0)
    x, learner = np.c_[words(random, 24_000, 3, 0.5), random.random(24_000) < 0.1], make("isoup-rt")
    rare, late = x[:, 3] > 0, np.arange(24_000) >= 12_000
    y = np.c_[np.where(rare, np.where(late, x[:, 2], x[:, 1]), x[:, 0]), np.outer(rare, np.ones(5))]
    y = np.c_[y, random.random((24_000, 24)) < 0.5]
    scores, drift = run(learner, x, y)
    assert 12_000 < np.flatnonzero(drift)[0] < 16_000
    assert error(scores[late & ~rare, 0], y[late & ~rare, 0]) < 1e-6
    assert error(scores[-2000:, 0], y[-2000:, 0]) < 1e-6
    assert tree(learner)[0]["column"] == 3


def test_adwin_bagging_replaces_its_members_after_a_change():
    x = words(np.random.default_rng(0), 6000, 4, 0.5)
    y = np.where(np.arange(6000)[:, None] < 3000, x[:, :2], 1 - x[:, :2])
    scores, drift = run(make("adwin-htps", buffer=200, members=3, max_depth=0), x, y)
    kept = run(make("htps", buffer=200, max_depth=0), x, y).scores
    assert 3000 < np.flatnonzero(drift)[0] < 3200
    assert error(scores[4000:], y[4000:]) < 0.7 * error(kept[4000:], y[4000:])


def test_a_question_that_does_not_follow_on_is_not_swayed_by_the_last_rows():
    random = np.random.default_rng(0)
    y = np.eye(4)[np.arange(4000) // 100 % 4]
    x, learner = random.random((4000, 40)) < 0.1 + 0.25 * np.repeat(y, 10, axis=1), make("isoup")
    run(learner, x, y)
    swayed = run(learner, x[:400], y[:400], mode=SCORE | FOLLOWS).scores
    assert error(predict(learner, x[:400], 4), y[:400]) < 0.6 * error(swayed, y[:400])


@pytest.mark.parametrize("name", ["isoup", "isoup-mt", "bag-mt"])
def test_the_strongest_column_is_the_one_that_decides(name):
    x, learner = words(np.random.default_rng(0), 1000), make(name, max_depth=0)
    run(learner, x, x[:, [5, 2]])
    assert [columns[0][0] for columns in learner.describe(3)["strongest"]] == [5, 2]


@pytest.mark.slow
def test_a_growing_vocabulary_stays_under_the_budget():
    settings, reports = ModelSettings(max_mb=32.0), []
    records = GeneratedStream(Shape(rows=500_000, new_words=2)).records()
    model = Model(settings)
    accuracy.evaluate(accuracy.Prequential(model), records, on_report=reports.append)
    assert max(report["model_mb"] for report in reports) <= 32
    assert f1_over(reports[-50:]) >= f1_over(reports[20:70]) - 0.01
