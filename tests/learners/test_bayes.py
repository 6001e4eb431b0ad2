import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from isoup.learners.bayes.culture import Beliefs, evolve
from isoup.learners.bayes.densities import COUNT, FIRST_BIN
from isoup.learners.bayes.fitness import Cells
from tests.fixtures.batches import batch_of, learner_of, sample, scores_of

DENSITIES = ["gaussian", "cauchy", "discrete"]
QUICK = {"population": 30, "generations": 40}


def log_density(density, seen, everything, value, edges):
    """The M-estimates with m = 1, on the values that are not missing."""
    seen, everything = seen[~np.isnan(seen)], everything[~np.isnan(everything)]
    if set(everything) == {0, 1}:
        rate = ((everything == value).sum() + 0.5) / (len(everything) + 1)
        return np.log(((seen == value).sum() + rate) / (len(seen) + 1))
    if density == "discrete":
        alike = np.digitize(seen, edges, right=True) == np.digitize(value, edges, right=True)
        return np.log((alike.sum() + 1 / 10) / (len(seen) + 1))
    mean = (seen.sum() + everything.mean()) / (len(seen) + 1)
    squares = ((seen - mean) ** 2).sum() + ((everything - mean) ** 2).mean()
    deviation = np.sqrt(squares / (len(seen) + 1))
    if density == "cauchy":
        return stats.cauchy.logpdf(value, mean, 0.6745 * deviation)
    return stats.norm.logpdf(value, mean, deviation)


def naive_evidence(density, features, targets, row):
    """[label, column], and the log odds of equation 3."""
    evidence = np.zeros((targets.shape[1], len(row)))
    for label, truth in enumerate(targets.T):
        for at, column in enumerate(features.T):
            edges = np.linspace(np.nanmin(column), np.nanmax(column), 11)[1:-1]
            no, yes = (
                log_density(density, column[truth == side], column[truth >= 0], row[at], edges)
                for side in (0, 1)
            )
            evidence[label, at] = 0 if np.isnan(row[at]) else yes - no
    imagined = 1 / targets.shape[1]
    return evidence, np.log(((targets == 1).sum(0) + imagined) / ((targets == 0).sum(0) + imagined))


def naive_scores(density, features, targets, row):
    evidence, prior = naive_evidence(density, features, targets, row)
    return special.expit(evidence.sum(axis=1) + prior)


@pytest.mark.parametrize("density", DENSITIES)
def test_nbmlc_matches_its_naive_twin_with_zeros_flags_missing_values_and_unknown_labels(density):
    features, targets = sample(0, 130, density=0.6)
    features[:, 0] = features[:, 0] > 0
    features[::9, 1], targets[::7, 2] = np.nan, np.nan
    learner = learner_of("nbmlc", density=density)
    learner.fit(batch_of(features[:120], targets[:120]))
    expected = [naive_scores(density, features[:120], targets[:120], row) for row in features[120:]]
    assert_allclose(scores_of(learner, features[120:], 4), expected, atol=1e-5)


def test_a_stream_of_dense_rows_is_exact_after_every_row_even_far_from_zero():
    features, targets = sample(1, 40, 3)
    features[:, 0] = 1.7e9 + 100 * features[:, 0] / features[:, 0].std()
    scores = learner_of("nbmlc").process(batch_of(features, targets)).scores
    expected = [naive_scores("gaussian", features[:at], targets[:at], features[at]) for at in range(10, 40)]
    assert_allclose(scores[10:], expected, atol=1e-5)


def test_without_smoothing_gaussian_densities_match_scikit_learn():
    features, targets = sample(2, 3000)
    learner = learner_of("nbmlc", smoothing=1e-9)
    learner.fit(batch_of(features, targets))
    expected = [
        GaussianNB(var_smoothing=0).fit(features, truth).predict_proba(features)[:, 1] for truth in targets.T
    ]
    assert_allclose(scores_of(learner, features, 4), np.transpose(expected), atol=1e-3)


