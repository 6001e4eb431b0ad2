"""The positions of a stream of format 1, which had a route task for each partition of each user's topic."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from isoup.pipelines.runtime.agents import RouteAgent
from isoup.pipelines.runtime.kafka.topics import ROUTE, ROUTES
from isoup.pipelines.runtime.log import Reader, Writer
from isoup.pipelines.runtime.progress import Position, Progress, last_progress, progress_output

Writers = Callable[[RouteAgent, int], Writer]


def old_positions(agent: RouteAgent, reader: Reader, writers: Writers) -> dict[str, Position]:
    """Ends the old tasks for good. It can be repeated until the route task has committed its own record."""
    positions = {}
    for role in ROUTES:
        old = replace(agent, name=role)
        identity = reader.existing([old.state_topic]).get(old.state_topic)
        count = identity.partitions if identity else 0
        found = [retire(old, partition, reader, writers) for partition in range(count)]
        if first := next(filter(None, found), None):
            offsets = [progress.offset if progress else None for progress in found]
            positions[role] = Position(agent.topics.get(role, ""), first.topic_id, first.partitions, offsets)
    return positions


def retire(old: RouteAgent, partition: int, reader: Reader, writers: Writers) -> Progress | None:
    def last() -> Progress | None:
        return last_progress(reader, old.state_topic, partition, reader.bounds(old.state_topic, partition))

    if (old.name, partition) == (ROUTE, 0):  # the route task itself has fenced this one
        return last()
    with closing(writers(old, partition)) as writer:
        if progress := last():  # in today's format, so that a worker of the old one stops at it
            writer.commit([progress_output(old.state_topic, progress)])
    return progress
