"""aiokafka's consumer, fitted to hand whole batches to leases."""

import asyncio
import time
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import aiokafka.conn
import aiokafka.consumer.consumer
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.consumer import fetcher as aiokafka_fetcher
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.protocol.group import JoinGroupRequest, SyncGroupRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from isoup.pipelines.runtime.agents import RouteAgent
from isoup.pipelines.runtime.crew import Crew
from isoup.pipelines.runtime.inbox import Inbox
from isoup.pipelines.runtime.kafka.cluster import ANSWER_SECONDS
from isoup.pipelines.runtime.lease import Lease
from isoup.pipelines.runtime.log import Batch, Interrupted, Place, Reader, read_some, size_of
from isoup.pipelines.stages.contract import Message

JOIN_SECONDS = 130  # a JoinGroup may take the whole rebalance
# A fetch ends at the first record, but a partition that is left out of it waits this long for the next.
BUSY_WAIT_MS, IDLE_WAIT_MS = 100, 500
PARTITION_WAIT_MS = 15  # at least, for each one: they make a request dearer
CONSUMER = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "fetch_max_wait_ms": BUSY_WAIT_MS,
    "fetch_max_bytes": 4 << 20,
    "heartbeat_interval_ms": 500,  # how soon the others hear that a worker has joined or left
    "rebalance_timeout_ms": 120_000,
    "request_timeout_ms": ANSWER_SECONDS * 1000,
}


class Delivery(NamedTuple):
    """A fetched batch, and the lease that it was fetched for: one that has since ended ignores it."""

    lease: Lease
    place: Place
    inbox: Inbox
    batch: Batch
    size: int
    behind: bool


class Connection(aiokafka.conn.AIOKafkaConnection):
    def send(self, request: Any, expect_response: bool = True) -> Any:
        if isinstance(request, MetadataRequest):
            request._allow_auto_topic_creation = False
        joining = isinstance(request, JoinGroupRequest | SyncGroupRequest)
        self._request_timeout = JOIN_SECONDS if joining else ANSWER_SECONDS  # aiokafka has one for all
        return super().send(request, expect_response)


class OAuthAuthenticator(aiokafka.conn.OAuthAuthenticator):
    async def step(self, payload: bytes | None) -> Any:
        """A broker refuses a token by answering it. aiokafka would go on, and then fail for good."""
        if payload:
            raise errors.KafkaConnectionError("the broker refused the token")
        return await super().step(payload)


class PartitionRecords(aiokafka_fetcher.PartitionRecords):
    def __iter__(self) -> Any:
        return self._records_iterator  # spares a Python call for each record

    def _consumer_record(self, tp: TopicPartition, record: Any) -> Any:
        return record  # it has all of a Message, and a copy costs more than parsing did

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves empty control batches, on which aiokafka raises."""
        marker = next(batch, None)
        return marker is not None and ControlRecord.parse(marker.key) == ABORT_MARKER


class Fetcher(aiokafka_fetcher.Fetcher):
    """Asks for records only when they are `wanted`, and `not_before` a time."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.wanted, self.not_before = asyncio.Event(), 0.0

    async def _proc_fetch_request(self, assignment: Any, node_id: int, request: Any) -> bool:
        await self.wanted.wait()
        await asyncio.sleep(self.not_before - time.monotonic())
        return await super()._proc_fetch_request(assignment, node_id, request)


aiokafka.conn.AIOKafkaConnection = Connection
aiokafka.conn.OAuthAuthenticator = OAuthAuthenticator
aiokafka.consumer.consumer.Fetcher = Fetcher
aiokafka_fetcher.PartitionRecords = PartitionRecords


