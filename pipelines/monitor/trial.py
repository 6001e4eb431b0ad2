"""Follows the one worker process of `isoup run` to the end of its input."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from isoup.learners.errors import UserError
from isoup.pipelines.monitor.reader import MetricsReader
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.local.process import Child
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.runtime.lag import backlogs
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import KafkaReader

Answer = TypeVar("Answer")


class Trial:
    def __init__(self, cluster: Cluster, stream: Stream, partitions: int) -> None:
        self.cluster, self.stream, self.partitions = cluster, stream, partitions
        self.processes: dict[str, Child] = {}  # whose end is a failure, by name; the most basic first
        self.kafka = KafkaReader(cluster, stream.group("monitor"))
        self.reader = MetricsReader(cluster, stream)
        self.reader.follow([0] * partitions)
        self.reports: dict[int, dict[str, Any]] = {}  # the last of each partition

    def close(self) -> None:
        self.reader.close()
        self.kafka.close()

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
        ends = self._patiently(lambda: self.kafka.extents(self.stream.examples))
        while any(
            self.reports.get(number, {}).get("last_offset", -1) < extent.stop - 1
            for number, extent in enumerate(ends)
        ):
            self.poll(0.05)
            on_progress()
        while self._patiently(self._outputs_pending):
            self.poll(0.05)
        if rejected := self.count("rejected"):
            raise UserError(f"the worker rejected {rejected:,} records; `isoup evaluate` names the cause")

    def _patiently(self, ask: Callable[[], Answer]) -> Answer:
        """Ask until Kafka answers. If it stays away the worker gives up, and so does `poll`."""
        while True:
            with suppress(Interrupted):
                return ask()
            self.poll(0.2)

    def _outputs_pending(self) -> bool:
        behind = backlogs(self.kafka, self.stream)
        # The last offset is a commit marker, which there is no need to read.
        return any(
            len(unread) > 1 for agent in ("predictions", "labelsets") for unread in behind[agent].unread
        )


def last_words(child: Child) -> str:
    if (status := child.process.returncode) < 0:
        return f"killed by signal {-status}"
    lines = child.output().strip().splitlines()
    return lines[-1].removeprefix("isoup: ") if status and lines else f"exit status {status}"
