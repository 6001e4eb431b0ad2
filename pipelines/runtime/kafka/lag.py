"""How far each agent is behind, from the offsets that its group commits."""

from collections.abc import Iterable

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from isoup.pipelines.runtime.kafka.admin import UNKNOWN_TOPIC, outcomes
from isoup.pipelines.runtime.kafka.topics import AGENTS, ROUTE_AGENTS, Stream

SECONDS = 5
Place = tuple[str, int]  # topic and partition


def extents(admin: AdminClient, places: Iterable[Place]) -> dict[Place, range]:
    """The offsets that a read_committed reader finds in each partition that exists."""
    places = set(places)
    if not places:
        return {}
    bounds = []
    for spec in (OffsetSpec.earliest(), OffsetSpec.latest()):
        answers = admin.list_offsets(
            {TopicPartition(*place): spec for place in places},
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=SECONDS,
        )
        named = {label((asked.topic, asked.partition)): answer for asked, answer in answers.items()}
        bounds.append(outcomes(named, "read the offsets of topic", UNKNOWN_TOPIC))
    first, last = bounds
    return {
        place: range(first[name].offset, last[name].offset)
        for place in places
        if (name := label(place)) in first and name in last
    }


def label(place: Place) -> str:
    return "{}, partition {}".format(*place)


def committed(admin: AdminClient, group: str) -> dict[Place, int]:
    answers = admin.list_consumer_group_offsets(
        [ConsumerGroupTopicPartitions(group)], request_timeout=SECONDS
    )
    found = outcomes(answers, "read the offsets of group", [KafkaError.GROUP_ID_NOT_FOUND])
    return {(at.topic, at.partition): at.offset for each in found.values() for at in each.topic_partitions}


def measure_lag(admin: AdminClient, stream: Stream, partitions: int) -> dict[str, dict[int, int]]:
    """Offsets yet to be read, by agent and partition. The route agents appear once they have committed.

    For the agents that follow `learn`, an offset is a batch of examples.
    """
    positions = {agent: committed(admin, stream.group(agent)) for agent in ROUTE_AGENTS + AGENTS}
    for agent in AGENTS:
        topic = stream.examples if agent == "learn" else stream.scored
        positions[agent] = {(topic, partition): 0 for partition in range(partitions)} | positions[agent]
    offsets = extents(admin, (place for places in positions.values() for place in places))
    return {
        agent: {
            place[1]: len(range(max(at, offsets[place].start), offsets[place].stop)) for place, at in known
        }
        for agent, places in positions.items()
        if (known := [(place, at) for place, at in places.items() if place in offsets])
    }
