"""What the blend is told of each candidate."""

import numpy as np

from isoup.learners.compiling import single, subroutine
from isoup.learners.default.sparse.candidates import (
    COSINE,
    COUNT,
    DENSE,
    DESCRIBED,
    HITS,
    KNOWN,
    NAMED,
    SUM,
    TRIES,
)
from isoup.learners.trees.lanes import LANES, clip, exp, fill, load, log, logit, sqrt, store
from isoup.learners.trees.tables import Array

# For each opinion: its weight in the blend at the start, and how far streams stray from that. The weights are
# those that fit four public sets best, at all sizes. "Rare" fades with a label's lessons, "early" with all.
OPINIONS = {
    "constant": (-1.82, 1.2),
    "rare": (-1.06, 1.2),
    "rate": (0.35, 0.7),
    "sum": (3.61, 1.2),
    "sum_behind_best": (0.45, 1.2),
    "rare_sum": (3.36, 1.2),
    "early_sum": (-2.12, 1.2),
    "name": (1.07, 1.2),
    "rare_name": (2.64, 1.2),
    "name_behind_best": (0.91, 1.2),
    "name_and_sum": (-1.64, 1.2),  # much the same evidence twice
    "name_and_rate": (-0.42, 0.7),
    "name_so_far": (0.56, 0.7),  # how often this label's name has been right
    "rare_description": (3.5, 1.2),
    "rare_cosine": (8.5, 3.0),
    "cosine_behind_best": (2.0, 2.0),
    "dense_dissent": (0.51, 0.3),
    "dense": (0.0, 0.2),
}
START, SPREAD = np.array(list(OPINIONS.values())).T.copy()
DENSE_ALONE = np.array([name == "dense" for name in OPINIONS], float)
LARGEST_OPINION = 15.0
EARLY_LESSONS = 30


@subroutine
def rivals(facts: Array, count: int) -> tuple[float, float, float, float, float]:
    """The candidates' best sum, name, description and cosine, and their mean cosine."""
    best_sum = best_cosine = single(-LARGEST_OPINION)
    name = description = cosines = single(0)
    for slot in range(count):
        best_sum, best_cosine = max(best_sum, facts[SUM, slot]), max(best_cosine, facts[COSINE, slot])
        name, description = max(name, facts[NAMED, slot]), max(description, facts[DESCRIBED, slot])
        cosines += facts[COSINE, slot]
    return best_sum, name, description, best_cosine, cosines / single(count)


@subroutine
def give_opinions(
    facts: Array, best: tuple[float, ...], start: int, with_dense: float, trust: float, out: Array
) -> None:
    """Fill `out` for the candidates from `start` on. `best` is what `rivals` gave.

    `with_dense` is 0 or 1. Sorted lessons mislead the dense models, which count as far as `trust` goes.
    """
    best_sum, best_name, best_description, best_cosine, mean_cosine = best
    for block in range(len(out)):
        at = start + block * LANES
        sums, name, cosine = load(facts[SUM, at:]), load(facts[NAMED, at:]), load(facts[COSINE, at:])
        count, known, described = (
            load(facts[COUNT, at:]),
            load(facts[KNOWN, at:]),
            load(facts[DESCRIBED, at:]),
        )
        rare, early = 1.0 / sqrt(1.0 + count), 1.0 / sqrt(1.0 + known * (1 / EARLY_LESSONS))
        rate = log((count + 0.5) / (known + 10.0))
        dense = clip(logit(load(facts[DENSE, at:])), -LARGEST_OPINION, LARGEST_OPINION) * with_dense
        opinions = (
            fill(1.0),
            rare,
            rate,
            sums,
            sums - best_sum,
            sums * rare,
            sums * early,
            name * name,
            name * name * rare,
            name - best_name,
            name * name * sums,
            name * rate,
            name * log((load(facts[HITS, at:]) + 0.5) / (load(facts[TRIES, at:]) + 1.0)),
            (1.0 - exp(described * -0.2)) * described / (best_description + 1e-9) * rare,
            (cosine - mean_cosine) * rare,
            cosine - best_cosine,
            (dense + 3.0 - 4.0 * sums) * (1.0 - early) * (with_dense * trust),
            dense,
        )
        for number in range(len(opinions)):
            store(out[block, number].value, clip(opinions[number], -LARGEST_OPINION, LARGEST_OPINION))
