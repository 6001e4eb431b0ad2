"""Metrics by window and in total."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.decision import TAGGED
from isoup.learners.evaluation import health
from isoup.learners.evaluation.confusions import Confusions
from isoup.learners.evaluation.measures import Summary
from isoup.learners.evaluation.scored import Scored
from isoup.learners.evaluation.tally import SUMS, Tally
from isoup.learners.join import steps as flag
from isoup.learners.migration.stream import windows_from_v1
from isoup.learners.settings import Task
from isoup.learners.sparse import pointers

Report = dict[str, Any]

COUNTED = {
    "predicted": flag.PREDICTED,
    "labelled": flag.LABELLED,
    "late": flag.LATE,
    "corrected": flag.CORRECTED,
    "repeated": flag.REPEATED,
    "early": flag.EARLY,
    "rejected": flag.REJECTED,
    "edited": flag.EDITED,
    "undeclared": flag.UNDECLARED,
    "amended": flag.AMENDED,
}
TALLIES = ("tally", "past_tally")
MAX_DRIFT_EVENTS = 1000  # listed in one window
DAY, DAY_ROWS = 86_400, 30
MAX_LEAD, LEAD_OFFSETS = 50, 1000  # a reject reason's lead over others, and how long it lasts unseen


@dataclass
class Window:
    index: int = 0
    first_offset: int | None = None
    counts: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys([*COUNTED, "untagged", "expired"], 0)
    )
    delay_ms: int = 0
    drift: list[int] = field(default_factory=list)
    drift_times: list[float] = field(default_factory=list)  # of the last events; a released window has none
    began: float | None = None  # the record time of its first label


class Windows:
    """A window closes after `size` labelled examples, after a day of record time, or at a flush."""

    def __init__(self, size: int = 1000) -> None:
        self.size = size
        self.window, self.past = Window(), Window()  # `past` adds up the closed ones
        self.tallies: list[Tally] = []  # of those two
        self.labels: dict[str, int] = {}  # their places in the tallies
        self.signs = health.no_signs()
        self.confusions = Confusions()
        self.latest: Report = {"threshold": None, "seconds": 0.0, "rejection": None}
        self.reject_lead = 0
        self._placed: tuple[list[str], NDArray[np.int64]] = [], np.zeros(0, np.int64)

    def add(self, scored: Scored) -> list[Report]:
        """The reports of the windows that these rows close. A flush with no open window gives a preview."""
        self.tallies = self.tallies or [Tally(scored.task), Tally(scored.task)]
        self.latest["seconds"] += scored.seconds
        labelled = np.flatnonzero(scored.flags & flag.LABELLED)
        flushes = np.flatnonzero(scored.flags & flag.FLUSH)
        reports, start = [], 0
        while start < len(scored):
            ends = self._filled(scored.times, labelled[np.searchsorted(labelled, start) :])
            ends += flushes[np.searchsorted(flushes, start) :][:1].tolist()
            stop = min(ends) + 1 if ends else len(scored)
            self._count(scored, start, stop)
            if ends:
                reports.append(self._report(closed=self.window.first_offset is not None))
                if reports[-1]["closed"]:
                    self._close()
            start = stop
        return reports

    def _filled(self, times: NDArray[np.float64], labelled: NDArray[np.int64]) -> list[int]:
        """Those of the coming `labelled` rows that would close the window, by size or by time."""
        window = self.window
        wanted, enough = (max(size - window.counts["labelled"], 1) for size in (self.size, DAY_ROWS))
        began = times[labelled[0]] if window.began is None and len(labelled) else window.began or 0
        candidates = labelled[enough - 1 : wanted]
        # In either direction, so that one wrong clock cannot hold a window open.
        late = candidates[abs(times[candidates] - began) >= DAY]
        return [*labelled[wanted - 1 : wanted].tolist(), *late[:1].tolist()]

    def preview(self) -> Report | None:
        """The open window as it stands; None before the first record."""
        return self._report(closed=False) if self.tallies else None

    def _count(self, rows: Scored, start: int, stop: int) -> None:
        window, span, answers = self.window, slice(start, stop), rows.answers
        flags = rows.flags[span]
        if window.first_offset is None and flags[0] != flag.FLUSH:
            window.first_offset = int(rows.offsets[start])
        for name, bit in COUNTED.items():
            window.counts[name] += int(np.count_nonzero(flags & bit))
        window.counts["expired"] += int(rows.expired[span].sum())
        if rows.task is Task.CLASSIFICATION:
            tags = np.diff(pointers(answers.decisions & TAGGED)[answers.scores.indptr[start : stop + 1]])
            window.counts["untagged"] += int(np.count_nonzero(flags[tags == 0] & flag.PREDICTED))
        window.delay_ms += int((1000 * rows.delays[span].astype(float)).round().astype(np.int64).sum())
        drift = start + np.flatnonzero(flags & flag.DRIFT)[: MAX_DRIFT_EVENTS - len(window.drift)]
        window.drift += rows.offsets[drift].tolist()
        window.drift_times += rows.times[drift].tolist()
        if window.began is None and len(times := rows.times[span][flags & flag.LABELLED > 0]):
            window.began = float(times[0])
        for row in start + np.flatnonzero(flags & flag.REJECTED) if rows.remarks else ():
            if remark := rows.remarks[row]:
                self._note_reject(remark["reason"], float(rows.times[row]), int(rows.offsets[row]))
        measured = start + np.flatnonzero(flags & (flag.LABELLED | flag.EDITED) == flag.LABELLED)
        places = self._places(rows.labels)
        self.tallies[0].add(answers, places, measured)
        if rows.task is Task.CLASSIFICATION:
            self.confusions.add(answers, places, measured)
        health.watch(self.signs, rows, start, stop)

        self.latest |= {
            "learner": rows.learner,
            "time": float(rows.times[stop - 1]),
            "last_offset": int(rows.offsets[stop - 1]),
            "held": int(rows.held[stop - 1]),
            "model_mb": rows.model_bytes / 1e6,
        }
        if len(thresholds := answers.thresholds[span][np.isfinite(answers.thresholds[span])]):
            self.latest["threshold"] = float(str(thresholds[-1]))  # in the digits that scores are given in

    def _note_reject(self, reason: str, time: float, offset: int) -> None:
        """Keeps the commonest reason lately, by Boyer and Moore's majority vote."""
        known = self.latest["rejection"]
        if not known or offset - known["offset"] > LEAD_OFFSETS:
            self.reject_lead = 0
        if self.reject_lead and reason != known["reason"]:
            self.reject_lead -= 1
        else:
            self.latest["rejection"] = {"reason": reason, "time": time, "offset": offset}
            self.reject_lead = min(self.reject_lead + 1, MAX_LEAD)

    def _places(self, labels: list[str]) -> NDArray[np.int64]:
        """Labels go by name: a record numbers only some, and --skip-lost may set a model back."""
        before, places = self._placed
        known = len(before) if labels[: len(before)] == before else 0
        if known < len(labels):
            more = [self.labels.setdefault(name, len(self.labels)) for name in labels[known:]]
            self._placed = labels, np.append(places[:known], more)
        return self._placed[1]

    def _close(self) -> None:
        self.past, self.window = self._total(), Window(self.window.index + 1)
        self.tallies[1] = self.tallies[1].plus(self.tallies[0])
        self.tallies[0].clear()
        self.confusions.trim()

    def _total(self) -> Window:
        counts = {name: self.past.counts[name] + count for name, count in self.window.counts.items()}
        return Window(counts=counts, delay_ms=self.past.delay_ms + self.window.delay_ms)

    def _summary(self, window: Window, tally: Tally) -> Summary:
        summary = tally.summary([*self.labels], dict(window.counts))
        summary["sums"]["label_delay_ms"] = window.delay_ms
        return summary

    def _report(self, closed: bool) -> Report:
        window, (tally, past) = self.window, self.tallies
        late = window.counts["late"]
        times = [self.latest["time"]] * (len(window.drift) - len(window.drift_times)) + window.drift_times
        return {
            "closed": closed,
            "first_offset": window.first_offset,
            **dict(sorted(self.latest.items())),
            "window": {"index": window.index} | self._summary(window, tally),
            "total": self._summary(self._total(), past.plus(tally)),
            "label_delay_seconds": window.delay_ms / late / 1000 if late else None,
            "drift": [
                {"offset": offset, "time": time} for offset, time in zip(window.drift, times, strict=True)
            ],
            "confusions": self.confusions.summary([*self.labels]),
            "expected": health.expected(self.signs, tally.task),
            "warnings": health.warnings(self.signs, tally.task),
        }

    def state(self) -> State:
        about = {name: getattr(self, name) for name in ("window", "past", "latest", "reject_lead")}
        about |= {"labels": [*self.labels], "task": self.tallies[0].task if self.tallies else None}
        state: State = {"about": to_array(about), "signs": self.signs} | nest(
            "confusions", self.confusions.state()
        )
        for name, tally in zip(TALLIES, self.tallies, strict=False):
            state |= nest(name, tally.state())
        return state

    def load(self, state: State) -> None:
        """`size` may differ from the saved one."""
        if "signs" not in state:
            state = windows_from_v1(
                state, len(SUMS), {"signs": self.signs} | nest("confusions", self.confusions.state())
            )
        about = from_array(state["about"])
        self.window, self.past = (Window(**about[name]) for name in ("window", "past"))
        for window in (self.window, self.past):
            window.counts = Window().counts | window.counts
        self.labels = {name: at for at, name in enumerate(about["labels"])}
        self.latest, self.reject_lead = {"rejection": None} | about["latest"], about.get("reject_lead", 0)
        self.confusions.load(part("confusions", state))
        np.copyto(self.signs, state["signs"])
        for name in TALLIES if about["task"] else ():
            self.tallies.append(Tally(Task(about["task"])))
            self.tallies[-1].load(part(name, state))