def test_discrete_densities_match_scikit_learn():
    features, targets = sample(3, 3000)
    places = 20 * (features - features.min(0)) / np.ptp(features, axis=0)
    bins = np.clip(np.ceil(places) - 1, 0, 19).astype(int)
    learner = learner_of("nbmlc", density="discrete", bins=20)
    learner.fit(batch_of(features, targets))
    peer = CategoricalNB(alpha=1 / 20, min_categories=20)
    expected = [peer.fit(bins, truth).predict_proba(bins)[:, 1] for truth in targets.T]
    assert_allclose(scores_of(learner, features, 4), np.transpose(expected), atol=1e-3)


def test_bins_follow_a_growing_range_and_lose_no_count():
    features, targets = sample(4, 4000, density=0.8)
    streamed, fitted = learner_of("nbmlc", density="discrete"), learner_of("nbmlc", density="discrete")
    streamed.process(batch_of(features, targets))
    fitted.fit(batch_of(features, targets))
    fields = streamed.statistics.fields
    assert_allclose(fields[:, FIRST_BIN:].sum(axis=1), fields[:, COUNT])
    assert abs(scores_of(streamed, features, 4) - scores_of(fitted, features, 4)).mean() < 0.03


@pytest.mark.parametrize("density", DENSITIES)
def test_a_weight_of_two_is_the_row_twice(density):
    features, targets = sample(5, 60, density=0.7)
    weighted, doubled = learner_of("nbmlc", density=density), learner_of("nbmlc", density=density)
    weighted.fit(batch_of(features, targets, weights=[2] * 20 + [1] * 40))
    doubled.fit(batch_of([*features, *features[:20]], [*targets, *targets[:20]]))
    assert_allclose(scores_of(weighted, features, 4), scores_of(doubled, features, 4), atol=1e-5)


def test_thousands_of_features_do_not_underflow():
    features, targets = sample(6, 40, 3000, labels=2)
    learner = learner_of("nbmlc")
    learner.fit(batch_of(features, targets))
    assert_array_equal(scores_of(learner, features, 2).round(), targets)


def test_a_bound_moves_outwards_always_and_inwards_only_for_a_fitter_individual():
    beliefs = Beliefs(1)
    beliefs.accept(np.array([[0.4], [0.6]]), np.array([0.7, 0.8]))
    beliefs.accept(np.array([[0.5], [0.9]]), np.array([0.6, 0.5]))
    assert (beliefs.lower, beliefs.upper, beliefs.exemplar) == (0.4, 0.9, 0.6)
    beliefs.accept(np.array([[0.45], [0.7]]), np.array([0.9, 0.6]))
    assert (beliefs.lower, beliefs.upper, beliefs.exemplar) == (0.45, 0.7, 0.45)


def test_genes_step_towards_the_exemplar_by_the_size_of_their_interval():
    beliefs = Beliefs(3)
    beliefs.accept(np.array([[0.5] * 3, [0.6] * 3]), np.array([0.9, 0.8]))
    parents = np.tile([0.2, 0.5, 0.8], (2000, 1))
    steps = beliefs.influence(parents, np.random.default_rng(0)) - parents
    assert steps[:, 0].min() >= 0 >= steps[:, 2].max()
    assert abs(steps[:, 1].mean()) < 0.01
    assert_allclose(np.sqrt((steps**2).mean(axis=0)), 0.1, rtol=0.1)


def test_the_search_finds_a_peak_and_selection_is_strictly_greedy():
    random, peak = np.random.default_rng(0), np.array([0.2, 0.9, 0.5])
    first = random.random((40, 3))
    assert_allclose(
        evolve(lambda genes: -abs(genes - peak).sum(1), first, 200, 0.2, random)[0], peak, atol=0.02
    )
    assert_array_equal(evolve(lambda genes: np.zeros(40), first, 5, 0.2, random), first)


