"""From `produce` to a committed labelset, with the producer, the reader and the broker on this machine."""

import threading
import time
from collections.abc import Iterator

import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.common import load, parser, print_table
from benchmarks.rig import Rig, local_rig
from isoup.learners.records import Record
from isoup.pipelines.runtime.kafka.topics import Stream
from tests.fixtures.kafka import create_topic


class Stopwatch:
    """Sends records at a steady rate, and notes when each one's labelset can be read."""

    def __init__(self, rig: Rig, stream: Stream, topic: str, partitions: int, records: list[Record]) -> None:
        self.topic, self.records = topic, records
        self.sent: list[float] = []
        self.answered: dict[int, float] = {}
        config = rig.cluster.confluent() | {"log_level": 0}
        self.producer = Producer(
            config | {"linger.ms": 0, "enable.idempotence": True, "partitioner": "murmur2"}
        )
        self.consumer = Consumer(config | {"group.id": "stopwatch", "enable.auto.commit": False})
        self.consumer.assign(
            [TopicPartition(stream.labelsets, part, OFFSET_BEGINNING) for part in range(partitions)]
        )
        self._listening = True
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        while self._listening:
            if (message := self.consumer.poll(0.1)) is not None and not message.error():
                self.answered[int(message.key())] = time.perf_counter()

    def send(self, rate: float, seconds: float) -> range:
        """Returns the numbers of the records, once all are answered."""
        numbers, started = range(len(self.sent), len(self.sent) + int(rate * seconds)), time.perf_counter()
        for index, number in enumerate(numbers):
            time.sleep(max(started + index / rate - time.perf_counter(), 0))
            value = orjson.dumps(self.records[number % len(self.records)] | {"id": str(number)})
            self.sent.append(time.perf_counter())
            self.producer.produce(self.topic, value, str(number))
            self.producer.poll(0)
        deadline = time.monotonic() + 30
        while len(self.answered) < len(self.sent):
            if time.monotonic() > deadline:
                raise SystemExit(f"{len(self.answered)} of {len(self.sent)} records were answered")
            time.sleep(0.01)
        return numbers

    def milliseconds(self, rate: float, seconds: float) -> list[str]:
        """The median and the 99th percentile."""
        delays = [self.answered[number] - self.sent[number] for number in self.send(rate, seconds)]
        return [f"{1000 * delay:.0f}" for delay in np.percentile(delays, [50, 99])]

    def close(self) -> None:
        self._listening = False
        self._listener.join()
        self.consumer.close()


def measure(rig: Rig, records: list[Record], partitions: int, routed: bool, seconds: float) -> Iterator[list]:
    stream, options = rig.stream(partitions), []
    topic = f"{stream.name}-tickets" if routed else stream.examples
    if routed:
        create_topic(rig.cluster, topic, partitions)
        options = ["--input-topic", topic]
    worker = rig.worker(stream, *options).ready()
    watch = Stopwatch(rig, stream, topic, partitions, records)
    watch.send(1000, seconds)  # the broker's Java is slow until it has compiled its hot paths
    name = "a topic of the user's" if routed else "`NAME.examples`"
    yield [name, partitions, "1,000 a second", *watch.milliseconds(1000, seconds)]
    yield [name, partitions, "one at a time", *watch.milliseconds(5, seconds / 2)]
    watch.close()
    worker.stop()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=8, help="of each measurement, and of its warm-up")
    options.add_argument("--partitions", type=int, default=4)
    arguments = options.parse_args()
    _, records = load("20ng", arguments.data_dir)
    with local_rig() as rig:
        rows = [
            row
            for routed in (False, True)
            for row in measure(rig, records, arguments.partitions, routed, arguments.seconds)
        ]
    print_table("Latency", ["from", "partitions", "load", "median ms", "99th percentile ms"], rows)


if __name__ == "__main__":
    main()
