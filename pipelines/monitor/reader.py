"""Reads a stream's metrics topic, for `monitor` and `run`. It joins no group and writes nothing."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
from confluent_kafka import Consumer, KafkaError, TopicPartition

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.admin import DENIALS, explain
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.stages.contract import METRICS_VERSION

FIELDS = {
    *("learner", "closed", "time", "last_offset", "window", "total"),
    *("held", "threshold", "model_mb", "drift"),
}
BLOCK = 64  # offsets read at a time on the way back
FETCH_SECONDS = 5


class Entry(NamedTuple):
    partition: int
    offset: int
    written: float  # seconds, by the worker's clock
    report: dict[str, Any]

    @property
    def window(self) -> int:
        return self.report["window"]["index"]


class MetricsReader:
    def __init__(self, cluster: Cluster, stream: Stream) -> None:
        self.topic, self.group = stream.metrics, stream.group("monitor")
        settings = {
            "group.id": self.group,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
            "max.partition.fetch.bytes": 256 << 10,
            "queued.max.messages.kbytes": 1024,
        }
        self._consumer = Consumer({**cluster.confluent(), **settings})

    def close(self) -> None:
        self._consumer.close()

    def follow(self, offsets: list[int]) -> None:
        """Let `poll` go on from each partition's offset."""
        self._consumer.assign([TopicPartition(self.topic, *place) for place in enumerate(offsets)])

    def poll(self, seconds: float) -> list[Entry]:
        return [
            entry for message in self._consumer.consume(1000, seconds) if (entry := self._decode(message))
        ]

    def history(self, partition: int, offsets: range, windows: int, seconds: float) -> Iterator[Entry]:
        """Newest first, the last reports of up to `windows` windows, for as long as `seconds` allow.

        A slow stream writes a great many previews for each window; bisection skips them.
        """
        deadline, end, newest = time.monotonic() + seconds, offsets.stop, None
        while end > offsets.start and (newest is None or time.monotonic() < deadline):
            start = max(end - BLOCK, offsets.start)
            block = list(self._read(partition, start, end))
            yield from reversed(block)
            end = start
            if not block:
                continue
            oldest = block[0].window
            newest = block[-1].window if newest is None else newest
            if oldest == 0 or newest - oldest >= windows:
                return
            if oldest == block[-1].window:
                end = offsets.start + self._find(partition, range(offsets.start, start), oldest)

    def _find(self, partition: int, offsets: range, window: int) -> int:
        """How many of these offsets come before the window's first report."""

        def window_at(offset: int) -> int:
            first = next(self._read(partition, offset, offsets.stop), None)
            return first.window if first else window

        return bisect_left(offsets, window, key=window_at)

    def _read(self, partition: int, start: int, end: int) -> Iterator[Entry]:
        self._consumer.assign([TopicPartition(self.topic, partition, start)])
        while (message := self._consumer.poll(FETCH_SECONDS)) is not None:
            error = message.error()
            if error.code() == KafkaError._PARTITION_EOF if error else (message.offset() or 0) >= end:
                return
            if entry := self._decode(message):
                yield entry
        raise UserError(f"cannot read topic {self.topic}: no answer")

    def _decode(self, message: Any) -> Entry | None:
        """None for a passing error, which the client retries, and for a record that is not a report."""
        if error := message.error():
            if error.code() in DENIALS:
                group = error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
                raise explain(error, f"use group {self.group}" if group else f"read topic {self.topic}")
            return None
        try:
            report = orjson.loads(message.value())
            version, complete = report["version"], report.keys() >= FIELDS
        except (ValueError, TypeError, KeyError):
            return None
        if version != METRICS_VERSION:
            raise UserError(f"topic {self.topic} has reports of another version; upgrade this isoup")
        written = message.timestamp()[1] / 1000
        return Entry(message.partition(), message.offset(), written, report) if complete else None