class AllToOne(RoundRobinPartitionAssignor):
    """One member gets every partition, and the others stand by."""

    name = "all-to-one"

    @classmethod
    def assign(cls, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        chosen = min(members, key=lambda member: (-len(members[member].subscription), member))
        nothing = ConsumerProtocolMemberAssignment(cls.version, [], b"")
        return dict.fromkeys(members, nothing) | super().assign(cluster, {chosen: members[chosen]})


def new_consumer(crew: Crew, group: str, session_seconds: float) -> AIOKafkaConsumer:
    # The sticky assignor keeps a member's partitions in its class, so each consumer needs a class of its own.
    assignor = (
        AllToOne if isinstance(crew.agent, RouteAgent) else type("Sticky", (StickyPartitionAssignor,), {})
    )
    return AIOKafkaConsumer(
        bootstrap_servers=crew.reader.cluster.brokers.split(","),
        client_id="isoup",
        group_id=group,
        session_timeout_ms=int(session_seconds * 1000),
        partition_assignment_strategy=[assignor],
        **CONSUMER,
        **crew.reader.cluster.aiokafka(),
    )


async def fetch(consumer: Any, crew: Crew, timeout: float) -> list[Delivery]:
    """A batch for each inbox that has room. The rest stays in aiokafka, which then fetches no more."""
    with consumer._subscription.fetch_context():
        news = consumer._fetcher._create_fetch_waiter()
        try:
            if not (deliveries := await collect(consumer, crew)):
                await asyncio.wait([news], timeout=timeout)
                deliveries = await collect(consumer, crew)
        finally:
            news.cancel()
    if deliveries:
        behind = any(delivery.behind for delivery in deliveries)
        consumer._fetcher.not_before = 0.0 if behind else time.monotonic() + crew.pause(len(deliveries))
    left_out = consumer._fetcher._records or not crew.ready
    busy_wait = min(max(BUSY_WAIT_MS, PARTITION_WAIT_MS * len(crew.leases)), IDLE_WAIT_MS)
    consumer._fetcher._fetch_max_wait_ms = busy_wait if left_out else IDLE_WAIT_MS
    return deliveries


def wake(consumer: Any, always: bool) -> None:
    """From any thread, end the wait of `fetch` if anything waits for room."""
    fetcher = consumer._fetcher

    def notify() -> None:
        for waiter in list(fetcher._fetch_waiters):
            fetcher._notify(waiter)

    if always or fetcher._records or not fetcher.wanted.is_set():
        fetcher._loop.call_soon_threadsafe(notify)


async def collect(consumer: Any, crew: Crew) -> list[Delivery]:
    """The lease that has waited longest comes first."""
    deliveries: list[Delivery] = []
    room, wanted = crew.room, consumer._fetcher.wanted
    for lease in sorted(crew.leases.values(), key=attrgetter("fetched_at")):
        for place, inbox in lease.inboxes.items():
            if consumer._subscription.reassignment_in_progress or not crew.assigned:
                return deliveries
            if (
                room <= 0
                or not inbox.room
                or not consumer._subscription.is_assigned(at := TopicPartition(*place))
            ):
                continue
            state = consumer._subscription.subscription.assignment.state_value(at)
            if not state.has_valid_position or state.position != inbox.cursor:
                consumer.seek(at, inbox.cursor)
            try:
                batch, size = await take(consumer, at, state, inbox, crew.reader)
            except (errors.OffsetOutOfRangeError, Interrupted):  # opening the task again finds out why
                lease.inboxes = {}
                consumer._coordinator.request_rejoin()
                break
            if batch.end != batch.start:
                lease.fetched(inbox, batch, size)
                room -= size
                deliveries.append(Delivery(lease, place, inbox, batch, size, batch.end < (state.lso or 0)))
    if room > 0:
        wanted.set()
    else:
        wanted.clear()
    return deliveries


async def take(
    consumer: Any, at: TopicPartition, state: Any, inbox: Inbox, reader: Reader
) -> tuple[Batch, int]:
    """What aiokafka holds of a partition, as far as there is room, and its size."""
    start, room, size = inbox.cursor, inbox.room, 0
    messages: list[Message] = []
    try:
        while size < room and at in consumer._fetcher._records:
            taken = (await consumer._fetcher.fetched_records([at], 0, 256)).get(at, ())
            messages += taken
            size += size_of(taken)
    except (UnicodeDecodeError, errors.CorruptRecordException):
        # A header's name that is not UTF-8 fails its whole batch, so read that as a replay would.
        consumer.seek(at, start)
        batch = await asyncio.to_thread(read_some, reader, at, range(start, state.lso), room)
        return batch, size_of(batch.messages)
    return Batch(messages, start, state.position), size
