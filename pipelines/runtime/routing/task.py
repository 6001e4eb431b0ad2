"""The route task, with its transactions. Its only state is how far it has read, and with which options."""

import logging
import time
from contextlib import AbstractContextManager
from dataclasses import replace

from isoup.learners.errors import UserError
from isoup.pipelines.runtime import recovery
from isoup.pipelines.runtime.agents import RouteAgent
from isoup.pipelines.runtime.kafka.topics import ROUTE
from isoup.pipelines.runtime.log import Place, Reader, Writer
from isoup.pipelines.runtime.progress import Position, Routing, last_routing, progress_output
from isoup.pipelines.runtime.routing.merge import Merge, Merged
from isoup.pipelines.runtime.routing.migration import Writers, old_positions
from isoup.pipelines.runtime.routing.options import check_options, differences, options_of
from isoup.pipelines.runtime.task import INTERPRETER, MAX_STEP
from isoup.pipelines.stages.contract import Output
from isoup.pipelines.stages.route import Route, RouteLabels

logger = logging.getLogger(__name__)


class RouteTask:
    partition = 0  # of its state topic
    idle_seconds = None  # nothing is ever due without input
    step_limit = MAX_STEP

    def __init__(
        self, agent: RouteAgent, reader: Reader, turn: AbstractContextManager, writers: Writers
    ) -> None:
        self.agent, self.reader, self.turn, self.writers = agent, reader, turn, writers
        self.name = agent.name
        self.offsets: dict[Place, int] = {}  # the next of each partition, as committed
        self.busy_seconds = 0.0  # CPU time of the last step
        self.stages = {
            topic: (Route if role == ROUTE else RouteLabels)(agent.settings, topic)
            for role, topic in agent.topics.items()
        }

    def open(self, writer: Writer) -> None:
        self.writer, agent = writer, self.agent
        found = last_routing(self.reader, agent.state_topic, committed=False)
        if found:
            check_options(found.options, agent)
        positions = found.positions if found else old_positions(agent, self.reader, self.writers)
        self._unread: dict[Place, range] = {}
        for role, topic in agent.topics.items():
            if not found:
                self._check_new(role, topic, positions.get(role))
            positions = positions | {role: self._resume(topic, positions.get(role))}
        self.routing = Routing(positions, options_of(agent))
        self._commit([], {place: offsets.start for place, offsets in self._unread.items()})
        for change in differences(found.options, agent) if found else ():
            logger.warning(f"the options change from here on: {change}")

    def _check_new(self, role: str, topic: str, position: Position | None) -> None:
        """Refuse to begin with a partition that has been read before."""
        stream = self.agent.stream
        if not any(offsets.stop for offsets in self.reader.extents(stream.examples)):
            return
        for group in dict.fromkeys([stream.group(ROUTE), stream.group(role)]):
            for partition, offset in self.reader.group_offsets(group, topic).items():
                if offset and (not position or position.offset(partition) is None):
                    raise recovery.state_deleted(stream.state(role), f"topic {topic}", recovery.REROUTE)

    def _resume(self, topic: str, position: Position | None) -> Position:
        """Find what is unread of each partition, and refuse a topic that no longer fits the position."""
        agent, identity = self.agent, self.reader.identify(topic)
        position = position or Position(topic, *identity, [])
        recovery.check_same_topic(agent, topic, position.topic_id, identity.topic_id)
        for partition, held in enumerate(self.reader.extents(topic)):
            if (offset := position.offset(partition)) is not None:
                try:
                    lost = recovery.check_input(agent, topic, range(offset, offset), held)
                except UserError as error:
                    raise UserError(f"in partition {partition}, {error}") from None
                if lost:
                    logger.warning(f"route skips {lost:,} deleted offsets of {topic}, partition {partition}")
            elif agent.since is not None and partition < position.partitions:  # a later one is all new
                offset = self.reader.offset_at(topic, partition, agent.since)
            self._unread[topic, partition] = range(max(offset or 0, held.start), held.stop)
        return replace(position, topic=topic)

    def intake(self, size: int) -> Merge:
        return Merge(self._unread, size)

    def step(self, batch: Merged | None = None) -> None:
        """Commit the batch's examples with the new positions."""
        if not batch or batch.ends == self.offsets:
            return
        with self.turn, INTERPRETER:
            started, stages = time.thread_time(), self.stages
            routed = [
                stages[topic].route(partition, message) for (topic, partition), message in batch.messages
            ]
            for stage in stages.values():
                stage.end_batch()
            self.busy_seconds = time.thread_time() - started
        self._commit(list(filter(None, routed)), batch.ends)

    def save(self, final: bool) -> None:
        """There is never anything to replay."""

    def _commit(self, outputs: list[Output], offsets: dict[Place, int]) -> None:
        positions = dict(self.routing.positions)
        for role, topic in self.agent.topics.items():
            own: list[int | None] = [offset for place, offset in offsets.items() if place[0] == topic]
            positions[role] = replace(positions[role], offsets=own)
        routing = replace(self.routing, positions=positions)
        self.writer.commit([*outputs, progress_output(self.agent.state_topic, routing)])
        self.routing, self.offsets = routing, offsets
