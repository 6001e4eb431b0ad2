"""Follows a stream, whether it is yet to be made, running, stopped or reset, and gives its status."""

import time
from collections.abc import Iterator

from confluent_kafka import KafkaException

from isoup.learners.errors import UserError
from isoup.pipelines.monitor.board import HISTORY
from isoup.pipelines.monitor.diagnosis import REPORTING
from isoup.pipelines.monitor.reader import MetricsReader
from isoup.pipelines.monitor.status import Chronicle, Status, Survey
from isoup.pipelines.runtime.kafka.admin import DeniedError
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.topics import AGENTS, ROUTE, Stream
from isoup.pipelines.runtime.lag import Backlog, backlogs, count_workers
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import REQUEST_SECONDS, KafkaReader, failure

STALE_SECONDS = 30
HISTORY_SECONDS = 3  # spent at the start on reading back


class Watch:
    def __init__(self, cluster: Cluster, stream: Stream) -> None:
        self.cluster, self.stream = cluster, stream
        self.kafka = KafkaReader(cluster, stream.group("monitor"))
        self.reader = MetricsReader(cluster, stream)
        self.chronicle = Chronicle(stream.name)
        self.topic_id: str | None = None

    def close(self) -> None:
        self.reader.close()
        self.kafka.close()

    def statuses(self, interval: float) -> Iterator[Status]:
        """One at once, then one every `interval` seconds. An outage shows in them and ends nothing."""
        while True:
            due = time.monotonic() + interval
            try:
                survey = self._ask_cluster()
            except DeniedError:
                raise
            except (UserError, Interrupted) as error:
                survey = Survey(problem=str(error))
            yield self.chronicle.status(survey, time.time())
            while True:
                for entry in self.reader.poll(0.1):
                    self.chronicle.board.add(entry)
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
        lag = {name: list(map(len, backlog.unread)) for name, backlog in behind.items()}
        streams = None if behind or metrics else self._streams()
        return Survey(lag, workers, self._is_stale(behind, workers), streams)

    def _streams(self) -> list[str]:
        """The others that the monitor's rights let it see."""
        try:
            topics = self.kafka.admin.list_topics(timeout=REQUEST_SECONDS).topics
        except KafkaException as error:
            raise failure(error.args[0], "list the topics") from None
        names = {topic.removesuffix(".metrics") for topic in topics if topic.endswith(".metrics")}
        return sorted(name for name in names - {self.stream.name} if f"{name}.scored" in topics)

    def _is_stale(self, behind: dict[str, Backlog], workers: dict[str, int]) -> bool:
        """An idle stream writes no reports, so old ones matter only if workers are missing or input waits."""
        since = time.time() - STALE_SECONDS
        old = {
            number for number, own in self.chronicle.board.partitions.items() if own.latest.written < since
        }
        if not old:
            return False
        if any(workers.get(agent) == 0 for agent in REPORTING):
            return True
        for name, backlog in behind.items():
            if name in AGENTS:  # only a partition's own reports show that it moves
                unread = [each if number in old else range(0) for number, each in enumerate(backlog.unread)]
                backlog, matters = backlog._replace(unread=unread), name in REPORTING
            else:
                matters = len(old) == len(self.chronicle.board.partitions)
            if matters and backlog.waits_since(self.kafka, since):
                return True
        return False

    def _start_over(self, offsets: list[range]) -> None:
        self.reader.close()
        self.reader, self.chronicle = MetricsReader(self.cluster, self.stream), Chronicle(self.stream.name)
        for number, extent in enumerate(offsets):
            for entry in reversed(
                [*self.reader.history(number, extent, HISTORY, HISTORY_SECONDS / len(offsets))]
            ):
                self.chronicle.board.add(entry)
        self.reader.follow([extent.stop for extent in offsets])
