"""What a stream's recent rows say of its health: the measures that its scores expect, and warnings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled
from isoup.learners.decision import MAX_UNSCORED, TAGGED, count_true
from isoup.learners.evaluation.scored import Scored
from isoup.learners.join.steps import EARLY, ECHOING, EDITED, LABELLED, LOST, PREDICTED, REJECTED
from isoup.learners.settings import Task

# Faded sums, each group over the rows that its first one counts; and plain counts and times.
SIGNS = (
    *("answers", "tags", "hits", "true"),
    *("records", "rejected"),
    *("lessons", "edited", "echoing", "gap"),
    *("recent_sets", "recent_labels", "usual_sets", "usual_labels"),
    *("checked_sets", "unscored"),
    *("unlabelled", "labelled_at", "first_labelled_at", "labelled", "now", "lost", "aged"),
)
ANSWERS, TAGS, HITS, TRUE, RECORDS, REJECTS, LESSONS, EDITS, ECHOES, GAP = range(10)
RECENT_SETS, RECENT_LABELS, USUAL_SETS, USUAL_LABELS, CHECKED_SETS, UNSCORED = range(10, 16)
UNLABELLED, LABELLED_AT, FIRST_LABELLED_AT, ALL_LABELLED, NOW, LOST_FOR, AGED_FOR = range(16, len(SIGNS))

ANSWER_FADE, RECENT_FADE, USUAL_FADE = (0.5 ** (1 / rows) for rows in (300, 50, 3000))
FEWEST = 8  # rows, faded, on which a share is judged
REMEMBERED = 2000  # records for which a loss is warned of
PAUSE_ANSWERS, PAUSE_DAYS, PAUSE_FACTOR = 1500, 4, 10  # the last is a multiple of the usual gap
JUMP = 1.8


def no_signs() -> NDArray[np.float64]:
    return np.zeros(len(SIGNS))


def watch(signs: NDArray[np.float64], rows: Scored, start: int, stop: int) -> None:
    answers = rows.answers
    truth = answers.truth.indptr, answers.truth.values, answers.complete, answers.truth.labels
    scores = answers.scores.indptr, answers.scores.values, answers.decisions, answers.scores.labels
    _watch(signs, rows.flags[:stop], rows.times, rows.expired, scores, truth, start)


@compiled
def _watch(
    signs: NDArray[np.float64],
    flags: NDArray[np.uint16],
    times: NDArray[np.float64],
    expired: NDArray[np.int32],
    answers: tuple[Any, ...],
    truth: tuple[Any, ...],
    start: int,
) -> None:
    indptr, scores, decisions, labels = answers
    for row in range(start, len(flags)):
        flag = flags[row]
        _fade_in(signs, RECORDS, RECENT_FADE, (1.0, 1.0 * (flag & REJECTED > 0)))
        # A label that finds no example, where examples expire, most likely came too late.
        lost = flag & LOST or (flag & EARLY and signs[AGED_FOR] > 0)
        signs[LOST_FOR] = REMEMBERED if lost else max(signs[LOST_FOR] - 1, 0)
        signs[AGED_FOR] = REMEMBERED if expired[row] else max(signs[AGED_FOR] - 1, 0)
        if flag & PREDICTED:
            tags = hits = true = 0.0
            for at in range(indptr[row], indptr[row + 1]):
                tagged = decisions[at] & TAGGED
                tags, hits, true = tags + tagged, hits + tagged * scores[at], true + scores[at]
            _fade_in(signs, ANSWERS, ANSWER_FADE, (1.0, tags, hits, true))
            signs[UNLABELLED], signs[NOW] = signs[UNLABELLED] + 1, times[row]
        if flag & LABELLED:
            shown, given = slice(indptr[row], indptr[row + 1]), slice(truth[0][row], truth[0][row + 1])
            _watch_lesson(signs, flag, times[row], truth[1][given], truth[2][row])
            if truth[2][row] and not flag & EDITED and indptr[row] < indptr[row + 1]:
                _watch_unscored(signs, flag, labels[shown], scores[shown], truth[3][given], truth[1][given])


@compiled
def _watch_unscored(
    signs: NDArray[np.float64], flag: int, scored: Any, scores: Any, labels: Any, truth: Any
) -> None:
    """True labels that had no score: the scores cannot expect those. Of a late row only the best are kept."""
    unscored, kept = float(count_true(truth)), 0.0
    for place, score in enumerate(scores):
        kept += score
        for at, label in enumerate(labels):
            unscored -= label == scored[place] and truth[at] > 0
    not_kept = 0.0 if flag & PREDICTED else signs[TRUE] / max(signs[ANSWERS], 1) - kept
    _fade_in(signs, CHECKED_SETS, ANSWER_FADE, (1.0, min(unscored, MAX_UNSCORED) - not_kept))


@compiled
def _watch_lesson(
    signs: NDArray[np.float64], flag: int, time: float, truth: NDArray[np.float32], complete: bool
) -> None:
    gap = signs[UNLABELLED] if signs[ALL_LABELLED] else 1.0
    _fade_in(signs, LESSONS, RECENT_FADE, (1.0, 1.0 * (flag & EDITED > 0), 1.0 * (flag & ECHOING > 0), gap))
    signs[FIRST_LABELLED_AT] = signs[FIRST_LABELLED_AT] if signs[ALL_LABELLED] else time
    signs[UNLABELLED], signs[LABELLED_AT], signs[ALL_LABELLED] = 0, time, signs[ALL_LABELLED] + 1
    if complete and not flag & EDITED:
        usual = signs[USUAL_LABELS] / max(signs[USUAL_SETS], 1)
        count = min(1.0 * count_true(truth), 4 * usual + 4)  # one odd record is no jump
        _fade_in(signs, RECENT_SETS, RECENT_FADE, (1.0, count))
        _fade_in(signs, USUAL_SETS, USUAL_FADE, (1.0, count))


@compiled
def _fade_in(signs: NDArray[np.float64], first: int, fade: float, values: tuple[float, ...]) -> None:
    for at, value in enumerate(values):
        signs[first + at] = (signs[first + at] * fade if abs(signs[first + at]) > 1e-9 else 0.0) + value


def expected(signs: NDArray[np.float64], task: Task) -> dict[str, float] | None:
    """Precision, recall and F1 of the last few hundred answers, were their scores true probabilities."""
    answers, tags, hits, true = signs[:4].tolist()
    if task is Task.REGRESSION or not true:
        return None
    true += answers * max(signs[UNSCORED].item(), 0) / (signs[CHECKED_SETS].item() + FEWEST)
    rates = {"precision": hits / tags if tags else 0.0, "recall": hits / true, "f1": 2 * hits / (tags + true)}
    return rates | {"examples": round(answers)}


def warnings(signs: NDArray[np.float64], task: Task) -> list[dict[str, str]]:
    found = _warnings(dict(zip(SIGNS, signs.tolist(), strict=True)), task)
    return [{"code": code, "message": message} for code, message in found]


def _warnings(sign: dict[str, float], task: Task) -> Iterator[tuple[str, str]]:
    if sign["rejected"] > sign["records"] / 2 >= FEWEST / 2:
        yield "mostly_rejected", f"{sign['rejected'] / sign['records']:.0%} of recent records were rejected."
    if sign["echoing"] > sign["lessons"] / 10:
        yield (
            "echoes",
            "Labels agree with our answers far more often than the scores expect, so most that agree are not "
            "learnt and the measures are too high. Stop writing answers back as labels.",
        )
    if sign["edited"] > sign["lessons"] / 2 >= FEWEST / 2:
        yield (
            "one_sided",
            "Most recent labels only add or remove some, so they are learnt with care and not measured. "
            'Send whole labelsets, or "reviewed": true where a person checked all.',
        )
    if sign["labelled"] >= 20 and paused(sign):
        yield "labels_stopped", f"No labels came during the last {sign['unlabelled']:,.0f} answers."
    if sign["lost"]:
        yield (
            "expiring",
            "Labels are lost, as their examples are no longer held. Check their ids, and raise --hold-days, "
            "--hold-mb or the retention of the examples topic.",
        )
    if task is Task.CLASSIFICATION and sign["usual_sets"] >= 200:
        recent, usual = sign["recent_labels"] / sign["recent_sets"], sign["usual_labels"] / sign["usual_sets"]
        if abs(recent - usual) > 0.5 and not usual / JUMP < recent < usual * JUMP:
            yield (
                "labels_jumped",
                f"Recent rows have {recent:.1f} labels each, against a usual {usual:.1f}. "
                "If that is a mistake, `isoup amend --undo-from` takes it back.",
            )


def paused(sign: dict[str, float]) -> bool:
    usual_seconds = (sign["labelled_at"] - sign["first_labelled_at"]) / sign["labelled"]
    long_ago = sign["now"] - sign["labelled_at"] > max(PAUSE_DAYS * 86400, PAUSE_FACTOR * usual_seconds)
    usual_answers = PAUSE_FACTOR * sign["gap"] / sign["lessons"]
    return sign["unlabelled"] > max(usual_answers, 50 if long_ago else PAUSE_ANSWERS)
