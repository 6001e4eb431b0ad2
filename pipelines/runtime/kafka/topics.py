"""A stream's topics, groups and transactional ids: their names, their settings, and making them."""

import logging
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient, NewTopic

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.admin import (
    REQUEST_SECONDS,
    DeniedError,
    await_topics,
    count_brokers,
    outcomes,
    partition_counts,
    topic_configs,
)
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.internal_logs import check_internal_logs

AGENTS = ("learn", "predictions", "labelsets", "metrics")
ROUTE = "route"  # the agent that reads the user's topics
ROUTES = {ROUTE: "--input-topic", "route-labels": "--labels-topic"}  # their roles
HOUR = 3_600_000
DAY = 24 * HOUR
MAX_MESSAGE_BYTES = 2 << 20  # room for the largest record that is accepted, with its key and headers
UNCLEAN = "unclean.leader.election.enable"

logger = logging.getLogger(__name__)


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

    @property
    def lessons(self) -> str:
        return f"{self.prefix}lessons"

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
    partitions: int | None  # None if only the first is used
    config: Mapping[str, str]
    optional: bool = False  # whether a stream may run without it


def plan_topics(stream: Stream, partitions: int, routed: bool = False, hold_days: float = 0) -> list[Topic]:
    """The input topic, then all others. A `routed` stream reads the user's topics."""
    days = {
        stream.examples: max(30, math.ceil(min(hold_days, 1e6)) + 7),
        stream.scored: 7,
        stream.predictions: 7,
        stream.labelsets: 7,
    }
    days |= {stream.metrics: 7, stream.rejected: 30}
    return [
        *(Topic(name, partitions, log_config(count)) for name, count in days.items()),
        *([Topic(stream.lessons, partitions, log_config(7), optional=True)] if partitions > 1 else []),
        *(Topic(stream.state(agent), partitions, state_config()) for agent in AGENTS),
        *([Topic(stream.state(ROUTE), None, state_config())] if routed else []),
    ]


def log_config(days: int) -> dict[str, str]:
    # Kafka deletes whole segments, so daily ones keep a record at most a day past its retention.
    return topic_config("delete", {"retention.ms": days * DAY, "retention.bytes": -1, "segment.ms": DAY})


def state_config() -> dict[str, str]:
    # The open segment is never compacted, so it must be small.
    return topic_config("compact", {"segment.bytes": 64 << 20, "segment.ms": HOUR})


def topic_config(policy: str, more: Mapping[str, int]) -> dict[str, str]:
    config = {"cleanup.policy": policy, **more, "max.message.bytes": MAX_MESSAGE_BYTES, UNCLEAN: "false"}
    return {key: str(value) for key, value in config.items()}


def replica_config(replicas: int) -> dict[str, str]:
    """Writes go on with one replica down."""
    return {"min.insync.replicas": str(max(replicas - 1, 1))}


def ensure_topics(
    cluster: Cluster,
    stream: Stream,
    partitions: int | None = None,
    *,
    sources: Collection[str] = (),
    hold_days: float = 0,
    input_only: bool = False,
) -> int:
    """Create the topics that are missing, check the rest, and return the stream's partition count.

    With `partitions` None, an existing stream keeps its count and a new one gets 1.
    `sources` are the user's topics that it reads, and `hold_days` how long its examples wait for labels.
    """
    admin = cluster.connect()
    counts = partition_counts(admin, [stream.examples, *sources])
    if absent := [source for source in sources if source not in counts]:
        raise UserError(f"topic {absent[0]} does not exist; isoup never creates a topic of yours")
    if not input_only:
        check_internal_logs(admin)
    partitions = partitions or counts.get(stream.examples, 1)
    topics = plan_topics(stream, partitions, bool(sources), hold_days)[: 1 if input_only else None]
    configs = check(admin, topics)  # before anything is created, so that a refusal changes nothing
    if missing := [topic for topic in topics if topic.name not in configs]:
        try:
            configs |= create(admin, missing)
        except DeniedError:
            if not all(topic.optional for topic in missing):
                raise
    if hold_days:
        check_retention(stream.examples, configs[stream.examples], hold_days)
    if unclean := [name for name, config in configs.items() if config.get(UNCLEAN) == "true"]:
        logger.warning(f"a broker's failure can lose records of {', '.join(unclean)}; set {UNCLEAN}=false")
    return partitions


def check_retention(topic: str, config: Mapping[str, str], hold_days: float) -> None:
    """A waiting example is read from its topic again when its labels come."""
    risk = f"so labels that come within --hold-days {hold_days:g} may find their examples gone"
    if 0 <= (milliseconds := int(config.get("retention.ms", -1))) < (hold_days + 1) * DAY:
        logger.warning(f"{topic} keeps records {milliseconds / DAY:.3g} days, {risk}; raise its retention.ms")
    elif int(config.get("retention.bytes", -1)) >= 0:
        logger.warning(f"{topic} is limited in size, {risk}; set its retention.bytes=-1")


def check(admin: AdminClient, topics: list[Topic]) -> dict[str, dict[str, str]]:
    """Refuse a topic that exists and does not fit; return the configuration of each that exists."""
    counts = partition_counts(admin, [topic.name for topic in topics])
    configs = topic_configs(admin, list(counts))
    for topic in topics:
        if topic.name not in configs:
            continue
        if topic.partitions not in (None, counts[topic.name]):
            raise UserError(
                f"topic {topic.name} has {counts[topic.name]} partitions, but the stream needs "
                f"{topic.partitions}; the count is fixed, so match it or use another --stream"
            )
        policy, wanted = configs[topic.name]["cleanup.policy"], topic.config["cleanup.policy"]
        if policy != wanted:
            raise UserError(
                f"topic {topic.name} has cleanup.policy={policy}, which would lose records; "
                f"set it to {wanted}"
            )
    return configs


def create(admin: AdminClient, topics: list[Topic]) -> dict[str, dict[str, str]]:
    """Make topics with up to three replicas, and `check` them: another process may just have made one."""
    replicas = min(count_brokers(admin), 3)

    def request(topics: list[Topic], without: str = "", ignore: Collection[int] = ()) -> Collection[str]:
        requests = []
        for topic in topics:
            config = {key: value for key, value in topic.config.items() if key != without}
            config |= replica_config(replicas)
            requests.append(NewTopic(topic.name, topic.partitions or 1, replicas, config=config))
        answers = admin.create_topics(requests, request_timeout=REQUEST_SECONDS)
        return outcomes(answers, "create topic", [KafkaError.TOPIC_ALREADY_EXISTS, *ignore])

    made = request(topics, ignore=[KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG])
    if refused := [topic for topic in topics if topic.name not in made]:
        request(refused, without=UNCLEAN)  # some hosted services let nobody set it
    await_topics(lambda: sorted({topic.name for topic in topics} - check(admin, topics).keys()), "creation")
    return check(admin, topics)
