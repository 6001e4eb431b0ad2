"""The thread around a task: what shares a commit, and how much may wait."""

import threading
from types import SimpleNamespace

from isoup.pipelines.runtime.inbox import OnePartition
from isoup.pipelines.runtime.lease import Lease, Terms
from isoup.pipelines.runtime.log import Batch
from isoup.pipelines.stages.contract import Message
from isoup.producers.errors import Postponed
from tests.fixtures.kafka import wait_until

PLACE = ("topic", 0)


class HeldTask:
    """Notes its batches, and stays in a step while `gate` is closed."""

    name, idle_seconds, step_limit = "held", None, 1000

    def __init__(self, seconds_a_message=0.0):
        self.offsets = {PLACE: 0}
        self.batches, self.saved, self.cost = [], None, seconds_a_message
        self.gate = threading.Event()

    def open(self, writer):
        pass

    def intake(self, size):
        return OnePartition(PLACE, 0, size)

    def step(self, batch):
        if batch:
            self.batches.append(batch)
            self.busy_seconds = self.cost * len(batch.messages)
            self.gate.wait()

    def save(self, final):
        self.saved = final


def start(task):
    lease = Lease(task, Terms(lambda: SimpleNamespace(close=lambda: None), 100, lambda _: None, None))
    lease.start()
    wait_until(lambda: lease.inboxes)
    return lease


def deliver(lease, count, size):
    inbox = lease.inboxes[PLACE]
    offsets = range(inbox.cursor, inbox.cursor + count)
    batch = Batch([Message(offset, 0, None, b"") for offset in offsets], offsets.start, offsets.stop + 1)
    lease.fetched(inbox, batch, size)
    lease.put(inbox, batch, size, False)


def test_what_arrives_during_a_commit_shares_the_next_and_fills_the_room():
    lease = start(task := HeldTask())
    deliver(lease, 1, 10)
    wait_until(lambda: task.batches)
    deliver(lease, 2, 60)
    assert lease.inboxes[PLACE].room == 40
    deliver(lease, 3, 60)
    assert lease.inboxes[PLACE].room == 0
    task.gate.set()
    wait_until(lambda: len(task.batches) == 2)
    assert [(len(messages), start, end) for messages, start, end in task.batches] == [(1, 0, 2), (5, 2, 9)]
    assert lease.inboxes[PLACE].room == 100
    lease.end(final=True)
    lease.join()
    assert (task.saved, lease.sound) == (True, True)


def test_a_slow_stage_gets_small_steps_that_follow_on():
    lease = start(task := HeldTask(seconds_a_message=0.05))
    task.gate.set()
    deliver(lease, 94, 10)
    wait_until(lambda: task.batches and task.batches[-1].end == 95)
    lease.end(final=False)
    assert [(start, end) for _, start, end in task.batches] == [(0, 64), (64, 74), (74, 84), (84, 95)]


def test_a_postponed_step_is_tried_again_with_its_batch_and_holds_up_no_stop(monkeypatch):
    monkeypatch.setattr("isoup.pipelines.runtime.lease.RETRY_SECONDS", 0.01)

    def postpone():
        raise Postponed

    lease = start(task := HeldTask())
    task.gate.wait = postpone
    deliver(lease, 2, 10)
    wait_until(lambda: len(task.batches) > 2)
    lease.end(final=True)
    lease.join()
    assert lease.postponed and lease.sound
    assert {(start, end) for _, start, end in task.batches} == {(0, 3)}


def test_records_count_against_the_crew_until_their_step_is_over():
    lease = start(task := HeldTask())
    deliver(lease, 1, 30)
    wait_until(lambda: task.batches)
    deliver(lease, 2, 50)
    assert (lease.nbytes, lease.inboxes[PLACE].room) == (80, 50)
    task.gate.set()
    wait_until(lambda: lease.nbytes == 0)
    lease.end(final=False)
