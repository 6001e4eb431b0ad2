"""Follows a stream, whether it is yet to be made, running, stopped or reset, and gives its status."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from isoup.learners.errors import UserError
from isoup.pipelines.monitor.board import HISTORY, Board
from isoup.pipelines.monitor.reader import MetricsReader
from isoup.pipelines.runtime.kafka.admin import DeniedError
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.lag import Backlog, backlogs, count_workers
from isoup.pipelines.runtime.kafka.topics import AGENTS, ROUTE, Stream
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import KafkaReader

Status = dict[str, Any]

STALE_SECONDS = 30
HISTORY_SECONDS = 3  # spent at the start on reading back
SAMPLES = 300
REPORTING = (ROUTE, "learn", "metrics")  # the agents that a record passes on its way into a report


class Survey(NamedTuple):
    """What the cluster says of a stream."""

    backlogs: dict[str, Backlog]
    workers: dict[str, int]
    stale: bool


class Watch:
    def __init__(self, cluster: Cluster, stream: Stream) -> None:
        self.cluster, self.stream = cluster, stream
        self.kafka = KafkaReader(cluster, stream.group("monitor"))
        self.reader = MetricsReader(cluster, stream)
        self.board = Board()
        self.topic_id: str | None = None
        self.samples: deque[Status] = deque(maxlen=SAMPLES)

    def close(self) -> None:
        self.reader.close()
        self.kafka.close()

    def statuses(self, interval: float) -> Iterator[Status]:
        """One at once, then one every `interval` seconds. An outage shows in them and ends nothing."""
        while True:
            due, survey = time.monotonic() + interval, Survey({}, {}, False)
            try:
                survey, problem = self._ask_cluster(), None
            except DeniedError:
                raise
            except (UserError, Interrupted) as error:
                problem = str(error)
            yield self._status(survey, problem)
            while True:
                for entry in self.reader.poll(0.1):
                    self.board.add(entry)
                if time.monotonic() >= due:
                    break

    def _ask_cluster(self) -> Survey:
        kafka, stream = self.kafka, self.stream
        metrics = kafka.existing([stream.metrics]).get(stream.metrics)
        if (topic_id := metrics.topic_id if metrics else None) != self.topic_id:
            self._start_over(kafka.extents(stream.metrics) if metrics else [])
            self.topic_id = topic_id
        behind = backlogs(kafka, stream)
        routed = [ROUTE] if behind.keys() - set(AGENTS) else []
        workers = count_workers(kafka, stream, [*routed, *AGENTS] if behind else [])
        return Survey(behind, workers, self._is_stale(behind, workers))

    def _is_stale(self, behind: dict[str, Backlog], workers: dict[str, int]) -> bool:
        """An idle stream writes no reports, so old ones matter only if workers are missing or input waits."""
        since = time.time() - STALE_SECONDS
        old = {number for number, own in self.board.partitions.items() if own.latest.written < since}
        if not old:
            return False
        if any(workers.get(agent) == 0 for agent in REPORTING):
            return True
        for name, backlog in behind.items():
            if name in AGENTS:  # only a partition's own reports show that it moves
                unread = [each if number in old else range(0) for number, each in enumerate(backlog.unread)]
                backlog, matters = backlog._replace(unread=unread), name in REPORTING
            else:
                matters = len(old) == len(self.board.partitions)
            if matters and backlog.waits_since(self.kafka, since):
                return True
        return False

    def _start_over(self, offsets: list[range]) -> None:
        self.reader.close()
        self.reader, self.board = MetricsReader(self.cluster, self.stream), Board()
        for number, extent in enumerate(offsets):
            for entry in reversed(
                [*self.reader.history(number, extent, HISTORY, HISTORY_SECONDS / len(offsets))]
            ):
                self.board.add(entry)
        self.reader.follow([extent.stop for extent in offsets])

    def _status(self, survey: Survey, problem: str | None) -> Status:
        now = time.time()
        merged, views = self.board.views(now)
        learn = survey.backlogs.get("learn")
        behind = dict(enumerate(map(len, learn.unread))) if learn else {}
        for number, view in views.items():
            view |= {"partition": number, "lag": behind.get(number)}
        if merged:
            merged["lag"] = sum(behind.values()) if behind else None
            self.samples.append({"time": now, "throughput": merged["throughput"], "lag": merged["lag"]})
        state = "waiting" if not merged else "stale" if survey.stale else "live"
        return {
            "version": 1,
            "stream": self.stream.name,
            "time": now,
            "state": "unreachable" if problem else state,
            "problem": problem,
            "lag": {name: backlog.lag for name, backlog in survey.backlogs.items()},
            "workers": survey.workers,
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
