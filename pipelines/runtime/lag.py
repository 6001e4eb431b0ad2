"""How far each agent is behind, and how many workers run it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from confluent_kafka import KafkaError
from confluent_kafka.admin import OffsetSpec

from isoup.pipelines.runtime.kafka.topics import AGENTS, ROUTE, Stream
from isoup.pipelines.runtime.progress import last_routing
from isoup.pipelines.runtime.reader import REQUEST_SECONDS, KafkaReader


class Backlog(NamedTuple):
    """What an agent has yet to read. For the agents that follow `learn`, an offset is a batch of examples."""

    topic: str
    unread: list[range]  # by partition

    @property
    def lag(self) -> int:
        return sum(map(len, self.unread))

    def waits_since(self, reader: KafkaReader, seconds: float) -> bool:
        """Whether an unread record is from before this epoch time."""
        behind = [partition for partition, offsets in enumerate(self.unread) if offsets]
        spec = OffsetSpec.for_timestamp(int(seconds * 1000))
        newer = reader.offsets(self.topic, behind, spec, committed=True) if behind else {}
        return any(offset < 0 or offset > self.unread[number].start for number, offset in newer.items())


def backlogs(reader: KafkaReader, stream: Stream) -> dict[str, Backlog]:
    """By agent, and for the user's topics by role. One whose topic does not exist is left out."""
    found = list(positions(reader, stream))
    existing = reader.existing({topic for _, topic, _ in found})
    extents = {topic: list(enumerate(reader.extents(topic))) for topic in existing}
    return {
        name: Backlog(
            topic, [range(max(at.get(number, 0), held.start), held.stop) for number, held in extents[topic]]
        )
        for name, topic, at in found
        if topic in extents
    }


def positions(reader: KafkaReader, stream: Stream) -> Iterator[tuple[str, str, dict[int, int]]]:
    """Each reader's name, its topic, and its next offset in each partition that it has begun."""
    existing = reader.existing([stream.state(ROUTE), stream.examples, stream.scored])
    if stream.state(ROUTE) in existing and (routing := last_routing(reader, stream.state(ROUTE))):
        for role, position in routing.positions.items():
            if role in routing.options:
                yield role, position.topic, {number: at or 0 for number, at in enumerate(position.offsets)}
    for agent in AGENTS:
        if (topic := stream.examples if agent == "learn" else stream.scored) in existing:
            yield agent, topic, dict(reader.group_offsets(stream.group(agent), topic))


def count_workers(reader: KafkaReader, stream: Stream, agents: Iterable[str]) -> dict[str, int]:
    """The members of each agent's group, those that stand by included."""
    groups = {stream.group(agent): agent for agent in agents}
    if not groups:
        return {}
    found = reader.ask(
        lambda admin: admin.describe_consumer_groups(list(groups), request_timeout=REQUEST_SECONDS),
        "describe group {}",
        [KafkaError.GROUP_ID_NOT_FOUND],
    )
    return {agent: len(found[group].members) if group in found else 0 for group, agent in groups.items()}
