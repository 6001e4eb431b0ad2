"""Tests for comparing learners over several datasets (Demšar, 2006). Higher values are better throughout."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Values = NDArray[np.float64]
LEVEL = 0.05
DIGITS = 12  # values that differ only by the order of a sum are ties


class Friedman(NamedTuple):
    ranks: Values  # each learner's average; 1 is best
    chi_squared: float
    f_statistic: float
    p_value: float
    critical_difference: float


class Wilcoxon(NamedTuple):
    wins: int
    losses: int
    ties: int
    p_value: float


def friedman(table: Values) -> Friedman:
    """Of a [dataset, learner] table, corrected for ties and by Iman and Davenport's F statistic."""
    datasets, learners = table.shape
    ranks = stats.rankdata(-table.round(DIGITS), axis=1)
    centred = ranks - (learners + 1) / 2
    spread = (centred**2).sum()
    chi_squared = (learners - 1) * (centred.sum(axis=0) ** 2).sum() / spread if spread else 0.0
    disagreement = datasets * (learners - 1) - chi_squared
    f_statistic = (datasets - 1) * chi_squared / disagreement if disagreement > 1e-9 else math.inf
    p_value = stats.f.sf(f_statistic, learners - 1, (learners - 1) * (datasets - 1))
    if f_statistic == math.inf:  # F would call any full agreement impossible; this is its exact chance
        _, tied = np.unique(ranks[0], return_counts=True)
        orders = math.factorial(learners) // math.prod(map(math.factorial, tied))
        p_value = math.exp((1 - datasets) * math.log(orders))
    difference = nemenyi_q(learners) * math.sqrt(learners * (learners + 1) / (6 * datasets))
    return Friedman(ranks.mean(axis=0), float(chi_squared), float(f_statistic), float(p_value), difference)


@cache
def nemenyi_q(learners: int) -> float:
    return float(stats.studentized_range.ppf(1 - LEVEL, learners, np.inf)) / math.sqrt(2)


def cliques(ranks: Values, critical_difference: float) -> list[tuple[float, float]]:
    """The best and worst rank of each largest group within which the Nemenyi test finds no difference."""
    ordered = np.sort(ranks)
    ends = np.searchsorted(ordered, ordered + critical_difference) - 1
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
