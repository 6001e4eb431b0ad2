"""A broker and workers for the benchmarks that go through Kafka. They need Linux's /proc."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.local.process import Child
from isoup.pipelines.runtime.kafka.topics import Stream, ensure_topics
from tests.fixtures.workers import Worker


class Rig:
    def __init__(self, broker: LocalBroker, stack: ExitStack) -> None:
        self.cluster, self.folder, self.stack = broker.cluster, broker.folder, stack
        self._numbers = count()

    def stream(self, partitions: int) -> Stream:
        stream = Stream(f"bench{next(self._numbers)}")
        ensure_topics(self.cluster, stream, partitions)
        return stream

    def log(self) -> Path:
        return self.folder / f"process{next(self._numbers)}.log"

    def worker(self, stream: Stream, *options: object, patch: str = "") -> Worker:
        worker = Worker(self.cluster, stream, self.log(), options, patch)
        self.stack.callback(worker.stop)
        return worker


@contextmanager
def local_rig() -> Iterator[Rig]:
    with LocalBroker() as broker, ExitStack() as stack:
        yield Rig(broker, stack)


def cpu_seconds(child: Child) -> float:
    fields = Path(f"/proc/{child.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def output_of(child: Child) -> str:
    """Ends the benchmark if the process has ended."""
    if not child.running:
        raise SystemExit(child.output())
    return child.output()
