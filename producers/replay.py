"""Sends records to a topic, in order and once each, and checks every delivery."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from isoup.learners.errors import UserError
from isoup.learners.records import Record, has_content
from isoup.producers.record import MAX_BYTES, MAX_NAME, encode

TUNING = {
    "linger.ms": 5,
    "queue.buffering.max.kbytes": 32_000,
    "message.max.bytes": MAX_BYTES + 8 * MAX_NAME,
    "delivery.timeout.ms": 120_000,
}
REQUIRED = {"enable.idempotence": True, "partitioner": "murmur2", "delivery.report.only.error": True}
CONNECT_SECONDS = 15
PROGRESS_SECONDS = 0.1


@dataclass
class Counts:
    rows: int = 0
    late_labels: int = 0


class Sender:
    """A producer for one topic, which raises KafkaException at the first record that is not delivered."""

    def __init__(self, config: dict[str, Any], topic: str) -> None:
        self.topic = topic
        failures: list[KafkaError] = []
        self.failures = failures  # the callback must not hold `self`, or the producer would outlive it
        report = {"on_delivery": lambda error, _: failures.append(error)}
        self.producer = Producer({**TUNING, **config, **REQUIRED, **report})
        # Connected beforehand, librdkafka asks for its producer id at once, not half a second later.
        self.producer.list_topics(topic, CONNECT_SECONDS)

    def send(self, value: bytes, key: str | None, partition: int = -1) -> None:
        while True:
            try:
                return self.producer.produce(self.topic, value, key, partition)
            except BufferError:
                self.poll(0.01)

    def poll(self, seconds: float = 0) -> None:
        self.producer.poll(seconds)
        if self.failures:
            self.producer.purge()  # what follows a lost record must not arrive after a gap
            raise KafkaException(self.failures[0])

    def drain(self) -> None:
        while self.producer.flush(PROGRESS_SECONDS):  # in short steps, so that Ctrl-C is heard
            self.poll()
        self.poll()


def replay(
    records: Iterable[Record],
    producer_config: dict[str, Any],
    topic: str,
    partitions: int,
    rate: float | None = None,
    on_progress: Callable[[Counts], None] | None = None,
) -> Counts:
    """Returns when Kafka has acknowledged every record. `rate` is in rows a second.

    A record with an id goes to the partition of that id, and a schema or flush to every partition.
    """
    sender, counts = Sender(producer_config, topic), Counts()
    start = reported = time.monotonic()
    try:
        for count, record in enumerate(records):
            if "id" not in record:
                for partition in range(partitions):
                    sender.send(encode(record), None, partition)
                continue
            if not has_content(record):
                counts.late_labels += 1
            else:
                if rate:
                    time.sleep(max(start + counts.rows / rate - time.monotonic(), 0))
                counts.rows += 1
            sender.send(encode(record), record["id"])
            if rate or not count % 64:
                sender.poll()
                if on_progress and time.monotonic() > reported + PROGRESS_SECONDS:
                    reported = time.monotonic()
                    on_progress(counts)
    except UserError as error:
        sender.drain()
        raise UserError(
            f"{error} ({counts.rows} {'row was' if counts.rows == 1 else 'rows were'} sent)"
        ) from None
    sender.drain()
    if on_progress:
        on_progress(counts)
    return counts
