"""The decision rule: scores to a labelset, by thresholds that follow fading histograms of past scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled, single
from isoup.learners.contract import FOLLOWS, LEARN, ONE_SIDED, REPLACES, SCORE, Sparse, State
from isoup.learners.order import ORDER_CELLS, orderliness, watch_order
from isoup.learners.settings import PRECISION_RULE, THRESHOLD_RULES
from isoup.learners.storage.checks import MOST_COUNTED, stored
from isoup.learners.window import with_room

Floats = NDArray[np.float32]

MICRO_F1, PER_LABEL, CARDINALITY, FIXED, PRECISION = range(5)  # the first in the order of THRESHOLD_RULES
TAGGED, SUGGESTED, UNTAUGHT = 1, 2, 4  # the bits of a decision; the last marks one from before any lesson

BINS = 128  # even in the square root of the score, so that rare labels' small scores are told apart
LABEL_BYTES = 8 * BINS + 12  # under the per-label rule
PERIOD = 16  # labelled rows between updates, after the first few
SHARED_FADE = 0.5 ** (PERIOD / 1000)
LABEL_FADE = 0.5 ** (PERIOD / 10_000)
TRAFFIC_FADE = 0.5 ** (PERIOD / 150)
# Where scores say little, F1 peaks at "always". So no cut may tag this many times as often as is true,
# and a label leaves the shared one only on some evidence.
MAX_EXCESS = 10.0
MIN_HITS = 3.0
MIN_F1 = 0.1
LOWEST_OWN_CUT = 0.125
TELLING_ROWS = 100  # lessons whose best cut counts as much as the one that probabilities call for
MAX_UNSCORED = 3  # true labels of one row that count as missed for having no score
UNLISTED = -1.0

BEST, SURE, HELD = range(3)
QUESTIONS, TAGS, CLOCK = range(BINS, BINS + 3)


class Histograms(NamedTuple):
    shared: Floats  # [truth, bin]
    # The BEST threshold and the one that is SURE enough for a precision rule, NaN until there is one; and the
    # number of labels a row that is HELD while feedback is one-sided, or else NaN.
    cuts: Floats
    rows: NDArray[np.int64]  # [1]: learnt
    order: NDArray[np.float64]  # see `order`
    by_label: Floats  # [label, truth, bin]; these three have no labels unless the rule is per-label
    label_cuts: Floats  # 0 where the shared one holds
    label_rows: NDArray[np.int64]  # `rows` at the label's last update


BY_LABEL = Histograms._fields.index("by_label")


def no_traffic() -> NDArray[np.float64]:
    """The scores of a stream's recent questions by bin, with the number of QUESTIONS and of their TAGS.

    It belongs to the stream and not to the model, which a question leaves as it is.
    """
    return np.zeros(CLOCK + 1)


class DecisionRule:
    """By `auto`, `per-label`, `cardinality`, `precision=P` or a number."""

    def __init__(self, rule: str | float, calibrated: bool = False) -> None:
        """Scores that are `calibrated` probabilities stand in for evidence that is scant or misleading."""
        self.calibrated = calibrated
        if not isinstance(rule, str):
            self.rule, self.level = FIXED, float(rule)
        elif rule.startswith(PRECISION_RULE):
            self.rule, self.level = PRECISION, float(rule.removeprefix(PRECISION_RULE))
        else:
            self.rule, self.level = THRESHOLD_RULES.index(rule), 0.0
        self.past = Histograms(
            np.zeros((2, BINS), np.float32),
            np.full(3, np.nan, np.float32),
            np.zeros(1, np.int64),
            np.zeros(ORDER_CELLS),
            np.zeros((0, 2, BINS), np.float32),
            np.zeros(0, np.float32),
            np.zeros(0, np.int64),
        )
        self.labels = 0
        self._known = np.zeros(0, np.float32)
        self._idle = no_traffic()

    def add_labels(self, count: int) -> None:
        """Have `count` in all."""
        self.labels = count
        if count > len(self._known):
            self._known = np.full(2 * count, UNLISTED, np.float32)
        if self.rule == PER_LABEL:
            self.past = Histograms._make(
                [*self.past[:BY_LABEL], *(with_room(array, count) for array in self.past[BY_LABEL:])]
            )

    def apply(
        self,
        scores: Sparse,
        decisions: NDArray[np.uint8],
        truth: Sparse,
        complete: NDArray[np.bool_],
        modes: NDArray[np.uint8],
        traffic: NDArray[np.float64] | None = None,
    ) -> Floats:
        """Fill in the `decisions` of SCORE rows, learn from LEARN rows, and return each row's threshold."""
        rule, rows = (self.rule, self.level, self.calibrated), (*scores, decisions, *truth, complete, modes)
        return _decide_and_learn(
            (*self.past,), *rule, self._idle if traffic is None else traffic, self._known, rows
        )

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.state().values())

    def state(self) -> State:
        past = self.past._asdict()
        return past | {name: past[name][: self.labels] for name in Histograms._fields[BY_LABEL:]}

    def load(self, state: State) -> None:
        """The shared histogram is kept under every rule, so the rule may differ from the saved one."""
        count = len(state["label_cuts"])
        past = Histograms(
            stored(state, "shared", "f4", 2, BINS, low=0),
            stored(state, "cuts", "f4", 3, low=0, high=np.inf, nan=True),
            stored(state, "rows", "i8", 1, low=0, high=MOST_COUNTED),
            stored(state, "order", "f8", ORDER_CELLS) if "order" in state else self.past.order,
            stored(state, "by_label", "f4", count, 2, BINS, low=0),
            stored(state, "label_cuts", "f4", count),
            stored(state, "label_rows", "i8", count),
        )
        self.past = (
            past if self.rule == PER_LABEL else Histograms._make(past[:BY_LABEL] + self.past[BY_LABEL:])
        )
        if self.rule == PRECISION and np.isnan(past.cuts[HELD]):
            past.cuts[SURE] = sure_cut(past.shared, self.level)


