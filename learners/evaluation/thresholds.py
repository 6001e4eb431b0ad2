"""Thresholds that follow the stream, from fading histograms of past scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.contract import LEARN, SCORE, State
from isoup.learners.settings import THRESHOLD_RULES

MICRO_F1, PER_LABEL, CARDINALITY, FIXED = range(4)  # in the order of THRESHOLD_RULES

BINS = 128  # even in the square root of the score, so that rare labels' small scores are told apart
PERIOD = 16  # labelled rows between updates, after the first few
SHARED_FADE = 0.5 ** (PERIOD / 1000)
LABEL_FADE = 0.5 ** (PERIOD / 10_000)
# Where scores say little, F1 peaks at "always". So no cut may tag this many times as often as is true,
# and a label leaves the shared one only on some evidence.
MAX_EXCESS = 10.0
MIN_HITS = 3.0
MIN_F1 = 0.1
LOWEST_OWN_CUT = 0.125


class Histograms(NamedTuple):
    shared: NDArray[np.float32]  # [truth, bin]
    by_label: NDArray[np.float32]  # [label, truth, bin]; no labels unless the rule is per-label
    cut: NDArray[np.float32]  # [1]: the shared threshold; NaN, which tags nothing, until there is one
    label_cuts: NDArray[np.float32]  # [label]; NaN where the shared one holds
    rows: NDArray[np.int64]  # [1]: learnt
    blind: NDArray[np.int64]  # [1]: rows scored before any was learnt, whose labels are yet to come


class Threshold:
    """Turns scores into decisions by `auto`, `per-label`, `cardinality` or a number."""

    def __init__(self, rule: str | float) -> None:
        self.rule = THRESHOLD_RULES.index(rule) if isinstance(rule, str) else FIXED
        self.past = Histograms(
            np.zeros((2, BINS), np.float32),
            np.zeros((0, 2, BINS), np.float32),
            np.full(1, np.nan if isinstance(rule, str) else rule, np.float32),
            np.zeros(0, np.float32),
            np.zeros(1, np.int64),
            np.zeros(1, np.int64),
        )

    def apply(
        self,
        scores: NDArray[np.float32],
        truth: NDArray[np.float32],
        modes: NDArray[np.uint8],
        decisions: NDArray[np.bool_],
    ) -> NDArray[np.float32]:
        """Fill in the `decisions` of SCORE rows, learn from LEARN rows, and return each row's threshold."""
        if self.rule == PER_LABEL and (new := scores.shape[1] - len(self.past.label_cuts)):
            self.past = self.past._replace(
                by_label=np.pad(self.past.by_label, ((0, new), (0, 0), (0, 0))),
                label_cuts=np.pad(self.past.label_cuts, (0, new), constant_values=np.nan),
            )
        cuts = np.empty(len(scores), np.float32)
        decide_and_learn((*self.past,), self.rule, scores, truth, modes, decisions, cuts)
        return cuts

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.past)

    def state(self) -> State:
        return self.past._asdict()

    def load(self, state: State) -> None:
        """The shared histogram is kept under every rule, so the rule may differ from the saved one."""
        past = Histograms(**state)
        if self.rule != PER_LABEL:
            past = past._replace(by_label=self.past.by_label, label_cuts=self.past.label_cuts)
        if self.rule == FIXED:
            past = past._replace(cut=self.past.cut)
        self.past = past


@compiled
def decide_and_learn(
    arrays: tuple[Any, ...],
    rule: int,
    scores: NDArray[np.float32],
    truth: NDArray[np.float32],
    modes: NDArray[np.uint8],
    decisions: NDArray[np.bool_],
    cuts: NDArray[np.float32],
) -> None:
    """Changes the `arrays` of the histograms, `decisions` and `cuts`. numba is slow to type a NamedTuple."""
    past = Histograms(*arrays)
    shared, by_label, cut, label_cuts, rows, blind = past
    for row in range(len(scores)):
        cuts[row] = own_cut(scores[row]) if np.isnan(cut[0]) and rows[0] else cut[0]
        if modes[row] & SCORE:
            blind[0] += rows[0] == 0
            for label in range(scores.shape[1]):
                own = rule == PER_LABEL and not np.isnan(label_cuts[label])
                decisions[row, label] = scores[row, label] >= (label_cuts[label] if own else cuts[row])
        if modes[row] & LEARN:
            says_nothing = blind[0] > 0 and all_alike(scores[row])
            blind[0] -= says_nothing
            for label in range(0 if says_nothing else scores.shape[1]):
                if scores[row, label] >= 0 and truth[row, label] >= 0:  # neither is NaN
                    side = int(truth[row, label] > 0)
                    slot = min(int(np.sqrt(scores[row, label]) * BINS), BINS - 1)
                    shared[side, slot] += 1
                    if rule == PER_LABEL:
                        by_label[label, side, slot] += 1
            rows[0] += 1
            if rows[0] < 4 * PERIOD or rows[0] % PERIOD == 0:
                update(past, rule)


@compiled
def all_alike(scores: NDArray[np.float32]) -> bool:
    unlike = 0
    for score in scores:
        unlike += score != scores[0] and not np.isnan(score)
    return unlike == 0


@compiled
def own_cut(scores: NDArray[np.float32]) -> float:
    """Half of the best F1 that a row's scores promise, which is the best cut if they are probabilities."""
    cut = 0.0
    for _ in range(8):
        hits = claims = 0.0
        for score in scores:
            claims += score + (score >= cut)
            hits += score * (score >= cut)
        cut = hits / (claims + 1e-9)
    return max(cut, LOWEST_OWN_CUT)


@compiled
def update(past: Histograms, rule: int) -> None:
    """Sets the thresholds in `past` and fades its histograms."""
    cut, _, hits = best_cut(past.shared, rule == CARDINALITY, SHARED_FADE)
    if rule != FIXED and hits > 0:
        past.cut[0] = cut
    for label in range(len(past.label_cuts)):
        cut, f1, hits = best_cut(past.by_label[label], False, LABEL_FADE)
        past.label_cuts[label] = cut if hits >= MIN_HITS and f1 >= MIN_F1 else np.nan


@compiled
def best_cut(histogram: NDArray[np.float32], match_count: bool, fade: float) -> tuple[float, float, float]:
    """The cut with the best F1, or that tags as often as labels are true; its merit; its true positives.

    Of equally good neighbouring cuts it takes the middle. Fades `histogram` in place.
    """
    true = 0.0
    for slot in range(BINS):
        true += histogram[1, slot]
    hits = tagged = best_hits = 0.0
    best, highest, lowest = -np.inf, BINS, BINS
    for slot in range(BINS - 1, 0, -1):
        hits += histogram[1, slot]
        tagged += histogram[0, slot] + histogram[1, slot]
        if tagged > MAX_EXCESS * true:
            break
        merit = -abs(tagged - true) if match_count else 2 * hits / (tagged + true + 1e-9)
        if merit > best:
            best, best_hits, highest, lowest = merit, hits, slot, slot
        elif merit == best and lowest == slot + 1:
            lowest = slot
    for side in range(2):
        for slot in range(BINS):
            faded = histogram[side, slot] * fade
            histogram[side, slot] = faded if faded > 1e-6 else 0.0
    return ((highest + lowest) // 2 / BINS) ** 2, best, best_hits
