"""Reading offsets, identities and ranges of records from Kafka, outside any consumer group."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from isoup.pipelines.runtime.kafka.admin import DENIALS, explain
from isoup.pipelines.runtime.kafka.cluster import QUIET, Cluster
from isoup.pipelines.runtime.log import LATEST, Identity, Interrupted
from isoup.pipelines.stages.contract import Message

REQUEST_SECONDS = 5
RETRY_SECONDS = 2
READ_SECONDS = 30  # without a record
CONSUMER = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "check.crcs": True,
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 50,
    "max.partition.fetch.bytes": 4 << 20,
    "queued.max.messages.kbytes": 16 << 10,
    "logger": QUIET,
}


class MissingTopic(Interrupted):
    """A broker may be late to hear of a topic, so this is final only if it lasts."""


def failure(error: KafkaError, action: str) -> Exception:
    if error.code() in DENIALS:
        return explain(error, action)
    kind = MissingTopic if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART else Interrupted
    return kind(f"cannot {action}: {error.str()}")


class KafkaReader:
    """Safe to share between threads. librdkafka insists on a `group`, which is never joined."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self.cluster, self.admin = cluster, cluster.connect()
        self.config = {**cluster.confluent(), **CONSUMER, "group.id": group}

    def ask(self, request: Callable[[AdminClient], Mapping[Any, Future]], action: str) -> dict[Any, Any]:
        """The results of an admin request. A client clings to old leaders, so a failed one is replaced."""
        deadline = None
        while True:
            admin = self.admin
            try:
                return {key: future.result() for key, future in request(admin).items()}
            except KafkaException as error:
                cause = failure(error.args[0], action)
            if self.admin is admin:
                self.admin = AdminClient({**self.cluster.confluent(), "log_level": 0})
            deadline = deadline or time.monotonic() + RETRY_SECONDS
            if not isinstance(cause, Interrupted) or time.monotonic() > deadline:
                raise cause
            time.sleep(0.2)

    def describe(self, topic: str, **options: Any) -> Any:
        def request(admin: AdminClient) -> Any:
            return admin.describe_topics(TopicCollection([topic]), request_timeout=REQUEST_SECONDS, **options)

        return self.ask(request, f"describe topic {topic}")[topic]

    def identify(self, topic: str) -> Identity:
        description = self.describe(topic)
        return Identity(str(description.topic_id), len(description.partitions))

    def offsets(self, topic: str, partitions: Sequence[int], spec: Any, committed: bool) -> Mapping[int, int]:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        places = {TopicPartition(topic, partition): spec for partition in partitions}

        def request(admin: AdminClient) -> Any:
            return admin.list_offsets(places, isolation_level=level, request_timeout=REQUEST_SECONDS)

        answers = self.ask(request, f"list the offsets of topic {topic}")
        return {place.partition: answer.offset for place, answer in answers.items()}

    def ends(self, topic: str, partitions: Sequence[int], committed: bool) -> Mapping[int, int]:
        # ListOffsets waits for a new leader to catch up, which a consumer's end-of-partition signal does not.
        return self.offsets(topic, partitions, OffsetSpec.latest(), committed)

    def bounds(self, topic: str, partition: int, committed: bool = False) -> range:
        first = self.offsets(topic, [partition], OffsetSpec.earliest(), committed)[partition]
        return range(first, self.ends(topic, [partition], committed)[partition])

    def offset_at(self, topic: str, partition: int, milliseconds: int) -> int:
        end = self.ends(topic, [partition], committed=True)[partition]
        if milliseconds == LATEST:
            return end
        found = self.offsets(topic, [partition], OffsetSpec.for_timestamp(milliseconds), True)[partition]
        return end if found < 0 else found

    def read(self, topic: str, partition: int, offsets: range) -> Iterator[list[Message]]:
        if not offsets:
            return
        consumer = Consumer(self.config)
        try:
            consumer.assign([TopicPartition(topic, partition, offsets.start)])
            deadline, ended = time.monotonic() + READ_SECONDS, False
            while not ended:
                if time.monotonic() > deadline:
                    raise Interrupted(f"cannot read topic {topic}: no answer for {READ_SECONDS} s")
                messages, ended = take(consumer.consume(min(len(offsets), 2000), 0.02), topic, offsets.stop)
                if messages:
                    yield messages
                    deadline = time.monotonic() + READ_SECONDS
        finally:
            consumer.close()


def take(events: list[Any], topic: str, stop: int) -> tuple[list[Message], bool]:
    """The messages before offset `stop`, and whether the events reach it."""
    messages: list[Message] = []
    for event in events:
        error = event.error()
        if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            continue
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise failure(error, f"read topic {topic}")
        if event.offset() >= stop:
            return messages, True
        if not error:
            timestamp = event.timestamp()[1]
            messages.append(
                Message(event.offset(), timestamp, event.key(), event.value(), event.headers() or ())
            )
    return messages, False
