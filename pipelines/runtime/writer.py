"""A task's transactional producer."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AclOperation

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.agents import AnyAgent
from isoup.pipelines.runtime.kafka.events import failure
from isoup.pipelines.runtime.kafka.internal_logs import small_cluster_hint
from isoup.pipelines.runtime.kafka.topics import MAX_MESSAGE_BYTES, Stream
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.stages.contract import Output

TIMEOUT_SECONDS = 30
REQUEST_BYTES = 1_000_000  # within Kafka's default limit
RECORD_OVERHEAD = 60  # a usual key, and framing
PRODUCER = {
    "acks": "all",
    "transaction.timeout.ms": 60_000,
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "linger.ms": 100,  # a commit sends at once
    "batch.size": REQUEST_BYTES,
    "batch.num.messages": 100_000,
    "reconnect.backoff.max.ms": 1000,
    "debug": "broker",  # without it, a connection failure like the one before is not logged
}
COMPRESSED = ("learn", "metrics")  # the others' short records gain too little for the CPU time
TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class CoordinatorWatch(logging.Logger):
    """Notes from librdkafka's log, the only place that shows it, a failed connection to the coordinator."""

    def __init__(self) -> None:
        super().__init__("librdkafka")
        self.failure: str | None = None

    def log(self, level: int, msg: object, *args: object, **_: object) -> None:
        if args and args[0] == "FAIL" and "TxnCoordinator" in str(args[-1]):
            self.failure = str(args[-1])


class KafkaWriter:
    def __init__(self, reader: KafkaReader, stream: Stream, name: str, partition: int, topic: str) -> None:
        """For the agent or command `name`. `topic` is any that it writes to."""
        self.reader, self.partition = reader, partition
        self.transactional_id = stream.transactional_id(name, partition)
        self.watch = CoordinatorWatch()
        defaults = {"compression.type": "lz4" if name in COMPRESSED else "none"}
        ours = {**PRODUCER, "transactional.id": self.transactional_id, "logger": self.watch}
        self.producer = Producer({**defaults, **reader.cluster.confluent(), **ours})
        try:
            # Until it has a connection, librdkafka looks for the coordinator only twice a second.
            self.producer.list_topics(topic, TIMEOUT_SECONDS)
            self.producer.init_transactions(TIMEOUT_SECONDS)
        except KafkaException as error:
            cause = self._explain(error.args[0], set())
            if error.args[0].code() == KafkaError._TIMED_OUT and isinstance(cause, Interrupted):
                cause = Interrupted(f"{cause}{small_cluster_hint(reader.admin)}")
            raise cause from None

    def commit(self, outputs: Iterable[Output]) -> None:
        producer, topics = self.producer, set[str]()
        try:
            producer.poll(0)
            self.watch.failure = None
            producer.begin_transaction()
            self._send(outputs, topics)
            producer.commit_transaction(TIMEOUT_SECONDS)
            producer.poll(0)
        except (KafkaException, SystemError) as error:
            # A fatal error, such as being fenced, comes wrapped if a log line follows it in the same poll.
            cause: BaseException | None = error
            while cause and not isinstance(cause, KafkaException):
                cause = cause.__cause__
            if not cause:
                raise
            raise self._explain(cause.args[0], topics) from None
        if self.watch.failure:
            # librdkafka repeats a request whose connection failed. The first may still arrive, and would
            # commit part of this producer's next transaction; a new producer has a new epoch.
            raise Interrupted(f"lost the transaction coordinator during a commit: {self.watch.failure}")

    def _send(self, outputs: Iterable[Output], topics: set[str]) -> None:
        """One request's worth at a time: librdkafka spins while a second one is ready and waiting."""
        produce, queued = self.producer.produce, 0
        for topic, pairs, headers, partition in outputs:
            topics.add(topic)
            partition = self.partition if partition is None else partition
            for key, value in pairs:
                size = len(value or b"") + RECORD_OVERHEAD
                queued += size
                if queued > REQUEST_BYTES:
                    self.producer.flush()  # ends, as records time out with their transaction
                    queued = size
                if headers:
                    produce(topic, value, key, partition, headers=[*headers])
                else:
                    produce(topic, value, key, partition)

    def _explain(self, error: KafkaError, topics: set[str]) -> Exception:
        names = ", ".join(sorted(topics))
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return failure(
                error, f"write to topic {', '.join(filter(self._is_denied, sorted(topics))) or names}"
            )
        if error.code() in TOO_LARGE:
            return UserError(f"a record is too large for {names}; set max.message.bytes={MAX_MESSAGE_BYTES}")
        return failure(error, f"write with transactional id {self.transactional_id}")

    def _is_denied(self, topic: str) -> bool:
        with suppress(Interrupted):
            rights = self.reader.describe([topic], include_authorized_operations=True)[
                topic
            ].authorized_operations
            return AclOperation.WRITE not in (rights or ())
        return False

    def close(self) -> None:
        """Sends nothing: the next writer aborts a transaction that is left open."""
        self.producer.purge(blocking=False)
        del self.producer


def task_writer(reader: KafkaReader, agent: AnyAgent, partition: int) -> KafkaWriter:
    return KafkaWriter(reader, agent.stream, agent.name, partition, agent.state_topic)
