"""Reading offsets, identities and ranges of records from Kafka, outside any consumer group."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from isoup.pipelines.runtime.kafka.admin import UNKNOWN_TOPIC, topic_id
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.consumers import Consumers
from isoup.pipelines.runtime.kafka.events import failure
from isoup.pipelines.runtime.kafka.tail import Tail
from isoup.pipelines.runtime.log import LATEST, Batch, Identity, Interrupted, read_some
from isoup.pipelines.stages.contract import Message

REQUEST_SECONDS = 5
RETRY_SECONDS = 2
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
}
PICKING = {"max.partition.fetch.bytes": 256 << 10, "queued.max.messages.kbytes": 1 << 10}  # little read ahead


class KafkaReader:
    """Safe to share between threads. librdkafka insists on a `group`, which is never joined."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        self.cluster, self.admin = cluster, cluster.connect()
        self.config = {**cluster.confluent(), **CONSUMER, "group.id": group}
        self._readers, self._pickers = Consumers(self.config), Consumers(self.config | PICKING)
        self._groups: dict[str, Consumer] = {}
        self._tails: dict[str, Tail] = {}
        self._lock = threading.Lock()  # over making those two

    def close(self) -> None:
        clients: list[Any] = [self._readers, self._pickers, *self._groups.values(), *self._tails.values()]
        for client in clients:
            client.close()
        self._groups, self._tails = {}, {}

    def ask(
        self,
        request: Callable[[AdminClient], Mapping[Any, Future]],
        action: str,
        ignore: Collection[int] = (),
    ) -> dict[Any, Any]:
        """The results of an admin request, by resource, whose name replaces any {} in `action`.

        Those that fail with a code in `ignore` are left out. A client clings to old leaders,
        so a failed one is replaced.
        """
        deadline = None
        while True:
            admin = self.admin
            admin.poll(0)  # or its errors would pile up
            results, key = {}, ""
            try:
                for key, future in request(admin).items():
                    if not (fault := future.exception()) or fault.args[0].code() not in ignore:
                        results[key] = future.result()
                return results
            except KafkaException as error:
                cause = failure(error.args[0], action.replace("{}", str(key)))
            if self.admin is admin:
                self.admin = AdminClient(self.cluster.confluent())
            deadline = deadline or time.monotonic() + RETRY_SECONDS
            if not isinstance(cause, Interrupted) or time.monotonic() > deadline:
                raise cause
            time.sleep(0.2)

    def describe(self, topics: Iterable[str], ignore: Collection[int] = (), **options: Any) -> dict[str, Any]:
        names = list(topics)

        def request(admin: AdminClient) -> Any:
            return admin.describe_topics(TopicCollection(names), request_timeout=REQUEST_SECONDS, **options)

        return self.ask(request, "describe topic {}", ignore) if names else {}

    def identities(self, topics: Iterable[str], ignore: Collection[int] = ()) -> dict[str, Identity]:
        described = self.describe(topics, ignore)
        return {name: Identity(topic_id(topic), len(topic.partitions)) for name, topic in described.items()}

    def existing(self, topics: Iterable[str]) -> dict[str, Identity]:
        return self.identities(topics, UNKNOWN_TOPIC)

    def identify(self, topic: str) -> Identity:
        return self.identities([topic])[topic]

    def offsets(self, topic: str, partitions: Sequence[int], spec: Any, committed: bool) -> Mapping[int, int]:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        places = {TopicPartition(topic, partition): spec for partition in partitions}

        def request(admin: AdminClient) -> Any:
            answers = admin.list_offsets(places, isolation_level=level, request_timeout=REQUEST_SECONDS)
            if any(answer.result().offset == OFFSET_INVALID for answer in answers.values()):
                raise KafkaException(KafkaError(KafkaError._TRANSPORT))  # librdkafka calls that a success
            return answers

        answers = self.ask(request, f"list the offsets of topic {topic}")
        return {place.partition: answer.offset for place, answer in answers.items()}

    def ends(self, topic: str, partitions: Sequence[int], committed: bool) -> Mapping[int, int]:
        # ListOffsets waits for a new leader to catch up, which a consumer's end-of-partition signal does not.
        return self.offsets(topic, partitions, OffsetSpec.latest(), committed)

    def bounds(self, topic: str, partition: int, committed: bool = False) -> range:
        first = self.offsets(topic, [partition], OffsetSpec.earliest(), committed)[partition]
        return range(first, self.ends(topic, [partition], committed)[partition])

    def end(self, topic: str, partition: int) -> int:
        return self.ends(topic, [partition], committed=False)[partition]

    def extents(self, topic: str) -> list[range]:
        partitions = range(self.identify(topic).partitions)
        firsts = self.offsets(topic, partitions, OffsetSpec.earliest(), True)
        ends = self.ends(topic, partitions, committed=True)
        return [range(firsts[partition], ends[partition]) for partition in partitions]

    def group_offsets(self, group: str, topic: str, partitions: Iterable[int] = ()) -> Mapping[int, int]:
        """Asked of a consumer: an admin client crashes the process if the group's coordinator has moved."""
        places = [
            TopicPartition(topic, each) for each in partitions or range(self.identify(topic).partitions)
        ]
        with self._lock:
            if (consumer := self._groups.get(group)) is None:
                consumer = self._groups[group] = Consumer({**self.config, "group.id": group})
        try:
            consumer.consume(100, 0)  # or its errors would pile up
            found = consumer.committed(places, REQUEST_SECONDS)
        except KafkaException as error:
            self._groups = {}  # or each would take its own time to find that its connection is dead
            raise failure(error.args[0], f"read with group {group}") from None
        if refusal := next((place.error for place in found if place.error), None):
            raise failure(refusal, f"read the offsets of group {group} in topic {topic}")
        return {place.partition: place.offset for place in found if place.offset >= 0}

    def offset_at(self, topic: str, partition: int, milliseconds: int) -> int:
        end = self.ends(topic, [partition], committed=True)[partition]
        if milliseconds == LATEST:
            return end
        found = self.offsets(topic, [partition], OffsetSpec.for_timestamp(milliseconds), True)[partition]
        return end if found < 0 else found

    def read(self, topic: str, partition: int, offsets: range) -> Iterator[list[Message]]:
        return self._readers.read(topic, partition, offsets) if offsets else iter(())

    def pick(self, topic: str, partition: int, offsets: Sequence[int]) -> dict[int, Message]:
        return self._pickers.pick(topic, partition, offsets)

    def news(self, topic: str, starts: Mapping[int, int], size: int) -> dict[int, Batch]:
        with self._lock:
            if topic not in self._tails:
                self._tails[topic] = Tail(self.config, topic, [held.stop for held in self.extents(topic)])
            tail = self._tails[topic]
        try:
            tail.refresh()
        except Interrupted:
            self._tails.pop(topic, None)  # it closes once no other thread uses it
            raise
        batches, share = {}, size // len(starts)
        for number, start in starts.items():
            if isinstance(batch := tail.since(number, start, share), range):
                first = max(start, self.bounds(topic, number).start)
                batch = read_some(self, (topic, number), range(first, max(first, batch.stop)), share)
            batches[number] = batch
        return batches