@compiled
def _decide_and_learn(
    arrays: tuple[Any, ...],
    rule: int,
    level: float,
    calibrated: bool,
    traffic: Floats,
    known: Floats,
    rows: tuple[Any, ...],
) -> Floats:
    """Changes the histograms' `arrays`, `traffic` and the decisions. numba is slow to type a NamedTuple."""
    past = Histograms(*arrays)
    indptr, labels, scores, decisions, true_indptr, true_labels, true_values, complete, modes = rows
    thresholds = np.empty(len(modes), np.float32)
    for row, mode in enumerate(modes):
        at, true = slice(indptr[row], indptr[row + 1]), slice(true_indptr[row], true_indptr[row + 1])
        doubt = _doubt(past, mode) if calibrated and rule != CARDINALITY else 0.0
        thresholds[row], lower = _thresholds(past, rule, level, doubt, scores[at])
        if mode & SCORE:
            _decide(past, thresholds[row], lower, labels[at], scores[at], decisions[at])
            _watch(traffic, scores[at], decisions[at])
        if mode & ONE_SIDED:
            if len(scores[at]):  # which another partition's lesson lacks
                _hold(past, rule, traffic, true_values[true])
        elif mode & LEARN and not mode & REPLACES:
            if len(scores[at]) and not decisions[at][0] & UNTAUGHT:
                truth = true_labels[true], true_values[true], complete[row]
                _count(past, known, labels[at], scores[at], *truth)
            watch_order(past.order, true_labels[true], true_values[true])
            past.rows[0] += 1
            if past.rows[0] < 4 * PERIOD or past.rows[0] % PERIOD == 0:
                _update(past, rule, level)
            if rule == PER_LABEL:
                _update_labels(past, labels[at])
    return thresholds


@compiled
def _doubt(past: Histograms, mode: int) -> float:
    """How little the best past cut is worth: for want of lessons, or because their order gave them away."""
    if not np.isnan(past.cuts[HELD]):
        return 0.0
    scant = 1 / (1 + (past.rows[0] / TELLING_ROWS) ** 2) if past.rows[0] < 10 * TELLING_ROWS else 0.0
    return scant if mode & FOLLOWS else max(scant, orderliness(past.order))


@compiled
def _thresholds(
    past: Histograms, rule: int, level: float, doubt: float, scores: Floats
) -> tuple[float, float]:
    """From which score a row's labels are tagged, and from which they are suggested. NaN takes none."""
    if rule == FIXED:
        return single(level), single(np.nan)
    best = past.cuts[BEST]
    if np.isnan(best) and (past.rows[0] or not _all_alike(scores)):
        best = single(own_cut(scores))
    elif doubt:
        best += single(doubt * (own_cut(scores) - best))
    if rule != PRECISION:
        return best, single(np.nan)
    sure = single(level) if np.isnan(past.cuts[SURE]) else past.cuts[SURE]
    return sure, min(best, max(scores)) if len(scores) else best


@compiled
def _decide(
    past: Histograms, cut: float, lower: float, labels: NDArray[np.int32], scores: Floats, decisions: Any
) -> None:
    untaught = UNTAUGHT * (past.rows[0] == 0)
    own_cuts = len(past.label_cuts) > 0 and np.isnan(past.cuts[HELD])
    for at, score in enumerate(scores):
        own = past.label_cuts[labels[at]] if own_cuts else 0
        decisions[at] = untaught + (
            TAGGED if score >= (own if own else cut) else SUGGESTED * (score >= lower)
        )


