"""Follows the one worker process of `isoup run` to the end of its input."""

from collections.abc import Callable
from typing import Any

from confluent_kafka.admin import AdminClient

from isoup.learners.errors import UserError
from isoup.pipelines.monitor.reader import MetricsReader
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.lag import extents, measure_lag
from isoup.pipelines.runtime.kafka.local.process import Child
from isoup.pipelines.runtime.kafka.topics import Stream


class Trial:
    def __init__(self, cluster: Cluster, stream: Stream, partitions: int) -> None:
        self.cluster, self.stream, self.partitions = cluster, stream, partitions
        self.processes: dict[str, Child] = {}  # whose end is a failure, by name; the most basic first
        self.reader = MetricsReader(cluster, stream)
        self.reader.follow([0] * partitions)
        self.reports: dict[int, dict[str, Any]] = {}  # the last of each partition

    def close(self) -> None:
        self.reader.close()

    def count(self, name: str) -> int:
        return sum(report["total"]["counts"][name] for report in self.reports.values())

    def poll(self, seconds: float = 0) -> None:
        self.reports |= {entry.partition: entry.report for entry in self.reader.poll(seconds)}
        for name, child in self.processes.items():
            if not child.running:
                # Not a UserError, after which replay would wait for a dead Kafka to take what is queued.
                raise ChildProcessError(f"{name} stopped: {last_words(child)}")

    def finish(self, on_progress: Callable[[], None]) -> None:
        """Wait until all input that has been sent is in the metrics, the predictions and the labelsets."""
        admin = self.cluster.connect()  # a client that has seen a leader change may no longer find offsets
        ends = extents(admin, ((self.stream.examples, number) for number in range(self.partitions)))
        while any(
            self.reports.get(number, {}).get("last_offset", -1) < extent.stop - 1
            for (_, number), extent in ends.items()
        ):
            self.poll(0.05)
            on_progress()
        admin = self.cluster.connect()
        while self._outputs_pending(admin):
            self.poll(0.05)
        if rejected := self.count("rejected"):
            raise UserError(f"the worker rejected {rejected:,} records; `isoup evaluate` names the cause")

    def _outputs_pending(self, admin: AdminClient) -> bool:
        lag = measure_lag(admin, self.stream, self.partitions)
        # The last offset is a commit marker, which there is no need to read.
        return any(behind > 1 for agent in ("predictions", "labelsets") for behind in lag[agent].values())


def last_words(child: Child) -> str:
    if (status := child.process.returncode) < 0:
        return f"killed by signal {-status}"
    lines = child.output().strip().splitlines()
    return lines[-1].removeprefix("isoup: ") if status and lines else f"exit status {status}"
