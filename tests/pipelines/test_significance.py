import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from isoup.pipelines.experiments.significance import cliques, friedman, nemenyi_q, wilcoxon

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
    assert test.p_value == pytest.approx(stats.f.sf(between / residual, 3, 39))
    assert test.ranks == pytest.approx(ranks.mean(0))
    assert test.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's example of this shape


def test_nemenyi_matches_table_5a_of_demsar():
    published = [1.960, 2.343, 2.569, 2.728, 2.850, 2.949, 3.031, 3.102, 3.164]
    assert [nemenyi_q(learners) for learners in range(2, 11)] == pytest.approx(published, abs=1e-3)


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
