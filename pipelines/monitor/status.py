"""A stream's status: what its reports and the cluster say, put together."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from isoup.pipelines.monitor.board import Board
from isoup.pipelines.monitor.diagnosis import FAULT, Status, diagnose, input_lag

SAMPLES = 300


@dataclass
class Survey:
    """What the cluster says of a stream."""

    lag: dict[str, list[int]] = field(default_factory=dict)  # by agent and partition
    workers: dict[str, int] = field(default_factory=dict)
    stale: bool = False
    streams: list[str] | None = None  # those that exist, if this one does not
    problem: str | None = None


class Chronicle:
    """Gives statuses, and keeps their throughput and lag for the charts."""

    def __init__(self, stream: str) -> None:
        self.stream, self.board = stream, Board()
        self.samples: defaultdict[int | None, deque[Status]] = defaultdict(lambda: deque(maxlen=SAMPLES))

    def status(self, survey: Survey, now: float) -> Status:
        merged, views = self.board.views(now)
        lag, learn = {agent: sum(own) for agent, own in survey.lag.items()}, survey.lag.get("learn", [])
        if merged:
            self._sample(merged, None, input_lag(lag) if learn else None, now)
        for number, view in views.items():
            # What waits in the user's topics has no partition yet, unless there is only one.
            unrouted = input_lag(lag) - sum(learn)
            own = learn[number] + unrouted * (len(learn) == 1) if number < len(learn) else None
            view |= {"partition": number, "unrouted": unrouted * (len(learn) > 1)}
            self._sample(view, number, own, now)
        status = {
            "version": 1,
            "stream": self.stream,
            "time": now,
            "state": state(survey, merged),
            "problem": survey.problem,
            "streams": survey.streams,
            "lag": lag,
            "workers": survey.workers,
            "merged": merged,
            "partitions": list(views.values()),
        }
        return status | diagnose(status)

    def _sample(self, view: Status, partition: int | None, lag: int | None, now: float) -> None:
        self.samples[partition].append({"time": now, "throughput": view["throughput"], "lag": lag})
        view |= {"lag": lag, "samples": list(self.samples[partition])}


def state(survey: Survey, merged: Status | None) -> str:
    if survey.problem:
        return "unreachable"
    if not merged:
        return "waiting"
    if survey.stale:
        return "stale"
    return "failing" if any(warning["code"] == FAULT for warning in merged["warnings"]) else "live"


def with_views(status: Status, change: Callable[[Status], Status]) -> Status:
    merged = status["merged"] and change(status["merged"])
    return status | {"merged": merged, "partitions": list(map(change, status["partitions"]))}


def without_history(status: Status) -> Status:
    """A status without what the charts and the table of labels are drawn from."""
    bulky = ("history", "samples", "labels")
    return with_views(status, lambda view: {key: value for key, value in view.items() if key not in bulky})
