"""Deleting what a stream has learnt and written. The user's own topics are never touched."""

from dataclasses import dataclass

from confluent_kafka import ConsumerGroupState, KafkaError
from confluent_kafka.admin import AdminClient

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.admin import (
    REQUEST_SECONDS,
    UNKNOWN_TOPIC,
    await_topics,
    describe_topics,
    outcomes,
)
from isoup.pipelines.runtime.kafka.topics import AGENTS, ROUTES, Stream, plan_topics

UNKNOWN_GROUP = [KafkaError.GROUP_ID_NOT_FOUND]


@dataclass(frozen=True)
class Reset:
    topics: list[str]
    groups: list[str]

    @classmethod
    def plan(cls, admin: AdminClient, stream: Stream, routes: bool, examples: bool = False) -> "Reset":
        """What exists to be deleted. Names are exact, so a user's topic that shares the prefix is safe."""
        names = [stream.group(agent) for agent in (*AGENTS, *ROUTES)]
        answers = admin.describe_consumer_groups(names, request_timeout=REQUEST_SECONDS)
        groups = outcomes(answers, "describe group", UNKNOWN_GROUP)
        if running := [name for name, group in groups.items() if group.members]:
            raise UserError(
                f"workers are running in group {running[0]}; stop them first (a killed one lingers a while)"
            )
        agents = (*AGENTS, *ROUTES) if routes or examples else AGENTS
        existing = {name for name, group in groups.items() if group.state != ConsumerGroupState.DEAD}
        topics = [topic.name for topic in plan_topics(stream, 2) if examples or topic.name != stream.examples]
        topics += [stream.state(agent) for agent in agents if agent in ROUTES]
        return cls(
            list(describe_topics(admin, topics)),
            [name for name in map(stream.group, agents) if name in existing],
        )

    def apply(self, admin: AdminClient) -> None:
        # Groups go first: Kafka refuses to delete one that a worker has joined since the plan was made.
        if self.groups:
            answers = admin.delete_consumer_groups(self.groups, request_timeout=REQUEST_SECONDS)
            outcomes(answers, "delete group", UNKNOWN_GROUP)
        if self.topics:
            answers = admin.delete_topics(self.topics, request_timeout=REQUEST_SECONDS)
            outcomes(answers, "delete topic", UNKNOWN_TOPIC)
            await_topics(lambda: list(describe_topics(admin, self.topics)), "deletion")
