"""Consumers that join no group, kept between reads since connecting takes longer than reading."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from isoup.pipelines.runtime.kafka.events import check_event, message_of
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.stages.contract import Message

READ_SECONDS = 30  # without a record
KEPT = 4
SEEK_OFFSETS = 1000  # a longer gap between wanted offsets is quicker to jump than to read


class Consumers:
    """Safe to share between threads."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self._idle: list[tuple[str, Consumer]] = []  # by topic: a consumer takes a second to find another
        self._lock = threading.Lock()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def read(self, topic: str, partition: int, offsets: range) -> Iterator[list[Message]]:
        with self._assigned(topic, partition, offsets.start) as consumer:
            while True:
                events = arrived(consumer, topic, min(len(offsets), 2000))
                within = (event for event in events if check_event(event, topic))
                if messages := [message_of(event) for event in within if event.offset() < offsets.stop]:
                    yield messages
                if reached(events) >= offsets.stop:
                    return

    def pick(self, topic: str, partition: int, offsets: Sequence[int]) -> dict[int, Message]:
        found, wanted, index = {}, set(offsets), 0
        with self._assigned(topic, partition, offsets[0]) as consumer:
            while True:
                events = arrived(consumer, topic, 2000)
                for event in events:
                    if check_event(event, topic) and event.offset() in wanted:
                        found[event.offset()] = message_of(event)
                position = reached(events)
                while index < len(offsets) and offsets[index] < position:
                    index += 1
                if index == len(offsets):
                    return found
                if offsets[index] > position + SEEK_OFFSETS:
                    consumer.assign([TopicPartition(topic, partition, offsets[index])])

    @contextmanager
    def _assigned(self, topic: str, partition: int, offset: int) -> Iterator[Consumer]:
        """A consumer for this thread alone. It is kept unless the read fails."""
        with self._lock:
            index = next((index for index, (own, _) in enumerate(self._idle) if own == topic), None)
            consumer = Consumer(self.config) if index is None else self._idle.pop(index)[1]
        sound = True
        try:
            consumer.assign([TopicPartition(topic, partition, offset)])
            yield consumer
        except Exception:
            sound = False
            raise
        finally:
            if sound:
                self._keep(topic, consumer)
            else:
                consumer.close()

    def _keep(self, topic: str, consumer: Consumer) -> None:
        consumer.unassign()
        with self._lock:
            self._idle.append((topic, consumer))
            surplus, self._idle = self._idle[:-KEPT], self._idle[-KEPT:]
        for _, oldest in surplus:
            oldest.close()


def arrived(consumer: Consumer, topic: str, most: int) -> list[Any]:
    """At least one event. Asked for many at once, a consumer would wait for them all."""
    deadline = time.monotonic() + READ_SECONDS
    while not (events := consumer.consume(1, 0.1)):
        if time.monotonic() > deadline:
            raise Interrupted(f"cannot read topic {topic}: no answer for {READ_SECONDS} s")
    return events + consumer.consume(most, 0)


def reached(events: list[Any]) -> int:
    """The offset after the last record, or of the partition's end if that came."""
    return max((event.offset() or 0) + (not event.error()) for event in events[-2:])
