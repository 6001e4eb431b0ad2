"""The picture of a stream that its reports add up to, by partition and merged. It knows no Kafka."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from isoup.learners.evaluation.measures import Summary, merge
from isoup.pipelines.monitor.history import charted, point
from isoup.pipelines.monitor.labels import LabelTable, weakest
from isoup.pipelines.monitor.reader import Entry
from isoup.pipelines.monitor.uncertainty import margins

HISTORY = 120  # windows
RATE_SECONDS = 10
RECENT_ROWS = 100
TREND_ROWS = 1000
DRIFT_EVENTS = 20
EXPECTED = ("precision", "recall", "f1")


@dataclass
class Partition:
    latest: Entry
    closed: deque[Summary] = field(default_factory=lambda: deque(maxlen=HISTORY))  # newest first
    points: dict[int, Summary] = field(default_factory=dict)  # by window
    progress: deque[tuple[float, int]] = field(default_factory=deque)  # when, and how many were predicted

    def add(self, entry: Entry) -> None:
        self.latest, report = entry, entry.report
        self.progress.append((entry.written, report["total"]["counts"]["predicted"]))
        while len(self.progress) > 2 and self.progress[1][0] <= entry.written - RATE_SECONDS:
            self.progress.popleft()
        # Reports from before drift events had a time give that of their last record.
        place = {"partition": entry.partition, "window": entry.window, "time": report["time"]}
        drift = [place | event for event in report["drift"]]
        self.points[entry.window] = point(entry.window, report["window"], report["time"], drift)
        keep_last(self.points)
        if report["closed"]:
            self.closed.appendleft(report["window"])
            while (
                sum(window["examples"] for window in self.closed) - self.closed[-1]["examples"] >= TREND_ROWS
            ):
                self.closed.pop()

    @property
    def open(self) -> list[Summary]:
        return [] if self.latest.report["closed"] else [self.latest.report["window"]]

    def recent(self) -> list[Summary]:
        """The open window, the last closed one, and earlier ones until there are enough rows to measure."""
        windows = self.open
        for window in self.closed:
            windows.append(window)
            if sum(window["examples"] for window in windows) >= RECENT_ROWS:
                break
        return windows

    def lately(self) -> list[Summary]:
        """The last windows, for a label's trend. They leave half of all rows to be compared with."""
        windows, room = self.open, self.latest.report["total"]["examples"] / 2
        for window in self.closed:
            if sum(window["examples"] for window in windows) + window["examples"] > room:
                break
            windows.append(window)
        return windows

    def throughput(self, now: float) -> float:
        (then, before), (written, predicted) = self.progress[0], self.progress[-1]
        # An idle stream writes no reports, so after a long gap the examples came at its end.
        seconds = max(written - then, 1) if written - then < 2 * RATE_SECONDS else RATE_SECONDS
        return (predicted - before) / seconds if written > now - RATE_SECONDS else 0.0


class Board:
    """Takes each partition's reports in order."""

    def __init__(self) -> None:
        self.partitions: dict[int, Partition] = {}
        self.windows: dict[int, Summary] = {}  # closed windows of the same index, merged
        self._views: dict[int | None, Summary] = {}  # until the next report; None is the merged one

    def add(self, entry: Entry) -> None:
        self.partitions.setdefault(entry.partition, Partition(entry)).add(entry)
        self._views.pop(entry.partition, None)
        self._views.pop(None, None)
        if entry.report["closed"]:
            add_window(self.windows, entry)
            keep_last(self.windows)

    def views(self, now: float) -> tuple[Summary | None, dict[int, Summary]]:
        """The merged view, which is None before the first report, and each partition's."""
        if not self.partitions:
            return None, {}
        self.partitions = dict(sorted(self.partitions.items()))  # so that every monitor adds in one order
        each = {}
        for number, partition in self.partitions.items():
            if number not in self._views:
                self._views[number] = view([partition], list(partition.points.values()))
            each[number] = self._views[number] | {"throughput": partition.throughput(now)}
        if len(each) > 1 and None not in self._views:
            self._views[None] = view(list(self.partitions.values()), self._merged_points())
        merged = self._views[None] if len(each) > 1 else each[number]
        return merged | {"throughput": sum(own["throughput"] for own in each.values())}, each

    def _merged_points(self) -> list[Summary]:
        windows, points = dict(self.windows), []
        for partition in self.partitions.values():
            if partition.open:
                add_window(windows, partition.latest)
        for index in sorted(windows)[-HISTORY:]:
            parts = [own.points[index] for own in self.partitions.values() if index in own.points]
            drift = [event for part in parts for event in part["drift"]]
            points.append(point(index, windows[index], max(part["time"] for part in parts), drift))
        return points