@compiled
def _bin(score: float) -> int:
    return min(int(np.sqrt(score) * BINS), BINS - 1) if score > 0 else 0


@compiled
def _watch(traffic: Floats, scores: Floats, decisions: NDArray[np.uint8]) -> None:
    for at, score in enumerate(scores):
        traffic[_bin(score)] += 1
        traffic[TAGS] += decisions[at] & TAGGED
    traffic[QUESTIONS] += 1
    traffic[CLOCK] = (traffic[CLOCK] + 1) % PERIOD
    for slot in range(0 if traffic[CLOCK] else CLOCK):
        traffic[slot] = traffic[slot] * TRAFFIC_FADE if traffic[slot] > 1e-6 else 0.0


@compiled
def _hold(past: Histograms, rule: int, traffic: Floats, truth: Floats) -> None:
    """One-sided feedback shifts all scores, and says nothing of the best cut. So keep the labels a row."""
    if traffic[QUESTIONS] < PERIOD or rule == FIXED:
        return
    if past.rows[0] < PERIOD:  # there is no earlier number: a row has at least the labels that people add
        past.cuts[HELD] = max(count_true(truth), 1) * 0.05 + 0.95 * np.fmax(past.cuts[HELD], 1)
    elif np.isnan(past.cuts[HELD]):
        past.cuts[HELD] = traffic[TAGS] / traffic[QUESTIONS]
    wanted = past.cuts[HELD] * traffic[QUESTIONS]
    for slot in range(BINS - 1, -1, -1):
        if traffic[slot] >= wanted or not slot:
            edge = slot + 1 - min(wanted / (traffic[slot] + 1e-9), 1.0)
            past.cuts[SURE if rule == PRECISION else BEST] = (max(edge, 0.25) / BINS) ** 2
            return
        wanted -= traffic[slot]


@compiled
def _count(
    past: Histograms,
    known: Floats,
    labels: NDArray[np.int32],
    scores: Floats,
    true_labels: NDArray[np.int32],
    truth: Floats,
    complete: bool,
) -> None:
    """Add a lesson to the histograms. `known` is scratch, by label."""
    unscored = 0
    for at, label in enumerate(true_labels):
        known[label] = truth[at]
        unscored += truth[at] > 0
    for at, label in enumerate(labels):
        if known[label] >= 0 or (complete and known[label] == UNLISTED):
            side, slot = int(known[label] > 0), _bin(scores[at])
            past.shared[side, slot] += 1
            unscored -= side
            if len(past.by_label):
                past.by_label[label, side, slot] += 1
    past.shared[1, 0] += min(unscored, MAX_UNSCORED)
    for label in true_labels:
        known[label] = UNLISTED


@compiled
def count_true(truth: Floats) -> int:
    count = 0
    for value in truth:
        count += value > 0
    return count


@compiled
def _all_alike(scores: Floats) -> bool:
    return len(scores) == 0 or min(scores) == max(scores)


@compiled
def own_cut(scores: Floats) -> float:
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
def _update(past: Histograms, rule: int, level: float) -> None:
    """Sets the shared thresholds and fades their histogram."""
    cut, _, hits = best_cut(past.shared, rule == CARDINALITY, SHARED_FADE)
    if hits > 0:
        past.cuts[BEST] = cut
    past.cuts[SURE], past.cuts[HELD] = sure_cut(past.shared, level) if rule == PRECISION else np.nan, np.nan


@compiled
def _update_labels(past: Histograms, labels: NDArray[np.int32]) -> None:
    rows = past.rows[0]
    for label in labels:
        if rows < 4 * PERIOD or rows // PERIOD > past.label_rows[label] // PERIOD:
            cut, f1, hits = best_cut(past.by_label[label], False, LABEL_FADE)
            past.label_cuts[label] = cut if hits >= MIN_HITS and f1 >= MIN_F1 else 0
            past.label_rows[label] = rows


@compiled
def sure_cut(histogram: Floats, precision: float) -> float:
    """The lowest cut that has had this precision, with a standard error to spare. With none, the precision
    itself, which is safe if scores are probabilities; unless they have proved not to be."""
    cut, hits, tagged = precision, 0.0, 0.0
    for slot in range(BINS - 1, 0, -1):
        hits += histogram[1, slot]
        tagged += histogram[0, slot] + histogram[1, slot]
        surplus, error = hits - precision * tagged, np.sqrt(tagged * precision * (1 - precision))
        if surplus > error and histogram[1, slot] > 0:
            cut = (slot / BINS) ** 2
        elif slot == _bin(precision) and cut == precision and surplus < -error:
            cut = np.inf
    return cut


@compiled
def best_cut(histogram: Floats, match_count: bool, fade: float) -> tuple[float, float, float]:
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
