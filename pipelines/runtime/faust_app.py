"""An agent as a Faust app. Every use of Faust's internals stands in this module.

Faust gives group membership, fetching and the agent. Position, state and output are the tasks' own.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from confluent_kafka import KafkaError

from isoup.learners.errors import UserError
from isoup.pipelines.runtime import fetching
from isoup.pipelines.runtime.crew import Crew
from isoup.pipelines.runtime.environment import hiding
from isoup.pipelines.runtime.fetching import Delivery
from isoup.pipelines.runtime.kafka.admin import explain
from isoup.pipelines.runtime.log import Place

# Faust reads these as it is imported, and the rest of its variables from the `env` of an app.
with hiding("FAUST_*", "F_*", "NO_CYTHON", "DEVLOG", "TYPEXPR_DEBUG"):
    import faust
    from faust.app import App
    from faust.tables import TableManager
    from faust.transport.drivers import aiokafka as driver
    from faust.types import TP
    from faust.types.tuples import ConsumerMessage

SESSION_SECONDS = 8
OFFSET_SECONDS = 1 / 32  # between publishings, for each task: many offsets cost more
PUBLISH_SECONDS = (0.25, 1.0)  # within these bounds

logging.getLogger(__name__).setLevel(logging.CRITICAL)  # Faust's services log under their class's module


class Membership(driver.AIOKafkaConsumerThread):
    """Faust's consumer thread, run in the worker's own loop: nothing blocks that, and threads contend."""

    app: Any
    _consumer: Any

    async def start(self) -> None:
        self._thread_started.set()
        await self._default_start()
        await self.on_thread_started()

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        return fetching.new_consumer(self.app.crew, self.app.conf.id, SESSION_SECONDS)

    async def fetch(self, timeout: float) -> list[Delivery]:
        return await fetching.fetch(self._consumer, self.app.crew, timeout)

    def wake(self, always: bool) -> None:
        fetching.wake(self._consumer, always)

    def rejoin(self) -> None:
        self._consumer._coordinator.request_rejoin()

    def check(self) -> None:
        """Raise what has stopped the coordinator or the fetcher. Faust never looks, and would idle."""
        self._consumer._coordinator.check_errors()
        if self._consumer._fetcher.error_future.done():
            self._consumer._fetcher.error_future.result()

    async def publish(self, offsets: dict[TopicPartition, int]) -> bool:
        try:
            await asyncio.wait_for(self._consumer.commit(offsets), 2)
        except (errors.GroupAuthorizationFailedError, errors.TopicAuthorizationFailedError):
            raise
        except (errors.KafkaError, TimeoutError):
            return False
        return True

    async def leave(self) -> None:
        await self._consumer._coordinator.close()


class Consumer(driver.Consumer):
    """Hands the agent whole batches, and neither seeks nor commits."""

    _thread: Membership

    def _new_consumer_thread(self) -> Membership:
        return Membership(self, loop=self.loop, thread_loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow)  # type: ignore[arg-type]
        app: Any = self.app
        try:
            deliveries = await self._thread.fetch(timeout)
        except errors.KafkaError as error:  # Faust would close the consumer, which the stop needs
            app.crew.fail(app.explain(error))
            await self.sleep(timeout)
            return
        if deliveries:  # as one event, since Faust takes long over each
            place, generation = TP(*deliveries[0].place), self.app.consumer_generation_id
            details: Any = (0, 0.0, 0, None, None, deliveries, None, 0, 0)  # only the value matters
            yield place, ConsumerMessage(*place, *details, tp=place, generation_id=generation)  # type: ignore[misc]

    async def perform_seek(self) -> None:
        pass

    def verify_event_path(self, now: float, tp: TP) -> None:
        pass


class Transport(driver.Transport):
    Consumer = Consumer


class PassThrough(faust.Schema):
    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> list[Delivery]:
        return message.value


class NoTables(TableManager):
    async def on_start(self) -> None:  # Faust's sleeps for a second first
        await self._update_channels()
        await self.recovery.start()


class AgentApp(App):
    """One agent, in a consumer group of its own."""

    consumer: Consumer

    class BootStrategy(App.BootStrategy):  # type: ignore[valid-type, misc]
        enable_kafka_producer = False

    def __init__(self, crew: Crew) -> None:
        super().__init__(
            crew.agent.stream.group(crew.agent.name),
            loop=asyncio.get_running_loop(),
            env={},
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            stream_buffer_maxsize=10**9,  # out of reach: the leases hold back by bytes, and without sleeping
            TableManager=NoTables,
        )
        self.crew = crew
        self._published: dict[Place, int] = {}

        @self.agent(self.topic(*crew.agent.sources, schema=PassThrough(), acks=False), name=crew.agent.name)
        async def agent(events: Any) -> None:
            async for deliveries in events:
                for lease, _, *details in deliveries:
                    lease.put(*details)

        self.on_partitions_assigned.connect(self._assigned)  # type: ignore[arg-type]
        self.on_partitions_revoked.connect(self._revoked)

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self)

    def _init_fixups(self) -> list[Any]:  # DJANGO_SETTINGS_MODULE would switch one on
        return []

    def _create_directories(self) -> None:
        pass

    async def _producer_flush(self, logger: Any) -> None:
        pass

    async def _assigned(self, _: Any, assigned: set[TP], **__: Any) -> None:
        self.crew.wake = self.consumer._thread.wake
        self.crew.rejoin = partial(self.loop.call_soon_threadsafe, self.consumer._thread.rejoin)
        self._published = {}
        self.crew.assign([(place.topic, place.partition) for place in assigned])

    async def _revoked(self, *_: Any, **__: Any) -> None:
        await asyncio.to_thread(self.crew.release)

    async def supervise(self) -> None:
        """Run, and publish group offsets for lag tools, until something fails."""
        starting = asyncio.create_task(self.start())  # it returns only once the group is joined, if ever
        try:
            while not self.crashed:
                if starting.done():
                    starting.result()
                if self._connected:
                    self.consumer._thread.check()
                if self.crew.assigned:
                    await self._publish()
                least, most = PUBLISH_SECONDS
                await asyncio.sleep(min(max(len(self.crew.leases) * OFFSET_SECONDS, least), most))
            raise self.crash_reason or RuntimeError("Faust stopped")
        except errors.KafkaError as error:
            raise self.explain(error) from None

    @property
    def _connected(self) -> bool:
        member = self._consumer and self.consumer._thread
        return bool(member and member._consumer and member._consumer._coordinator)

    def explain(self, error: errors.KafkaError) -> UserError:
        source, group = " or ".join(self.crew.agent.sources), self.conf.id
        if isinstance(error, errors.GroupAuthorizationFailedError):
            return explain(KafkaError(error.errno), f"read with group {group}")
        if isinstance(error, errors.TopicAuthorizationFailedError):
            return explain(KafkaError(error.errno), f"read topic {source}")
        if isinstance(error, errors.InconsistentGroupProtocolError):
            return UserError(f"workers of another version of isoup are in group {group}; stop them all first")
        return UserError(f"group {group} cannot go on reading topic {source}: {error}")

    async def _publish(self) -> None:
        offsets = self.crew.offsets
        moved = {
            TopicPartition(*place): offset for place, offset in offsets.items() - self._published.items()
        }
        if moved and await self.consumer._thread.publish(moved):
            self._published = offsets

    async def finish(self) -> None:
        """Save the tasks and leave the group. The process ends next, without Faust's slow shutdown."""
        await asyncio.to_thread(self.crew.release, True)
        if self._connected:
            with suppress(errors.KafkaError, TimeoutError):
                await self._publish()
                await asyncio.wait_for(self.consumer._thread.leave(), 2)
