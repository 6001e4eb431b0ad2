"""Tests for comparing learners over several datasets (Demšar, 2006). Higher values are better throughout."""

import math
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Values = NDArray[np.float64]
LEVEL = 0.05
DIGITS = 12  # values that differ only by the order of a sum are ties
MOST_CASES = 50_000  # of a permutation test: with more than this, as many are drawn at random
FEWEST_PAIRS = 6  # with fewer, Wilcoxon's p cannot be below LEVEL


class Friedman(NamedTuple):
    ranks: Values  # each learner's average; 1 is best
    chi_squared: float
    f_statistic: float
    p_value: float
    critical_difference: float  # infinite if no two learners could be told apart


class Wilcoxon(NamedTuple):
    wins: int
    losses: int
    ties: int
    p_value: float


def friedman(table: Values) -> Friedman:
    """Of a [dataset, learner] table, with ties. The p-value and Nemenyi's difference are by permutation.

    The usual approximations need many datasets: on 3 × 3, F gives 0.049 where the chance is 0.194.
    """
    datasets, learners = table.shape
    ranks = stats.rankdata(-table.round(DIGITS), axis=1)
    centred = ranks - (learners + 1) / 2
    spread, squares = (centred**2).sum(), (centred.sum(axis=0) ** 2).sum()
    chi_squared = (learners - 1) * squares / spread if spread else 0.0
    disagreement = datasets * (learners - 1) - chi_squared
    f_statistic = (datasets - 1) * chi_squared / disagreement if disagreement > 1e-9 else math.inf

    sums, chances = by_chance(tuple(sorted(map(tuple, np.sort(centred)))))
    p_value = max(chances[(sums**2).sum(axis=1) >= squares].sum().round(DIGITS), chances.min())
    gaps = np.ptp(sums, axis=1)
    rare = (gap for gap in np.unique(gaps) if chances[gaps >= gap].sum().round(DIGITS) < LEVEL)
    figures = chi_squared, f_statistic, p_value, next(rare, math.inf) / datasets
    return Friedman(ranks.mean(axis=0), *map(float, figures))


@cache
def by_chance(ranks: tuple[tuple[float, ...], ...]) -> tuple[Values, Values]:
    """The learners' rank sums as [case, learner], and each case's chance, were every dataset shuffled."""
    sums, chances = np.array(ranks[:1]), np.ones(1)
    for row in ranks[1:]:
        if len(sums) * math.factorial(len(row)) > MOST_CASES:
            random, shape = np.random.default_rng(0), (MOST_CASES, len(row))
            drawn = sum(random.permuted(np.broadcast_to(each, shape), axis=1) for each in ranks)
            return np.asarray(drawn), np.full(MOST_CASES, 1 / MOST_CASES)
        orders = np.array(list(permutations(row)))
        cases = np.sort((sums[:, None] + orders).reshape(-1, len(row)))  # which learner has which is all one
        sums, places = np.unique(cases, axis=0, return_inverse=True)
        chances = np.bincount(places, np.repeat(chances / len(orders), len(orders))).astype(float)
    return sums, chances


def datasets_needed(learners: int) -> int:
    """The fewest on which Friedman's test can show a difference, and then only if all of them agree."""
    return 2 + math.floor(-math.log(LEVEL) / math.lgamma(learners + 1))


def cliques(ranks: Values, critical_difference: float) -> list[tuple[float, float]]:
    """The best and worst rank of each largest group within which the Nemenyi test finds no difference."""
    ordered = np.sort(ranks)
    ends = np.searchsorted(ordered, ordered + critical_difference - 1e-9) - 1
    return [
        (ordered[start], ordered[end])
        for start, end in enumerate(ends)
        if end > start and (start == 0 or end > ends[start - 1])
    ]


def wilcoxon(ours: Values, theirs: Values) -> Wilcoxon:
    """The two-sided signed-rank test, exact also with tied ranks. Equal pairs are left out."""
    differences = (ours - theirs).round(DIGITS)
    unequal = differences[differences != 0]
    ranks = np.rint(2 * stats.rankdata(abs(unequal))).astype(np.int64)  # doubled, as ties give halves
    chances = np.zeros(ranks.sum() + 1)  # of each sum of positive ranks, were signs tossed
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller = min(ranks[unequal > 0].sum(), ranks[unequal < 0].sum())
    wins, p_value = int((unequal > 0).sum()), min(2 * float(chances[: smaller + 1].sum()), 1.0)
    return Wilcoxon(wins, len(unequal) - wins, len(differences) - len(unequal), p_value)


def is_ahead_over_datasets(ours: Values, theirs: Values) -> bool:
    differences = (ours - theirs).round(DIGITS)
    lead = np.sign(differences) @ stats.rankdata(abs(differences))
    return bool(lead > 0 and wilcoxon(ours, theirs).p_value < LEVEL)


def is_ahead_over_parts(ours: Values, theirs: Values, overlap: float) -> bool:
    """A two-sided paired t-test over the parts of one dataset.

    Splits share training rows, for which Nadeau and Bengio (2003) add `overlap`: test rows per training row.
    """
    differences = (ours - theirs).round(DIGITS)
    if (count := len(differences)) < 2:
        return False
    error = math.sqrt((1 / count + overlap) * differences.var(ddof=1))
    return bool(differences.mean() > stats.t.isf(LEVEL / 2, count - 1) * error)
