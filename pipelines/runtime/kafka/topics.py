"""A stream's topics, groups and transactional ids: their names, their settings, and making them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient, NewTopic

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.admin import (
    REQUEST_SECONDS,
    await_topics,
    cleanup_policies,
    count_brokers,
    outcomes,
    partition_counts,
)
from isoup.pipelines.runtime.kafka.cluster import Cluster

AGENTS = ("learn", "predictions", "labelsets", "metrics")
ROUTE_AGENTS = ("route", "route-labels")  # for --input-topic and --labels-topic
HOUR = 3_600_000
DAY = 24 * HOUR
MAX_MESSAGE_BYTES = 2 << 20  # room for the largest record that is accepted, with its key and headers


@dataclass(frozen=True)
class Stream:
    """Every name starts with `NAME.`. A name has no dot, so that prefix cannot reach another stream."""

    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,199}", self.name):
            raise UserError(
                f"--stream {self.name!r}: use up to 200 letters, digits, - and _, the first a letter or digit"
            )

    @property
    def prefix(self) -> str:
        return f"{self.name}."

    @property
    def examples(self) -> str:
        return f"{self.prefix}examples"

    @property
    def scored(self) -> str:
        return f"{self.prefix}scored"

    @property
    def predictions(self) -> str:
        return f"{self.prefix}predictions"

    @property
    def labelsets(self) -> str:
        return f"{self.prefix}labelsets"

    @property
    def metrics(self) -> str:
        return f"{self.prefix}metrics"

    @property
    def rejected(self) -> str:
        return f"{self.prefix}rejected"

    def state(self, agent: str) -> str:
        return f"{self.prefix}state.{agent}"

    def group(self, agent: str) -> str:
        return f"{self.prefix}{agent}"

    def transactional_id(self, agent: str, partition: int) -> str:
        return f"{self.prefix}{agent}.{partition}"


def topic_name(name: str) -> str:
    """The name of a user's topic, if Kafka allows it."""
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise UserError(f"{name!r} is not a topic name: use up to 249 letters, digits, . _ and -")
    return name


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    config: Mapping[str, str]


def plan_topics(stream: Stream, partitions: int, routes: Mapping[str, int] | None = None) -> list[Topic]:
    """The input topic, then all others. `routes` gives the partition count of each route agent's source."""
    days = {stream.examples: 30, stream.scored: 7, stream.predictions: 7, stream.labelsets: 7}
    days |= {stream.metrics: 7, stream.rejected: 30}
    states = {**dict.fromkeys(AGENTS, partitions), **(routes or {})}
    return [
        *(Topic(name, partitions, log_config(count)) for name, count in days.items()),
        *(Topic(stream.state(agent), count, state_config()) for agent, count in states.items()),
    ]


def log_config(days: int) -> dict[str, str]:
    # Kafka deletes whole segments, so daily ones keep a record at most a day past its retention.
    return topic_config("delete", {"retention.ms": days * DAY, "retention.bytes": -1, "segment.ms": DAY})


def state_config() -> dict[str, str]:
    # The open segment is never compacted, so it must be small.
    return topic_config("compact", {"segment.bytes": 64 << 20, "segment.ms": HOUR})


def topic_config(policy: str, more: Mapping[str, int]) -> dict[str, str]:
    config = {"cleanup.policy": policy, **more, "max.message.bytes": MAX_MESSAGE_BYTES}
    return {key: str(value) for key, value in config.items()}


def replica_config(replicas: int) -> dict[str, str]:
    """Writes go on with one replica down."""
    return {"min.insync.replicas": str(max(replicas - 1, 1))}


def ensure_topics(
    cluster: Cluster,
    stream: Stream,
    partitions: int | None = None,
    *,
    routes: Mapping[str, int] | None = None,
    input_only: bool = False,
) -> int:
    """Create the topics that are missing, check the rest, and return the stream's partition count.

    With `partitions` None, an existing stream keeps its count and a new one gets 1.
    """
    admin = cluster.connect()
    partitions = partitions or partition_counts(admin, [stream.examples]).get(stream.examples, 1)
    topics = plan_topics(stream, partitions, routes)[: 1 if input_only else None]
    if missing := check(admin, topics):  # before anything is created, so that a refusal changes nothing
        create(admin, missing)
    return partitions


def check(admin: AdminClient, topics: list[Topic]) -> list[Topic]:
    """Refuse a topic that exists and does not fit; return those that do not exist."""
    counts = partition_counts(admin, [topic.name for topic in topics])
    policies = cleanup_policies(admin, list(counts))
    for topic in topics:
        if topic.name not in policies:
            continue
        if counts[topic.name] != topic.partitions:
            raise UserError(
                f"topic {topic.name} has {counts[topic.name]} partitions, but the stream needs "
                f"{topic.partitions}; the count is fixed, so match it or use another --stream"
            )
        if policies[topic.name] != (wanted := topic.config["cleanup.policy"]):
            raise UserError(
                f"topic {topic.name} has cleanup.policy={policies[topic.name]}, which would lose records; "
                f"set it to {wanted}"
            )
    return [topic for topic in topics if topic.name not in policies]


def create(admin: AdminClient, topics: list[Topic]) -> None:
    """Make topics with up to three replicas. One that another process has just made is checked instead."""
    replicas = min(count_brokers(admin), 3)
    requests = [
        NewTopic(topic.name, topic.partitions, replicas, config={**topic.config, **replica_config(replicas)})
        for topic in topics
    ]
    answers = admin.create_topics(requests, request_timeout=REQUEST_SECONDS)
    outcomes(answers, "create topic", ignore=[KafkaError.TOPIC_ALREADY_EXISTS])
    await_topics(lambda: [topic.name for topic in check(admin, topics)], "creation")
