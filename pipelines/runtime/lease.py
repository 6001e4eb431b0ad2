"""A lease: the thread that runs one task from its assignment to the next rebalance."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from isoup.pipelines.runtime.inbox import Inbox, Intake
from isoup.pipelines.runtime.log import Batch, Place, Writer
from isoup.pipelines.runtime.routing.task import RouteTask
from isoup.pipelines.runtime.task import Task
from isoup.producers.errors import Postponed

STEP_SECONDS = 0.5  # of work in one step, so that a stop or a rebalance never waits long
GROWTH = 32  # at most, from one step to the next: the first records may be cheaper than the rest
RETRY_SECONDS = 1.0  # after a step was postponed
FENCINGS = threading.Semaphore(64)  # they mostly wait
OPENINGS = threading.Semaphore(16)  # each takes connections and memory of its own


class Terms(NamedTuple):
    """What a lease gets from its agent."""

    writer: Callable[[], Writer]
    room: int  # bytes that may wait for the task
    wake: Callable[[bool], object]  # tells the fetcher of more room, or with True of new inboxes
    failed: Callable[["Lease", Exception], None]


class Lease(threading.Thread):
    def __init__(self, task: Task | RouteTask, terms: Terms) -> None:
        super().__init__(name=task.name, daemon=True)
        self.task, self.terms = task, terms
        self.inboxes: Mapping[Place, Inbox] = {}  # to be fetched for, while the task is open
        self.opened_at: Mapping[Place, int] | None = None
        self.sound = False  # whether the task ended in step with its log
        self.postponed = False  # whether the step in hand waits for a service other than Kafka
        self.nbytes = 0  # of the records that wait for it, or are in its step
        self.fetched_at = 0.0
        self._changed = threading.Condition()
        self._step_messages = 64
        self._ending = self._final = False

    def fetched(self, inbox: Inbox, batch: Batch, size: int) -> None:
        with self._changed:
            inbox.fetched(batch, size)
            self.nbytes, self.fetched_at = self.nbytes + size, time.monotonic()

    def put(self, inbox: Inbox, batch: Batch, size: int, behind: bool) -> None:
        with self._changed:
            inbox.put(batch, size, behind)
            self._changed.notify()

    def end(self, final: bool) -> None:
        """Finish the step in hand and drop what waits. `final` means that the worker is stopping."""
        with self._changed:
            self._ending, self._final = True, final
            self._changed.notify()

    def run(self) -> None:
        writer = None
        try:
            with FENCINGS:
                writer = None if self._ending else self.terms.writer()
            with OPENINGS:
                if self._ending or not writer:
                    return
                self.task.open(writer)
            intake, self.opened_at = self.task.intake(self.terms.room), self.task.offsets
            self.inboxes = intake.inboxes
            self.terms.wake(True)
            self._work(intake)
            self.task.save(self._final)
            self.sound = True
        except Exception as error:
            self.inboxes = {}
            self.terms.failed(self, error)
        finally:
            if writer:
                writer.close()

    def _work(self, intake: Intake) -> None:
        while self._wait(intake):
            self._take_step(intake)
            with self._changed:
                self.nbytes = sum(inbox.nbytes for inbox in intake.inboxes.values())
            self.terms.wake(False)
        self.inboxes = {}

    def _wait(self, intake: Intake) -> bool:
        """Until a step is due, or else the lease ends."""
        with self._changed:
            self._changed.wait_for(lambda: intake.waiting or self._ending, self.task.idle_seconds)
            return not self._ending

    def _take_step(self, intake: Intake) -> None:
        count = min(self._step_messages, self.task.step_limit)
        with self._changed:
            batch = intake.take(count) if intake.waiting else None
        self.terms.wake(False)
        self._step(batch)
        if batch and batch.messages:
            affordable = len(batch.messages) * STEP_SECONDS / max(self.task.busy_seconds, 1e-6)
            self._step_messages = int(max(min(affordable, GROWTH * count), 1))

    def _step(self, batch: Any) -> None:
        """A postponed one has committed nothing, so it is tried again for as long as the lease lasts."""
        while True:
            try:
                self.task.step(batch)
                self.postponed = False
                return
            except Postponed:
                self.postponed = True
            with self._changed:
                if self._changed.wait_for(lambda: self._ending, RETRY_SECONDS):
                    return
