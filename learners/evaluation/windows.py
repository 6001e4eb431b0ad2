"""Metrics by window and in total."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.decision import TAGGED
from isoup.learners.evaluation import health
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


@dataclass
class Window:
    index: int = 0
    first_offset: int | None = None
    counts: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys([*COUNTED, "untagged", "expired"], 0)
    )
    delay_ms: int = 0
    drift: list[int] = field(default_factory=list)


class Windows:
    """A window closes after `size` labelled examples, or at a flush."""

    def __init__(self, size: int = 1000) -> None:
        self.size = size
        self.window, self.past = Window(), Window()  # `past` adds up the closed ones
        self.tallies: list[Tally] = []  # of those two
        self.labels: dict[str, int] = {}  # their places in the tallies
        self.signs = health.no_signs()
        self.latest: Report = {"threshold": None, "seconds": 0.0}
        self._placed: tuple[list[str], NDArray[np.int64]] = [], np.zeros(0, np.int64)

    def add(self, scored: Scored) -> list[Report]:
        """The reports of the windows that these rows close. A flush with no open window gives a preview."""
        self.tallies = self.tallies or [Tally(scored.task), Tally(scored.task)]
        self.latest["seconds"] += scored.seconds
        labelled = np.flatnonzero(scored.flags & flag.LABELLED)
        flushes = np.flatnonzero(scored.flags & flag.FLUSH)
        reports, start = [], 0
        while start < len(scored):
            wanted = max(self.size - self.window.counts["labelled"], 1)
            filling = labelled[np.searchsorted(labelled, start) + wanted - 1 :][:1]
            ends = [*filling.tolist(), *flushes[np.searchsorted(flushes, start) :][:1].tolist()]
            stop = min(ends) + 1 if ends else len(scored)
            self._count(scored, start, stop)
            if ends:
                reports.append(self._report(closed=self.window.first_offset is not None))
                if reports[-1]["closed"]:
                    self._close()
            start = stop
        return reports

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
        window.drift = (window.drift + rows.offsets[span][flags & flag.DRIFT > 0].tolist())[:MAX_DRIFT_EVENTS]
        measured = start + np.flatnonzero(flags & (flag.LABELLED | flag.EDITED) == flag.LABELLED)
        self.tallies[0].add(answers, self._places(rows.labels), measured)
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
        return {
            "closed": closed,
            "first_offset": window.first_offset,
            **dict(sorted(self.latest.items())),
            "window": {"index": window.index} | self._summary(window, tally),
            "total": self._summary(self._total(), past.plus(tally)),
            "label_delay_seconds": window.delay_ms / late / 1000 if late else None,
            "drift": [{"offset": offset} for offset in window.drift],
            "expected": health.expected(self.signs, tally.task),
            "warnings": health.warnings(self.signs, tally.task),
        }

    def state(self) -> State:
        about = {name: getattr(self, name) for name in ("window", "past", "latest")}
        about |= {"labels": [*self.labels], "task": self.tallies[0].task if self.tallies else None}
        state: State = {"about": to_array(about), "signs": self.signs}
        for name, tally in zip(TALLIES, self.tallies, strict=False):
            state |= nest(name, tally.state())
        return state

    def load(self, state: State) -> None:
        """`size` may differ from the saved one."""
        if "signs" not in state:
            state = windows_from_v1(state, len(SUMS), {"signs": self.signs})
        about = from_array(state["about"])
        self.window, self.past = (Window(**about[name]) for name in ("window", "past"))
        for window in (self.window, self.past):
            window.counts = Window().counts | window.counts
        self.labels, self.latest = {name: at for at, name in enumerate(about["labels"])}, about["latest"]
        np.copyto(self.signs, state["signs"])
        for name in TALLIES if about["task"] else ():
            self.tallies.append(Tally(Task(about["task"])))
            self.tallies[-1].load(part(name, state))
