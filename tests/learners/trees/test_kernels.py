"""Each kernel against a slow, obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr, expit
from sklearn.linear_model import LogisticRegression

from isoup.learners.compiling import compiled
from isoup.learners.contract import LEARN
from isoup.learners.default import blend
from isoup.learners.trees import drift, lanes
from isoup.learners.trees.tables import Tables
from tests.learners.trees.rig import batch, make, predict, run, tree, words

seeds = st.integers(0, 2**32 - 1)


@compiled
def elementwise(row, out):
    for block in range(-(-len(row) // lanes.LANES)):
        x = lanes.read_block(row, block)
        lanes.write_block(out[0, : len(row)], block, lanes.exp(x))
        lanes.write_block(out[1, : len(row)], block, lanes.log(lanes.absolute(x)))
        lanes.write_block(out[2, : len(row)], block, lanes.rough_log(lanes.absolute(x)))


@given(seeds, st.integers(1, 70))
def test_lane_functions_match_numpy_and_stay_inside_the_row(seed, length):
    x, out = np.random.default_rng(seed).uniform(-50, 50, length).astype("f4"), np.zeros((3, 90), "f4")
    elementwise(x, out)
    assert_allclose(out[0, :length], np.exp(x), rtol=1e-5)
    assert_allclose(out[1, :length], np.log(abs(x)), atol=1e-5)
    assert_allclose(out[2, :length], np.log(abs(x)), atol=0.031)
    assert not out[:, length:].any()


def best_split(x, y, weights, impurity):
    """Tries every value of every column, leaving out the rows that miss it."""

    def cost(rows):
        return weights[rows].sum() * impurity(y[rows], weights[rows]).sum()

    merits = {}
    for column, values in enumerate(x.T):
        known = ~np.isnan(values)
        for cut in np.unique(values[known])[:-1]:
            merits[column, cut] = cost(known) - cost(values <= cut) - cost(values > cut)
    return merits


def variance(y, weights):
    return np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)


def entropy(y, weights):
    share = np.average(y, 0, weights).clip(0, 1)
    return entr(share) + entr(1 - share)


@pytest.mark.parametrize(("name", "impurity"), [("isoup-rt", variance), ("htps", entropy)])
@given(seeds)
def test_the_split_is_the_best_of_all(name, impurity, seed):
    random = np.random.default_rng(seed)
    x = random.choice([-2, -0.5, 0, 0, 0, 1, 3, 7, np.nan], (150, 5))
    y, weights = (random.random((150, 19)) < 0.3).astype(float), random.integers(1, 4, 150)
    learner = make(name, grace=int(weights.sum()), tie=1, delta=0.5)
    run(learner, x, y, weights=weights)
    root, left, right = tree(learner)
    merits = best_split(x, y, weights, impurity)
    assert merits[root["column"], root["cut"]] == pytest.approx(max(merits.values()), rel=1e-3)
    values = x[:, root["column"]]
    for leaf, rows in (left, values <= root["cut"]), (right, values > root["cut"]):
        assert leaf["examples"] == weights[rows].sum()
        assert_allclose(leaf["means"], np.average(y[rows], 0, weights[rows]), atol=1e-5)


@given(seeds)
def test_sums_stay_exact_with_more_values_than_cuts(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(200, 1)) * (random.random((200, 1)) < 0.7)
    y = x > random.normal(0, 0.5) + random.normal(0, 0.3, (200, 2))
    learner = make("isoup-rt", cuts=4, tie=1)
    run(learner, x, y)
    root, left, _ = tree(learner)
    assert_allclose(left["means"], y[x[:, 0] <= root["cut"]].mean(0), atol=1e-5)


@given(seeds, st.integers(1, 20), st.sampled_from([0.2, 256.0]))
def test_runs_of_bins_stay_ordered_and_apart_and_every_pair_stays_unique(seed, cuts, max_mb):
    random = np.random.default_rng(seed)
    x = random.choice([1, np.nan, *random.normal(size=30)], (1500, 300)) * (random.random((1500, 300)) < 0.05)
    x[:, 40:][np.isnan(x[:, 40:])] = 0
    learner = make("bag-mt", members=2, cuts=cuts, max_mb=max_mb, tie=1, grace=100)
    run(learner, x, random.random((1500, 3)) < 0.5)
    pairs, bins = learner.tables["pairs"][1:], learner.tables["bins"]
    assert len(set(pairs[["leaf", "column"]].tolist())) == len(pairs) > 0
    for number, first in enumerate(pairs["first_bin"], 1):
        if first:
            own = bins[first : first + bins["length"][first]]
            assert (own["pair"] == number).all() and (np.diff(own["cut"]) > 0).all() and len(own) <= cuts + 2
            assert own["count"].sum() <= learner.tables["nodes"]["observed"][pairs["leaf"][number - 1]]


def test_a_clear_winner_splits_at_once_and_twins_wait_for_the_tie_bound():
    x = words(np.random.default_rng(0), 3400, 3)
    clear, twins = make("isoup-rt"), make("isoup-rt")
    run(clear, x[:199], x[:199, :1])
    assert len(tree(clear)) == 1
    run(clear, x[199:200], x[199:200, :1])
    assert tree(clear)[0]["column"] == 0
    x[:, 1] = x[:, 0]  # sqrt(ln(1e7) / 2n) falls below 0.05 at n = 3,224
    run(twins, x[:3399], x[:3399, :1])
    assert len(tree(twins)) == 1
    run(twins, x[3399:], x[3399:, :1])
    assert len(tree(twins)) == 3


@given(seeds)
def test_the_adaptive_perceptron_matches_its_twin(seed):
    random = np.random.default_rng(seed)
    x = words(random, 150, 6)
    y = np.maximum(x[:, :3], random.random((150, 3)) < 0.2)
    weights, mean, errors, expected, decided = np.zeros((7, 3)), np.zeros(3), np.zeros((2, 3)), [], []
    for seen, (row, target) in enumerate(zip(np.c_[x, np.ones(150)], y, strict=True), 1):
        answers = np.array([(row @ weights).clip(0, 1), mean])
        expected.append(np.where(errors[0] < errors[1], *answers))
        decided.append(abs(errors[0] - errors[1]) > 1e-4)
        errors = 0.95 * errors + abs(answers - target)
        weights += 0.2 * np.outer(row, target - row @ weights) / (row @ row)
        mean = mean + (target - mean) / seen
    scores, decided = run(make("isoup-mt"), x, y).scores, np.array(decided)
    assert_allclose(scores[decided], np.array(expected)[decided], atol=1e-4)


@given(seeds)
def test_plain_logistic_regression_matches_its_twin(seed):
    random = np.random.default_rng(seed)
    x, y = words(random, 60, 8, 0.5), random.random((60, 16)) < 0.4
    means, variances, expected = np.zeros((9, 16)), np.repeat([[20.0]] * 8 + [[10.0]], 16, 1), []

    def forecast(row):
        row = np.append(row / max(np.linalg.norm(row), 1), 1)[:, None]
        damping = 1 / np.sqrt(1 + np.pi / 8 * (variances * row**2).sum(0))
        return row, damping, expit(damping * (means * row).sum(0))

    for number, target in enumerate(y):
        expected.append(forecast(x[number] * x[:number].any(0))[2])  # new words do not count in a score
        row, damping, chance = forecast(x[number])
        means += variances * row * damping * (target - chance)
        variances *= 1 - variances * row**2 * damping**2 * chance * (1 - chance)
    assert_allclose(run(make("isoup", plain=True), x, y).scores, expected, atol=1e-4)


def test_dense_columns_are_standardised_with_their_zeros_and_sparse_ones_keep_theirs():
    random = np.random.default_rng(0)
    x = random.normal(50, 9, (2000, 2)) * (random.random((2000, 2)) < [0.8, 0.1])
    x[:20, 0] = random.normal(50, 9, 20)
    learner = make("isoup-mt")
    run(learner, x, np.ones((2000, 1)))
    predict(learner, np.array([[0, 60.0]]), 1)
    scaled = dict(learner.tables["entries"][["column", "scaled"]].tolist())
    assert scaled[0] == pytest.approx(-x[:, 0].mean() / x[:, 0].std(), rel=0.01)
    assert scaled[1] == pytest.approx(60 / np.sqrt(np.mean(x[x[:, 1] > 0, 1] ** 2)), rel=0.01)


def test_the_nearest_row_is_found_until_it_leaves_the_window():
    x = words(np.random.default_rng(0), 400, 3000, 0.005)
    learner = make("isoup", neighbours=256)
    run(learner, x, np.zeros((400, 1)))
    nearest = learner.tables["nearest"][0]
    predict(learner, x[300:301], 1)
    lane = nearest["similarity"].argmax()
    assert nearest["place"][lane] + lane == 300 % 256
    assert nearest["similarity"][lane] > 0.7
    predict(learner, x[100:101], 1)
    assert nearest["similarity"].max() < 0.5


@compiled
def teach_blend(tables, opinions, targets):
    for row in range(len(targets)):
        for number in range(opinions.shape[2]):
            tables.opinions[0, number].value[:] = opinions[row, :, number]
        blend.learn_blend(tables, targets[row], 1.0, row)


def test_the_blend_reaches_the_batch_solution():
    random = np.random.default_rng(0)
    opinions = random.normal(size=(1500, 16, 3)) @ [[1, 0.8, 0], [0, 0.5, 0], [0, 0, 1]]
    y = (random.random((1500, 16)) < expit(opinions @ [1.5, -1, 0.5])).astype("f4")
    tables = Tables(blend.TABLES, {"blocks": 1, "opinions": 3})
    tables["trust"]["ridge"] = 1
    teach_blend(*tables.groups(blend.Blend), opinions, y)
    reference = LogisticRegression(fit_intercept=False).fit(opinions.reshape(-1, 3), y.ravel())
    assert_allclose(tables["trust"]["shift"], reference.coef_[0], atol=0.05)


def test_htps_is_naive_bayes_over_the_frequent_labelsets():
    random = np.random.default_rng(0)
    labelsets = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 1]])
    kinds = np.append(random.integers(2, size=199), 2)
    x = (random.random((200, 6)) < random.uniform(0.2, 0.8, (3, 6))[kinds]).astype(float)
    learner = make("htps", buffer=200, max_depth=0)
    learner.process(batch(learner, x, labelsets[kinds], mode=LEARN))
    member = np.array([kinds != 1, kinds != 0], float)  # the rare labelset counts as both of its subsets
    counts = member @ x
    expected = np.outer(counts.sum(1) / counts.sum(), counts.sum(0))
    odds = np.log(member.sum(1)) + x @ np.log((counts + 0.3) / (expected + 0.3)).T
    assert_allclose(
        predict(learner, x, 3)[:, 0], expit(odds[:, 0] - odds[:, 1]), atol=0.07
    )  # its logarithms are rough


@compiled
def alarms(adwin, page_hinkley, losses):
    first = [row for row, loss in enumerate(losses) if drift.adwin(adwin[0], loss)]
    return first, [row for row, loss in enumerate(losses) if drift.page_hinkley(page_hinkley[0], loss)]


@pytest.mark.parametrize(("after", "rises"), [(0.2, False), (0.05, False), (0.7, True)])
def test_detectors_report_a_rise_soon_and_nothing_else(after, rises):
    losses = (np.random.default_rng(0).random(6000) < np.repeat([0.2, after], [5000, 1000])).astype(float)
    window = np.zeros(1, drift.ADWIN)
    for rows in alarms(window, np.zeros(1, drift.PAGE_HINKLEY), losses):
        assert 5000 < rows[0] < 5200 if rises else not rows
    assert window["mean"][0] == pytest.approx(losses[-int(window["count"][0]) :].mean())
    assert (window["count"][0] == 6000) == (after == 0.2)