@pytest.mark.parametrize("leave_out", [False, True])
def test_fitness_is_the_hamming_or_brier_score_of_the_weighted_posterior(leave_out):
    features, targets = sample(7, 40, 5, labels=2, density=0.8)
    features[features[:, -1] == 0, -1] = 0.5
    batch, learner = batch_of(features, targets), learner_of("nbmlc")
    learner.fit(batch)
    weights = np.random.default_rng(0).integers(0, 256, (20, 5)) / 100
    weights[:, 0] = 2.55
    margins = []
    for at, row in enumerate(features):
        rows = np.arange(40) != at if leave_out else slice(None)
        evidence, prior = naive_evidence("gaussian", features[rows], targets[rows], row)
        margins.append((weights @ evidence.T + prior) * (2 * targets[at] - 1))
    cells = Cells(learner.statistics, learner.sums, batch, np.arange(40), np.arange(5), leave_out)
    assert_allclose(cells.fitness(weights, False), np.mean(np.greater(margins, 0), axis=(0, 2)))
    brier = np.mean(special.expit(np.negative(margins)) ** 2, axis=(0, 2))
    assert_allclose(cells.fitness(weights, True), 1 - brier, atol=0.015)


@pytest.fixture(scope="module")
def misleading():
    """Ten copies of a weak feature outvote the one that tells the labels."""
    random = np.random.default_rng(0)
    targets = 1.0 * (random.random((1000, 1)) < 0.5)
    weak = (targets + 2 * random.normal(size=(1000, 1))).repeat(10, axis=1)
    return np.column_stack([targets + random.normal(size=(1000, 1)) / 3, weak]), targets


def held_out_score(learner, features, targets):
    learner.fit(batch_of(features[:500], targets[:500]))
    return ((scores_of(learner, features[500:], 1) >= 0.5) == targets[500:]).mean()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top": 1},
        {"combine": "vote"},
        {"scale": "one"},
        {"fitness": "hamming", "leave_out": False},
        {"density": "discrete"},
    ],
)
def test_weights_undo_the_harm_of_repeated_features(misleading, options):
    plain = held_out_score(learner_of("nbmlc"), *misleading)
    assert held_out_score(learner_of("ca-wnb", **QUICK, **options), *misleading) > plain + 0.03


def test_literal_weights_sum_to_one_and_a_vote_is_a_share_of_the_top(misleading):
    learner = learner_of("ca-wnb", scale="one", top=4, combine="vote", **QUICK)
    learner.fit(batch_of(*misleading))
    assert_allclose(learner.fitted.sums.weights.sum(axis=0), [1] * 4)
    assert {0, 1} < set(scores_of(learner, misleading[0], 1).flat) <= {0, 0.25, 0.5, 0.75, 1}


def test_beyond_the_most_telling_words_all_share_one_weight():
    random = np.random.default_rng(0)
    targets = 1.0 * (random.random((1000, 1)) < 0.3)
    words = random.random((1000, 2000)) < 0.01
    words[:, [700, 1500]] = random.random((1000, 2)) < 0.05 + 0.85 * targets
    learner = learner_of("ca-wnb", genes=2, **QUICK)
    assert held_out_score(learner, words, targets) > 0.9
    assert len(set(np.delete(learner.fitted.sums.weights, [700, 1500]))) == 1


def test_on_a_stream_every_refit_renews_the_densities_and_few_the_weights(misleading):
    learner = learner_of("ca-wnb", period=30, window=60, search_period=4, **QUICK)
    searches, refits, weights, totals = [], [], None, None
    for refit in range(1, 10):
        learner.process(batch_of(*(part[30 * refit : 30 * refit + 30] for part in misleading)))
        fitted = learner.fitted
        searches += [refit] * (not np.array_equal(weights, weights := fitted.sums.weights.copy()))
        refits += [refit] * (not np.array_equal(totals, totals := fitted.statistics.fields.copy()))
    assert (searches, refits) == ([1, 2, 4, 8], [*range(1, 10)])
