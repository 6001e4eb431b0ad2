"""Ends a worker that would otherwise idle while it looks alive."""

import logging
import time
from collections.abc import Sequence

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.crew import Crew
from isoup.pipelines.runtime.kafka.internal_logs import small_cluster_hint
from isoup.pipelines.runtime.kafka.topics import ROUTE, plan_topics
from isoup.pipelines.runtime.log import Interrupted, MissingTopic
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.recovery import check_identity

INTERVAL_SECONDS = 2
MISSING_SECONDS = 5
OUTAGE_SECONDS = 300
STALL_SECONDS = 600
MEANWHILE = "while the stream ran; restart the worker, which says if the stream needs `isoup reset`"

logger = logging.getLogger(__name__)


class Watchdog:
    """Asks Kafka by a connection of its own, so that it does not depend on what it watches."""

    def __init__(self, crews: Sequence[Crew], reader: KafkaReader) -> None:
        self.crews, self.reader = crews, reader
        self.reachable = True
        self._sources = list(dict.fromkeys(source for crew in crews for source in crew.agent.sources))
        routed = any(crew.agent.name == ROUTE for crew in crews)
        own = [topic.name for topic in plan_topics(crews[0].agent.stream, 2, routed)]
        self._identities = reader.identities(self._sources) | reader.existing(own)
        self._answered = time.monotonic()
        self._stalls: dict[str, tuple[object, float]] = {}

    def run(self) -> None:
        """Returns only by raising."""
        while True:
            time.sleep(INTERVAL_SECONDS)
            try:
                self.look()
            except Interrupted as error:
                self._outage(error)
                continue
            if not self.reachable:
                logger.warning(f"Kafka answers again, after {time.monotonic() - self._answered:.0f} s")
            self.reachable, self._answered = True, time.monotonic()

    def _outage(self, error: Interrupted) -> None:
        away = time.monotonic() - self._answered
        if not self.reachable and isinstance(error, MissingTopic) and away > MISSING_SECONDS:
            raise UserError(f"{error}; it was deleted {MEANWHILE}")
        if not self.reachable and away > OUTAGE_SECONDS:
            raise UserError(f"Kafka has not answered for {away:.0f} s: {error}")
        if self.reachable:
            logger.warning(f"Kafka does not answer; trying for up to {OUTAGE_SECONDS} s: {error}")
        self.reachable = False
        self._stalls.clear()

    def look(self) -> None:
        identities = self.reader.identities(self._identities)
        for crew in self.crews:
            for source in crew.agent.sources:
                check_identity(crew.agent, source, self._identities[source], identities[source])
        for topic, identity in identities.items():
            if identity.topic_id != self._identities[topic].topic_id:
                raise UserError(f"topic {topic} was deleted and made again {MEANWHILE}")
        ends = {
            (topic, partition): end
            for topic in self._sources
            for partition, end in self.reader.ends(topic, range(identities[topic].partitions), True).items()
        }
        waiting: dict[str, object] = {}
        for crew in self.crews:
            if not crew.assigned:
                waiting[f"agent {crew.agent.name} has waited for its consumer group"] = None
                continue
            for lease in (lease for lease in crew.leases.values() if not lease.postponed):
                offsets = lease.task.offsets if lease.opened_at else {}
                if not offsets or any(offset < ends.get(place, 0) for place, offset in offsets.items()):
                    waiting[f"{lease.name} has had records to read but made no progress"] = offsets
        self._note_stalls(waiting)

    def _note_stalls(self, waiting: dict[str, object]) -> None:
        now, before = time.monotonic(), self._stalls
        self._stalls = {
            what: before[what] if what in before and before[what][0] == offset else (offset, now)
            for what, offset in waiting.items()
        }
        for what, (_, since) in self._stalls.items():
            if now - since > STALL_SECONDS:
                hint = small_cluster_hint(self.reader.admin)
                raise UserError(f"{what} for {STALL_SECONDS} s{hint}; restart the worker")
