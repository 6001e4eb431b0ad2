"""A lease: the thread that runs one task from its assignment to the next rebalance."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from isoup.pipelines.runtime.inbox import Inbox, Intake
from isoup.pipelines.runtime.log import Batch, Place, Writer
from isoup.pipelines.runtime.routing.task import RouteTask
from isoup.pipelines.runtime.task import Task
from isoup.producers.errors import Postponed

STEP_SECONDS = 0.5  # of work in one step, so that a stop or a rebalance never waits long
RETRY_SECONDS = 1.0  # after a step was postponed
OPENINGS = threading.Semaphore(16)  # each takes connections and memory of its own


class Terms(NamedTuple):
    """What a lease gets from its agent."""

    writer: Callable[[], Writer]
    room: int  # bytes that may wait for the task
    wake: Callable[[], object]  # tells the fetcher that there is room
    failed: Callable[["Lease", Exception], None]


class Lease(threading.Thread):
    def __init__(self, task: Task | RouteTask, terms: Terms) -> None:
        super().__init__(name=task.name, daemon=True)
        self.task, self.terms = task, terms
        self.inboxes: Mapping[Place, Inbox] = {}  # to be fetched for, while the task is open
        self.opened_at: Mapping[Place, int] | None = None
        self.sound = False  # whether the task ended in step with its log
        self.postponed = False  # whether the step in hand waits for a service other than Kafka
        self._changed = threading.Condition()
        self._intake: Intake
        self._step_messages = 64
        self._ending = self._final = False

    def fetched(self, inbox: Inbox, batch: Batch, size: int) -> None:
        with self._changed:
            inbox.fetched(batch, size)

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
            with OPENINGS:
                if self._ending:
                    return
                writer = self.terms.writer()
                self.task.open(writer)
            self._intake, self.opened_at = self.task.intake(self.terms.room), self.task.offsets
            self.inboxes = self._intake.inboxes
            self.terms.wake()
            self._work(self._intake)
            self.task.save(self._final)
            self.sound = True
        except Exception as error:
            self.inboxes = {}
            self.terms.failed(self, error)
        finally:
            if writer:
                writer.close()

    def _work(self, intake: Intake) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: intake.waiting or self._ending, self.task.idle_seconds)
                if self._ending:
                    self.inboxes = {}
                    return
                was_full = intake.full
                count = min(self._step_messages, self.task.step_limit)
                batch = intake.take(count) if intake.waiting else None
            if was_full:
                self.terms.wake()
            self._step(batch)
            if batch and batch.messages:
                affordable = len(batch.messages) * STEP_SECONDS / max(self.task.busy_seconds, 1e-6)
                self._step_messages = int(max(min(affordable, 8 * count), 1))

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
