"""Follows a stream, whether it is yet to be made, running, stopped or reset, and gives its status."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from isoup.learners.errors import UserError
from isoup.pipelines.monitor.board import HISTORY, Board
from isoup.pipelines.monitor.reader import MetricsReader
from isoup.pipelines.runtime.kafka.admin import DeniedError, describe_topics
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.lag import SECONDS, extents, measure_lag
from isoup.pipelines.runtime.kafka.topics import Stream

Status = dict[str, Any]

STALE_SECONDS = 30
HISTORY_SECONDS = 3  # spent at the start on reading back
SAMPLES = 300


class Watch:
    def __init__(self, cluster: Cluster, stream: Stream) -> None:
        self.cluster, self.stream = cluster, stream
        self.admin = cluster.connect()
        self.reader = MetricsReader(cluster, stream)
        self.board = Board()
        self.topic_id: str | None = None
        self.samples: deque[Status] = deque(maxlen=SAMPLES)

    def close(self) -> None:
        self.reader.close()

    def statuses(self, interval: float) -> Iterator[Status]:
        """One at once, then one every `interval` seconds. An outage shows in them and ends nothing."""
        problem = None
        while True:
            due, lag = time.monotonic() + interval, {}
            try:
                if problem:  # after a broker's restart, the old client never reaches the groups' coordinator
                    self.admin = self.cluster.connect()
                lag, problem = self._ask_cluster(), None
            except DeniedError:
                raise
            except UserError as error:
                problem = str(error)
            yield self._status(lag, problem)
            while True:
                for entry in self.reader.poll(0.1):
                    self.board.add(entry)
                if time.monotonic() >= due:
                    break

    def _ask_cluster(self) -> dict[str, dict[int, int]]:
        self.admin.poll(0)  # or its errors would pile up
        stream = self.stream
        topics = describe_topics(self.admin, [stream.examples, stream.metrics], SECONDS)
        metrics = topics.get(stream.metrics)
        if (topic_id := metrics and str(metrics.topic_id)) != self.topic_id:
            self._start_over(len(metrics.partitions) if metrics else 0)
            self.topic_id = topic_id
        examples = topics.get(stream.examples)
        return measure_lag(self.admin, stream, len(examples.partitions)) if examples else {}

    def _start_over(self, partitions: int) -> None:
        self.reader.close()
        self.reader, self.board = MetricsReader(self.cluster, self.stream), Board()
        found = extents(self.admin, ((self.stream.metrics, number) for number in range(partitions)))
        offsets = [found.get((self.stream.metrics, number), range(0)) for number in range(partitions)]
        for number, extent in enumerate(offsets):
            for entry in reversed(
                [*self.reader.history(number, extent, HISTORY, HISTORY_SECONDS / partitions)]
            ):
                self.board.add(entry)
        self.reader.follow([extent.stop for extent in offsets])

    def _status(self, lag: dict[str, dict[int, int]], problem: str | None) -> Status:
        now = time.time()
        merged, views = self.board.views(now)
        behind = lag.get("learn", {})
        for number, view in views.items():
            view |= {"partition": number, "lag": behind.get(number)}
        if merged:
            merged["lag"] = sum(behind.values()) if behind else None
            self.samples.append({"time": now, "throughput": merged["throughput"], "lag": merged["lag"]})
        stale = any(view["reported"] < now - STALE_SECONDS for view in views.values())
        return {
            "version": 1,
            "stream": self.stream.name,
            "time": now,
            "state": "unreachable" if problem else "waiting" if not merged else "stale" if stale else "live",
            "problem": problem,
            "lag": {agent: sum(by_partition.values()) for agent, by_partition in lag.items()},
            "merged": merged,
            "partitions": list(views.values()),
            "samples": list(self.samples),
        }


def without_history(status: Status) -> Status:
    """A status without the series that charts are drawn from."""

    def present(view: Status) -> Status:
        return {key: value for key, value in view.items() if key not in ("history", "samples")}

    merged = status["merged"] and present(status["merged"])
    return present(status) | {"merged": merged, "partitions": list(map(present, status["partitions"]))}
