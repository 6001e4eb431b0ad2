"""What the runtime assumes of Faust and aiokafka. After an upgrade, these say where to look."""

import asyncio
import inspect
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import Assignment, SubscriptionState, TopicPartitionState
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.record.default_records import DefaultRecord

from isoup.pipelines.runtime import faust_app, fetching
from isoup.pipelines.stages.contract import Message

OVERRIDES = {
    fetching.Connection: "send",
    fetching.OAuthAuthenticator: "step",
    fetching.PartitionRecords: "__iter__ _consumer_record _contains_abort_marker",
    fetching.Fetcher: "_proc_fetch_request",
    faust_app.Membership: "start _create_worker_consumer",
    faust_app.Consumer: "_new_consumer_thread getmany perform_seek verify_event_path",
    faust_app.NoTables: "on_start",
    faust_app.AgentApp: "_new_transport _init_fixups _create_directories _producer_flush",
}
USES = {
    Fetcher: "_create_fetch_waiter _notify error_future fetched_records",
    GroupCoordinator: "request_rejoin check_errors close",
    SubscriptionState: "fetch_context reassignment_in_progress is_assigned subscription",
    Assignment: "state_value",
    TopicPartitionState: "has_valid_position position",
    StickyPartitionAssignor: "member_assignment",
    DefaultRecord: " ".join(Message._fields),
    faust_app.Membership: "_default_start on_thread_started",
    faust_app.NoTables: "_update_channels recovery",
}


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in OVERRIDES for name in OVERRIDES[kind].split()]
)
def test_an_override_still_replaces_a_method_of_the_same_shape(kind, name):
    ours, theirs = vars(kind)[name], getattr(kind.__mro__[1], name)
    assert len(inspect.signature(ours).parameters) == len(inspect.signature(theirs).parameters)
    assert inspect.iscoroutinefunction(ours) == inspect.iscoroutinefunction(theirs)


@pytest.mark.parametrize("kind", USES)
def test_what_is_called_still_exists(kind):
    assert set(USES[kind].split()) <= set(dir(kind))


def test_the_private_attributes_that_are_read_still_exist():
    async def attributes():
        consumer = AIOKafkaConsumer()
        client = SimpleNamespace(_loop=asyncio.get_running_loop(), _metadata_max_age_ms=1)
        fetcher = Fetcher(client, consumer._subscription)
        await fetcher.close()
        await consumer.stop()
        return {*vars(consumer), *vars(fetcher)}

    assert {
        "_fetcher",
        "_coordinator",
        "_subscription",
        "_records",
        "_loop",
        "_fetch_waiters",
        "_fetch_max_wait_ms",
    } <= asyncio.run(attributes())


def test_aiokafka_still_needs_the_fix_for_empty_control_batches():
    assert not fetching.PartitionRecords._contains_abort_marker(None, iter(()))
    with pytest.raises(Exception, match="did not contain any records"):
        fetching.PartitionRecords.__mro__[1]._contains_abort_marker(None, iter(()))
    assert Fetcher._proc_fetch_request.__globals__["PartitionRecords"] is fetching.PartitionRecords


def test_a_consumer_still_makes_the_fetcher_that_can_pause():
    assert AIOKafkaConsumer.start.__globals__["Fetcher"] is fetching.Fetcher
