"""What goes wrong in MOA's and River's iSOUP-Trees."""

import numpy as np
import pytest
from scipy import sparse

from isoup.learners.arrays import pack, unpack
from tests.learners.trees.rig import error, make, predict, run, tree, words

LINEAR = ["isoup", "isoup-mt"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_constant_target_neither_stops_a_split_nor_causes_one(random, task):
    x, learner = words(random, 8000), make("isoup-rt", task)
    run(learner, x, np.c_[x[:, 3], np.zeros(8000), np.ones(8000)])
    assert [node["column"] for node in tree(learner)] == [3, None, None]


def test_a_word_in_one_row_of_a_hundred_is_split_on_and_its_absence_is_zero(random):
    x, learner = words(random, 2000, share=0.01), make("isoup-rt")
    run(learner, x, x[:, 7:8])
    assert tree(learner)[0]["column"] == 7
    assert predict(learner, np.eye(20)[[7, 8]], 1).ravel().tolist() == [1, 0]


def test_an_absent_word_is_not_a_missing_one(random):
    x, learner = words(random, 1000, share=0.8), make("isoup-rt")
    run(learner, x, x[:, :1])
    assert predict(learner, np.array([[0.0, 1], [np.nan, 1]]), 1).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_one_wild_value_does_not_ruin_the_model(random, name, value):
    x = random.normal(size=(1500, 4))
    y = x[:, :2] > 0
    clean = run(make(name, max_depth=0), x, y).scores
    x[100, 0] = value
    assert error(run(make(name, max_depth=0), x, y).scores[1000:], y[1000:]) < 1.2 * error(
        clean[1000:], y[1000:]
    )


@pytest.mark.parametrize("name", [*LINEAR, "isoup-rt"])
def test_an_unknown_label_is_not_taken_as_absent(random, name):
    x = words(random, 1500)
    y = np.c_[x[:, 0], np.where(random.random(1500) < 0.1, 1, np.nan)]
    scores = run(make(name), x, y).scores[1000:]
    assert error(scores[:, 0], y[1000:, 0]) < 0.02
    assert scores[:, 1].mean() > 0.9


@pytest.mark.parametrize("name", LINEAR)
def test_long_documents_do_not_diverge(random, name):
    y = random.random((600, 2)) < 0.5
    x = random.random((600, 4000)) < 0.3 + 0.3 * np.repeat(y, 2000, axis=1)
    assert error(run(make(name, max_depth=0), x, y).scores[300:], y[300:]) < 0.1  # guessing gives 0.25


@pytest.mark.parametrize("name", LINEAR)
def test_the_units_of_features_do_not_matter(random, name):
    x = random.normal(size=(1000, 4))
    y = x[:, :2] + x[:, 2:] > 0
    scaled, raw = (
        run(make(name), each, y).scores for each in (x, x * [1e9, 1e-9, 3, 1] + [0, 0, 1.7e9, -50])
    )
    assert error(raw[500:], y[500:]) == pytest.approx(error(scaled[500:], y[500:]), abs=0.01)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e25, 0), (1, 1e5)])
def test_the_units_of_targets_do_not_matter(random, scale, offset):
    x = random.normal(size=(1500, 3))
    y, learner = (
        np.c_[(x[:, 0] > 0) * scale + offset, random.normal(size=1500)],
        make("isoup-mt", "regression"),
    )
    scores = run(learner, x, y).scores
    assert tree(learner)[0]["column"] == 0
    assert abs(scores - y)[1000:, 0].mean() < 0.15 * scale


def test_bag_members_draw_their_own_poisson_weights(random):
    x, totals = words(random, 2500), []
    for seed in range(2):
        learner = make("bag-rt", seed=seed, max_depth=0, members=30)
        run(learner, x, x[:, :1])
        totals += [tree(learner, member)[0]["examples"] for member in range(30)]
    assert totals[:30] != totals[30:]
    assert np.mean(totals) == pytest.approx(2500, abs=25)
    assert np.std(totals) == pytest.approx(50, rel=0.3)


@pytest.mark.parametrize("name", ["isoup", "isoup-rt", "bag-mt", "adwin-htps"])
def test_at_the_budget_it_keeps_learning_whatever_the_batches(random, name):
    x = sparse.hstack([words(random, 9000, 8), sparse.random(9000, 2000, 0.004, rng=random)]).tocsr()
    y = np.where(np.arange(9000)[:, None] < 3000, x[:, :2].toarray(), x[:, 2:4].toarray())
    settings = {"max_mb": 1.0, "tie": 0.5, "grace": 50} | ({"buffer": 200} if "htps" in name else {})
    learner, parts = make(name, **settings), []
    for start in range(0, 9000, 750):
        parts.append(run(learner, x[start : start + 750], y[start : start + 750]).scores)
        assert learner.nbytes - 2008 * learner.column_bytes(2) <= 500_000
        state, learner = pack(learner.state()), make(name, **settings)
        learner.load(unpack(state))
    assert np.array_equal(np.concatenate(parts), run(make(name, **settings), x, y).scores)
    assert error(parts[-1], y[-750:]) < 0.8 * y[-750:].var()


def test_a_large_tree_shrinks_to_a_smaller_budget_and_to_more_labels(random):
    x, large = words(random, 20_000), make("isoup-mt", tie=1, grace=20)
    run(large, x, np.c_[x[:, 0], random.random(20_000) < 0.5])
    small = make("isoup-mt", max_mb=1.0)
    small.load(large.state())
    assert len(tree(small)) < len(tree(large)) / 2
    assert error(predict(small, x, 100)[:, 0], x[:, 0]) < 0.01
    assert small.nbytes <= 505_000


def test_a_branch_on_a_forgotten_column_gives_way_and_the_rest_is_renumbered(random):
    x, learner = words(random, 6000, 4), make("isoup-rt", tie=1)
    run(learner, x, x[:, 1:3])
    learner.keep_columns(np.array([2, 3], np.int32))
    assert predict(learner, np.eye(2), 2).round(3).tolist() == [[0, 1], [0, 0]]
