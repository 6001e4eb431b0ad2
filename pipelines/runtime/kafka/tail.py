"""The newest messages of a topic, which a worker fetches once for all of its tasks."""

import threading
from bisect import bisect_left
from operator import attrgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from isoup.pipelines.runtime.kafka.events import check_event, message_of
from isoup.pipelines.runtime.log import Batch, size_of
from isoup.pipelines.stages.contract import Message

KEPT_BYTES = 8 << 20
CONSUMER = {"fetch.wait.max.ms": 500, "queued.max.messages.kbytes": 4 << 10}


class Tail:
    """Safe to share between threads."""

    def __init__(self, config: dict[str, Any], topic: str, starts: list[int]) -> None:
        self.topic = topic
        self._firsts, self._ends = list(starts), list(starts)  # of what is kept, by partition
        self._messages: list[list[Message]] = [[] for _ in starts]
        self._sizes = [0] * len(starts)
        self._lock = threading.Lock()
        self._consumer = Consumer(config | CONSUMER)
        self._consumer.assign([TopicPartition(topic, *place) for place in enumerate(starts)])

    def close(self) -> None:
        with self._lock:
            self._consumer.close()

    def refresh(self) -> None:
        """Take what has arrived, without waiting."""
        with self._lock:
            for event in self._consumer.consume(1000, 0):
                number: Any = event.partition()
                if check_event(event, self.topic):
                    self._keep(number, message_of(event))
                elif (error := event.error()) and error.code() == KafkaError._PARTITION_EOF:
                    self._ends[number] = max(self._ends[number], event.offset() or 0)

    def _keep(self, number: int, message: Message) -> None:
        messages = self._messages[number]
        messages.append(message)
        self._ends[number] = message.offset + 1
        self._sizes[number] += size_of([message])
        if self._sizes[number] > KEPT_BYTES / len(self._sizes) and (half := len(messages) // 2):
            self._sizes[number] -= size_of(messages[:half])
            self._firsts[number] = messages[half - 1].offset + 1
            del messages[:half]

    def since(self, number: int, start: int, size: int) -> Batch | range:
        """About `size` bytes of a partition from `start`, or else the offsets up to those that are kept."""
        with self._lock:
            if start < self._firsts[number]:
                return range(start, self._firsts[number])
            messages = self._messages[number]
            first = last = bisect_left(messages, start, key=attrgetter("offset"))
            while last < len(messages) and size > 0:
                size, last = size - size_of([messages[last]]), last + 1
            end = messages[last].offset if last < len(messages) else max(self._ends[number], start)
            return Batch(messages[first:last], start, end)
