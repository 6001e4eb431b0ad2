"""Workers that are killed, frozen, joined and left under load. tests/chaos has the long cases."""

import signal

import pytest

from isoup.pipelines.runtime.agents import output_agents
from isoup.pipelines.runtime.kafka.topics import ensure_topics
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.writer import task_writer
from isoup.pipelines.stages.contract import CHUNK_BYTES, Output
from tests.fixtures import faults
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe, load

pytestmark = pytest.mark.kafka


def test_kill_9_inside_a_transaction_and_inside_a_snapshot(cluster, stream, start_worker):
    eager = planted(faults.constants, "task", {"REPLAY_SECONDS": (0.02, 0.02)})
    first = start_worker(*WINDOW, patch=planted(faults.signal_in_transaction, "predictions", "", 10)).ready()
    with load(cluster, stream):
        assert first.ended() == -signal.SIGKILL
        second = start_worker(
            *WINDOW, patch=eager + planted(faults.signal_in_transaction, "learn", "chunk", 2)
        )
        assert second.ended() == -signal.SIGKILL
        third = start_worker(*WINDOW).ready()
    assert not Probe(cluster, stream).differences()
    assert third.logged(r"learn\[0\] restored .* replayed [1-9]")


def test_the_same_check_fails_with_recovery_switched_off(cluster, stream, start_worker):
    rare = planted(faults.constants, "task", {"REPLAY_SECONDS": (99, 99)})
    first = start_worker(
        *WINDOW, patch=rare + planted(faults.signal_in_transaction, "scored", "", 10)
    ).ready()
    with load(cluster, stream):
        assert first.ended() == -signal.SIGKILL
        start_worker(*WINDOW, patch=planted(faults.no_replay)).ready()
    assert "predictions" in Probe(cluster, stream).differences()


def test_a_worker_frozen_in_a_transaction_and_woken_after_the_takeover(cluster, stream, start_worker):
    freeze = planted(faults.signal_in_transaction, "scored", "", 10, signal.SIGSTOP.value)
    frozen, probe = start_worker(*WINDOW, patch=freeze).ready(), Probe(cluster, stream)
    with load(cluster, stream):
        frozen.logged("fault planted")
        heir = start_worker(*WINDOW).ready()
        probe.advances()
        frozen.signal(signal.SIGCONT)
        frozen.logged(r"(?s)fault planted.*learn has partitions")
        heir.terminate()
        probe.advances()
    assert not probe.differences()
    assert frozen.running


def test_workers_join_and_leave_with_agents_split_among_them(cluster, stream, start_worker):
    first, probe = start_worker("--partitions", 2, *WINDOW).ready(), Probe(cluster, stream)
    with load(cluster, stream):
        learner = start_worker("--agents", "learn")
        writer = start_worker("--agents", "predictions,labelsets", "--agents", "metrics", *WINDOW)
        moved = learner.ready().logged(r"learn\[(\d)\] restored")[1]
        first.logged(rf"learn\[{1 - int(moved)}\] keeps its state")
        writer.ready()
        probe.advances()
        first.terminate()
        probe.advances()
    assert not probe.differences()
    assert "restored" not in first.output()
    assert learner.output().count("restored") == 2
    assert "WARNING" not in first.output() + learner.output() + writer.output()


def test_a_slow_open_holds_up_the_rebalance_rather_than_fence_the_next_owner(cluster, stream, start_worker):
    slowly = planted(faults.slow_open, 5) * 2
    slow = start_worker("--agents", "learn", "--partitions", 2, *WINDOW, patch=slowly)
    slow.logged("opening slowly")
    other, probe = start_worker(*WINDOW), Probe(cluster, stream)
    with load(cluster, stream):
        slow.ready()
        other.ready()
        probe.advances()
    assert not probe.differences()
    assert "goes back" not in slow.output() + other.output()


def test_being_fenced_in_the_middle_of_a_large_transaction_is_routine(cluster, stream):
    ensure_topics(cluster, stream)
    reader, agent = Probe(cluster, stream).reader, output_agents(stream, 1, None)[0]
    old = task_writer(reader, agent, 0)
    for _ in range(5):  # the error takes one of several forms
        new = task_writer(reader, agent, 0)
        with pytest.raises(Interrupted, match="fenced"):
            old.commit([Output(stream.predictions, [(None, bytes(CHUNK_BYTES))] * 4)])
        old.close()
        old = new
    old.close()
