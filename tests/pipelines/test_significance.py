from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from isoup.pipelines.experiments.significance import (
    cliques,
    datasets_needed,
    friedman,
    is_ahead_over_parts,
    wilcoxon,
)

TIED = st.integers(0, 5).map(float)


@given(arrays(float, st.tuples(st.integers(2, 9), st.integers(3, 7)), elements=TIED, fill=st.nothing()))
def test_friedman_matches_scipy_with_ties(table):
    assume(np.ptp(table, axis=1).any())
    assert friedman(table).chi_squared == pytest.approx(stats.friedmanchisquare(*table.T).statistic, abs=1e-9)


def test_the_corrected_statistic_is_the_two_way_analysis_of_variance_of_the_ranks():
    table = np.random.default_rng(0).random((14, 4)) + np.arange(4) / 8
    ranks, test = stats.rankdata(-table, axis=1), friedman(table)
    between = 14 * ((ranks.mean(0) - 2.5) ** 2).sum() / 3
    residual = ((ranks - ranks.mean(0)) ** 2).sum() / 39
    assert test.f_statistic == pytest.approx(between / residual)
    assert test.p_value == pytest.approx(stats.f.sf(between / residual, 3, 39), abs=0.01)
    assert test.ranks == pytest.approx(ranks.mean(0))


@given(arrays(float, st.sampled_from([(2, 4), (3, 3), (4, 3), (7, 2)]), elements=TIED, fill=st.nothing()))
def test_small_tables_get_the_chances_of_listing_every_shuffle(table):
    ranks, test = stats.rankdata(-table, axis=1), friedman(table)
    sums = np.array(list(product(*map(permutations, ranks)))).sum(axis=1)
    assert test.p_value == pytest.approx(np.mean((sums**2).sum(1) >= (ranks.sum(0) ** 2).sum()))
    gaps, critical = np.ptp(sums, axis=1), np.round(test.critical_difference * len(table), 6)
    assert np.mean(gaps >= critical) < 0.05 <= np.mean(gaps >= gaps[gaps < critical].max())


def test_with_many_datasets_nemenyi_nears_table_5a_of_demsar():
    for learners, published in [(2, 1.960), (3, 2.343), (6, 2.850), (10, 3.164)]:
        test = friedman(np.random.default_rng(0).random((60, learners)))
        error = np.sqrt(learners * (learners + 1) / (6 * 60))
        assert test.critical_difference == pytest.approx(published * error, abs=3 / 60)


@pytest.mark.parametrize("learners", [2, 3, 4, 12])
def test_the_datasets_needed_are_the_fewest_on_which_full_agreement_shows(learners):
    def p_value(datasets):
        return friedman(np.tile(np.arange(learners, dtype=float), (datasets, 1))).p_value

    assert p_value(datasets_needed(learners)) < 0.05 <= p_value(datasets_needed(learners) - 1)


@given(st.integers(0, 1000), st.integers(2, 12))
def test_parts_that_share_nothing_get_scipys_paired_t_test(seed, count):
    ours, theirs = np.random.default_rng(seed).standard_normal((2, count)) + np.array([[1], [0]])
    expected = stats.ttest_rel(ours, theirs, alternative="greater").pvalue < 0.025
    assert is_ahead_over_parts(ours, theirs, 0) == expected


def test_full_agreement_has_its_exact_chance_and_all_ties_show_nothing():
    assert friedman(np.array([[1.0, 2], [3, 4]])).p_value == pytest.approx(1 / 2)
    assert friedman(np.array([[1.0, 2, 3]] * 3)).p_value == pytest.approx(1 / 36)
    assert friedman(np.ones((4, 3))).p_value == 1
    assert wilcoxon(np.array([0.1 + 0.2, 1]), np.array([0.3, 1])) == (0, 0, 2, 1)


def test_cliques_are_the_largest_groups_within_the_critical_difference():
    assert cliques(np.array([4.0, 1.0, 1.5, 2.2, 2.9, 6.0]), 1.5) == [(1.0, 2.2), (1.5, 2.9), (2.9, 4.0)]


@settings(max_examples=20)
@given(arrays(float, st.tuples(st.just(2), st.integers(2, 8)), elements=TIED, fill=st.nothing()))
def test_wilcoxon_matches_scipy_with_ties_and_zeros(table):
    ours, theirs = table
    assume((ours != theirs).sum() > 1)
    expected = stats.wilcoxon(ours, theirs, method=stats.PermutationMethod()).pvalue
    counts = (ours > theirs).sum(), (ours < theirs).sum(), (ours == theirs).sum()
    assert wilcoxon(ours, theirs) == (*counts, pytest.approx(expected))


@pytest.mark.parametrize(
    ("pairs", "critical"), [(6, 0), (7, 2), (8, 3), (9, 5), (10, 8), (14, 21), (20, 52), (25, 89)]
)
def test_wilcoxon_matches_the_published_two_sided_critical_values(pairs, critical):
    def p_value(losing_ranks):
        differences = np.arange(pairs, 0, -1.0)
        for at, rank in enumerate(differences):
            if rank <= losing_ranks:
                differences[at], losing_ranks = -rank, losing_ranks - rank
        return wilcoxon(differences, np.zeros(pairs)).p_value

    assert p_value(critical) <= 0.05 < p_value(critical + 1)