def add_window(windows: dict[int, Summary], entry: Entry) -> None:
    earlier, window = windows.get(entry.window), entry.report["window"]
    windows[entry.window] = merge([earlier, window]) if earlier else window


def keep_last(by_window: dict[int, Any]) -> None:
    if len(by_window) > HISTORY:
        del by_window[min(by_window)]


def view(partitions: list[Partition], points: list[Summary]) -> Summary:
    reports = [partition.latest.report for partition in partitions]
    total = merge(report["total"] for report in reports)
    recent = merge(window for partition in partitions for window in partition.recent())
    thresholds = [report["threshold"] for report in reports if report["threshold"] is not None]
    late = recent["counts"].get("late")
    drift = [event for own in partitions for each in own.points.values() for event in each["drift"]]
    rejections = [report["rejection"] for report in reports if report.get("rejection")]
    return {
        "learner": reports[0]["learner"],
        "reported": max(partition.latest.written for partition in partitions),
        "total": span(total),
        "recent": span(recent),
        "expected": expected(reports),
        "warnings": warnings(partitions),
        "rejection": max(rejections, key=lambda rejection: rejection["time"], default=None),
        "decisions": decisions(total),
        "weakest": weakest(recent["labels"]),
        "threshold": sum(thresholds) / len(thresholds) if thresholds else None,
        "held": sum(report["held"] for report in reports),
        "label_delay_seconds": recent["sums"]["label_delay_ms"] / late / 1000 if late else None,
        "model_mb": sum(report["model_mb"] for report in reports),
        "drift": sorted(drift, key=lambda event: event["window"])[-DRIFT_EVENTS:],
        "history": charted(points),
        "labels": LabelTable(
            total["labels"],
            [window["labels"] for partition in partitions for window in partition.lately()],
            [report.get("confusions", {}) for report in reports],
            max(report["total"]["sums"].get("other_labels", {}).get("count", 0) for report in reports),
        ),
    }


def span(summary: Summary) -> Summary:
    figures = {key: summary[key] for key in ("examples", "measures", "counts")}
    return figures | {"margins": margins(summary["examples"], summary["measures"], decisions(summary))}


def decisions(summary: Summary) -> Summary:
    labels = [*summary["labels"].values(), summary["sums"].get("other_labels", {})]
    return {cell: sum(label.get(cell, 0) for label in labels) for cell in ("tp", "fp", "fn")}


def expected(reports: list[Summary]) -> Summary | None:
    known = [report["expected"] for report in reports if report.get("expected")]
    if not (examples := sum(own["examples"] for own in known)):
        return None
    means = {name: sum(own["examples"] * own[name] for own in known) / examples for name in EXPECTED}
    return means | {"examples": examples}


def warnings(partitions: list[Partition]) -> list[Summary]:
    """One for each code, in the words of the first partition that has it."""
    found: dict[str, Summary] = {}
    for partition in partitions:
        for warning in partition.latest.report.get("warnings", ()):
            own = found.setdefault(warning["code"], warning | {"partitions": []})
            own["partitions"].append(partition.latest.partition)
    return list(found.values())
