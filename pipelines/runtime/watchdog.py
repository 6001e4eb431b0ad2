"""Ends a worker that would otherwise idle while it looks alive."""

import logging
import time
from collections.abc import Sequence

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.crew import Crew
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import KafkaReader, MissingTopic
from isoup.pipelines.runtime.recovery import check_identity

INTERVAL_SECONDS = 2
MISSING_SECONDS = 5
OUTAGE_SECONDS = 300
STALL_SECONDS = 600

logger = logging.getLogger(__name__)


class Watchdog:
    """Asks Kafka by a connection of its own, so that it does not depend on what it watches."""

    def __init__(self, crews: Sequence[Crew], reader: KafkaReader) -> None:
        self.crews, self.reader = crews, reader
        self.reachable = True
        self._identities = {crew.agent.source: reader.identify(crew.agent.source) for crew in crews}
        self._answered = time.monotonic()
        self._stalls: dict[str, tuple[int | None, float]] = {}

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
            raise UserError(f"{error}; it was deleted while the stream ran; restore it, or see `isoup reset`")
        if not self.reachable and away > OUTAGE_SECONDS:
            raise UserError(f"Kafka has not answered for {away:.0f} s: {error}")
        if self.reachable:
            logger.warning(f"Kafka does not answer; trying for up to {OUTAGE_SECONDS} s: {error}")
        self.reachable = False
        self._stalls.clear()

    def look(self) -> None:
        identities = {topic: self.reader.identify(topic) for topic in self._identities}
        for crew in self.crews:
            check_identity(crew.agent, self._identities[crew.agent.source], identities[crew.agent.source])
        ends = {
            topic: self.reader.ends(topic, range(identity.partitions), committed=True)
            for topic, identity in identities.items()
        }
        waiting: dict[str, int | None] = {}
        for crew in self.crews:
            if not crew.assigned:
                waiting[f"agent {crew.agent.name} has waited for its consumer group"] = None
                continue
            offsets, end = crew.offsets, ends[crew.agent.source]
            for partition, lease in crew.leases.items():
                if offsets.get(partition, -1) < end.get(partition, 0):
                    waiting[f"{lease.name} has had records to read but made no progress"] = offsets.get(
                        partition
                    )
        self._note_stalls(waiting)

    def _note_stalls(self, waiting: dict[str, int | None]) -> None:
        now, before = time.monotonic(), self._stalls
        self._stalls = {
            what: before[what] if what in before and before[what][0] == offset else (offset, now)
            for what, offset in waiting.items()
        }
        for what, (_, since) in self._stalls.items():
            if now - since > STALL_SECONDS:
                raise UserError(f"{what} for {STALL_SECONDS} s; restart the worker")
