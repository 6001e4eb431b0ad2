"""The picture of a stream that its reports add up to, by partition and merged. It knows no Kafka."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import Any

from isoup.learners.evaluation.measures import Summary, merge, rates
from isoup.pipelines.monitor.reader import Entry

HISTORY = 120  # windows
RATE_SECONDS = 10
WEAKEST = 10
DRIFT_EVENTS = 20


@dataclass
class Partition:
    latest: Entry
    closed: Entry | None = None  # the last closed window
    points: dict[int, Summary] = field(default_factory=dict)  # by window
    progress: deque[tuple[float, int]] = field(default_factory=deque)  # when, and how many were predicted

    def recent(self) -> list[Summary]:
        """The last closed window and the open one: always fresh, and never just a few examples."""
        entries = [self.closed, None if self.latest is self.closed else self.latest]
        return [entry.report["window"] for entry in entries if entry]

    def throughput(self, now: float) -> float:
        (then, before), (written, predicted) = self.progress[0], self.progress[-1]
        return (predicted - before) / max(written - then, 1) if written > now - RATE_SECONDS else 0.0


class Board:
    """Takes each partition's reports in order."""

    def __init__(self) -> None:
        self.partitions: dict[int, Partition] = {}
        self.windows: dict[int, Summary] = {}  # closed windows of the same index, merged

    def add(self, entry: Entry) -> None:
        partition = self.partitions.setdefault(entry.partition, Partition(entry))
        partition.latest, report = entry, entry.report
        partition.progress.append((entry.written, report["total"]["counts"]["predicted"]))
        while partition.progress[0][0] < entry.written - RATE_SECONDS:
            partition.progress.popleft()
        drift = [event["offset"] for event in report["drift"]]
        partition.points[entry.window] = point(entry.window, report["window"], drift)
        keep_last(partition.points)
        if report["closed"]:
            partition.closed = entry
            self.windows[entry.window] = merge(
                filter(None, [self.windows.get(entry.window), report["window"]])
            )
            keep_last(self.windows)

    def views(self, now: float) -> tuple[Summary | None, dict[int, Summary]]:
        """The merged view, which is None before the first report, and each partition's."""
        if not self.partitions:
            return None, {}
        self.partitions = dict(sorted(self.partitions.items()))  # so that every monitor adds in one order
        each = {
            number: view([partition], now) | {"history": scored(partition.points.values())}
            for number, partition in self.partitions.items()
        }
        return view(list(self.partitions.values()), now) | {"history": self._merged_history()}, each

    def _merged_history(self) -> list[Summary]:
        windows = dict(self.windows)
        for partition in self.partitions.values():
            if not (entry := partition.latest).report["closed"]:
                windows[entry.window] = merge(
                    filter(None, [windows.get(entry.window), entry.report["window"]])
                )
        points = [partition.points for partition in self.partitions.values()]
        return scored(
            point(index, windows[index], [at for own in points if index in own for at in own[index]["drift"]])
            for index in sorted(windows)[-HISTORY:]
        )


def point(index: int, window: Summary, drift: list[int]) -> Summary:
    return {"window": index, "examples": window["examples"], "measures": window["measures"], "drift": drift}


def scored(points: Iterable[Summary]) -> list[Summary]:
    return [point for point in points if point["examples"]]


def keep_last(by_window: dict[int, Any]) -> None:
    if len(by_window) > HISTORY:
        del by_window[min(by_window)]


def view(partitions: list[Partition], now: float) -> Summary:
    reports = [partition.latest.report for partition in partitions]
    total = merge(report["total"] for report in reports)
    recent = merge(window for partition in partitions for window in partition.recent())
    thresholds = [report["threshold"] for report in reports if report["threshold"] is not None]
    late = recent["counts"].get("late")
    drift = [
        {"partition": partition.latest.partition, "window": index, "offset": offset}
        for partition in partitions
        for index, point in partition.points.items()
        for offset in point["drift"]
    ]
    return {
        "learner": reports[0]["learner"],
        "reported": max(partition.latest.written for partition in partitions),
        "throughput": sum(partition.throughput(now) for partition in partitions),
        "total": {key: total[key] for key in ("examples", "measures", "counts")},
        "recent": {key: recent[key] for key in ("examples", "measures", "counts")},
        "decisions": decisions(total["labels"]),
        "weakest": weakest(recent["labels"]),
        "threshold": sum(thresholds) / len(thresholds) if thresholds else None,
        "held": sum(report["held"] for report in reports),
        "label_delay_seconds": recent["sums"]["label_delay_ms"] / late / 1000 if late else None,
        "model_mb": sum(report["model_mb"] for report in reports),
        "drift": sorted(drift, key=lambda event: event["window"])[-DRIFT_EVENTS:],
    }


def decisions(labels: Summary) -> Summary:
    return {cell: sum(label.get(cell, 0) for label in labels.values()) for cell in ("tp", "fp", "fn")}


def weakest(labels: Summary) -> list[Summary]:
    """The labels with the lowest F1, then the most errors; in regression, the targets with the most error."""
    rows = []
    for name, sums in labels.items():
        if sums.get("count"):
            relative = sums["absolute"] / sums["baseline"] if sums["baseline"] else None
            figures = {"relative_mae": relative, "mae": sums["absolute"] / sums["count"]}
            rows.append(((-(relative or 0), 0), {"label": name, **figures, "support": sums["count"]}))
        elif errors := sums.get("fp", 0) + sums.get("fn", 0):
            precision, recall, f1 = rates(sums["tp"], sums["fp"], sums["fn"])
            figures = {"f1": f1, "precision": precision, "recall": recall}
            rows.append(((f1, -errors), {"label": name, **figures, "support": sums["tp"] + sums["fn"]}))
    return [row for _, row in nsmallest(WEAKEST, rows, key=lambda ranked: ranked[0])]
