"""Metrics by window and in total."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.evaluation import scored as flag
from isoup.learners.evaluation.measures import Summary, merge
from isoup.learners.evaluation.scored import Scored
from isoup.learners.evaluation.tally import Tally
from isoup.learners.settings import Task

Report = dict[str, Any]

COUNTED = {
    "predicted": flag.PREDICTED,
    "labelled": flag.LABELLED,
    "late": flag.LATE,
    "corrected": flag.CORRECTED,
    "repeated": flag.REPEATED,
    "early": flag.EARLY,
    "rejected": flag.REJECTED,
}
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
        self.window = Window()
        self.tally: Tally | None = None
        self.closed: Summary | None = None  # the total of the closed windows
        self.labels: list[str] = []
        self.latest: Report = {"threshold": None, "seconds": 0.0}

    def add(self, scored: Scored) -> list[Report]:
        """The reports of the windows that these rows close. A flush with no open window gives a preview."""
        tally = self.tally = self.tally or Tally(scored.task)
        self.labels = scored.labels
        self.latest["seconds"] += scored.seconds
        labelled = np.flatnonzero(scored.flags & flag.LABELLED)
        flushes = np.flatnonzero(scored.flags & flag.FLUSH)
        reports, start = [], 0
        while start < len(scored):
            wanted = max(self.size - self.window.counts["labelled"], 1)
            filling = labelled[np.searchsorted(labelled, start) + wanted - 1 :][:1]
            ends = [*filling.tolist(), *flushes[np.searchsorted(flushes, start) :][:1].tolist()]
            stop = min(ends) + 1 if ends else len(scored)
            self._count(scored.cut(start, stop), tally)
            if ends:
                reports.append(self._report(tally, closed=self.window.first_offset is not None))
                if reports[-1]["closed"]:
                    self.closed, self.window = reports[-1]["total"], Window(self.window.index + 1)
                    tally.clear()
            start = stop
        return reports

    def preview(self) -> Report | None:
        """The open window as it stands; None before the first record."""
        return self._report(self.tally, closed=False) if self.tally else None

    def _count(self, rows: Scored, tally: Tally) -> None:
        window, flags = self.window, rows.flags
        if window.first_offset is None and flags[0] != flag.FLUSH:
            window.first_offset = int(rows.offsets[0])
        for name, bit in COUNTED.items():
            window.counts[name] += int(np.count_nonzero(flags & bit))
        window.counts["expired"] += int(rows.expired.sum())
        if rows.task is Task.CLASSIFICATION:
            window.counts["untagged"] += int(np.count_nonzero(flags[~rows.decisions.any(1)] & flag.PREDICTED))
        window.delay_ms += int((1000 * rows.delays.astype(float)).round().astype(np.int64).sum())
        window.drift = (window.drift + rows.offsets[flags & flag.DRIFT > 0].tolist())[:MAX_DRIFT_EVENTS]
        labelled = flags & flag.LABELLED > 0
        tally.add(rows.scores[labelled], rows.decisions[labelled], rows.truth[labelled])

        self.latest |= {
            "learner": rows.learner,
            "time": float(rows.times[-1]),
            "last_offset": int(rows.offsets[-1]),
            "held": int(rows.held[-1]),
            "model_mb": rows.model_bytes / 1e6,
        }
        if len(thresholds := rows.thresholds[~np.isnan(rows.thresholds)]):
            self.latest["threshold"] = float(str(thresholds[-1]))  # in the digits that scores are given in

    def _report(self, tally: Tally, closed: bool) -> Report:
        window = self.window
        summary = tally.summary(self.labels, dict(window.counts))
        summary["sums"]["label_delay_ms"] = window.delay_ms
        late = window.counts["late"]
        return {
            "closed": closed,
            "first_offset": window.first_offset,
            **dict(sorted(self.latest.items())),
            "window": {"index": window.index} | summary,
            "total": merge([self.closed, summary] if self.closed else [summary]),
            "label_delay_seconds": window.delay_ms / late / 1000 if late else None,
            "drift": [{"offset": offset} for offset in window.drift],
        }

    def state(self) -> State:
        about = {name: getattr(self, name) for name in ("window", "closed", "labels", "latest")}
        about["task"] = self.tally and self.tally.task
        return {"about": to_array(about)} | nest("tally", self.tally.state() if self.tally else {})

    def load(self, state: State) -> None:
        """`size` may differ from the saved one."""
        about = from_array(state["about"])
        self.window = Window(**about["window"])
        self.closed, self.labels, self.latest = about["closed"], about["labels"], about["latest"]
        if about["task"]:
            self.tally = Tally(Task(about["task"]))
            self.tally.load(part("tally", state))
