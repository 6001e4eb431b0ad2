"""A stream's topics, fitted to the user's topics that it reads."""

import time
from collections.abc import Mapping

from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient, NewPartitions

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.admin import REQUEST_SECONDS, outcomes, partition_counts
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.topics import Stream, ensure_topics


def ensure_stream(
    cluster: Cluster, stream: Stream, partitions: int | None, sources: Mapping[str, str]
) -> int:
    """Make or check every topic, and return the partition count. `sources` has each route agent's topic."""
    routes = {}
    if sources:
        admin = cluster.connect()
        counts = partition_counts(admin, [*sources.values(), *map(stream.state, sources)])
        for agent, source in sources.items():
            if source not in counts:
                raise UserError(f"topic {source} does not exist; isoup never creates a topic of yours")
            routes[agent] = counts[source]
            if counts.get(stream.state(agent), counts[source]) < counts[source]:
                enlarge(admin, stream.state(agent), counts[source])
    return ensure_topics(cluster, stream, partitions, routes=routes)


def enlarge(admin: AdminClient, topic: str, count: int) -> None:
    answers = admin.create_partitions([NewPartitions(topic, count)], request_timeout=REQUEST_SECONDS)
    # Another worker may have been first.
    outcomes(answers, f"raise to {count} the partitions of topic", ignore=[KafkaError.INVALID_PARTITIONS])
    deadline = time.monotonic() + REQUEST_SECONDS
    while partition_counts(admin, [topic]).get(topic, 0) < count and time.monotonic() < deadline:
        time.sleep(0.05)
