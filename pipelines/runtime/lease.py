"""A lease: the thread that runs one task from its assignment to the next rebalance."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from isoup.pipelines.runtime.log import Batch, Writer
from isoup.pipelines.runtime.task import Task

IDLE_SECONDS = 0.5  # between looks at what is due
STEP_SECONDS = 0.5  # of work in one step, so that a stop or a rebalance never waits long


class Terms(NamedTuple):
    """What a lease gets from its agent."""

    writer: Callable[[], Writer]
    room: int  # bytes that may wait for the task
    interval: float  # between commits, unless the room is full
    wake: Callable[[], object]  # tells the fetcher that there is room
    failed: Callable[["Lease", Exception], None]


class Lease(threading.Thread):
    def __init__(self, task: Task, terms: Terms) -> None:
        super().__init__(name=task.name, daemon=True)
        self.task, self.terms = task, terms
        self.cursor: int | None = None  # the next offset to fetch, while the task is open
        self.opened_at: int | None = None
        self.sound = False  # whether the task ended in step with its log
        self._changed = threading.Condition()
        self._inbox: deque[tuple[Batch, int]] = deque()
        self._bytes = 0  # fetched, and not yet taken by a step
        self._step_messages = 64
        self._ending = self._final = False

    @property
    def room(self) -> int:
        return 0 if self.cursor is None or self._ending else max(self.terms.room - self._bytes, 0)

    def fetched(self, batch: Batch, size: int) -> None:
        """Count a batch that is on its way to `put`."""
        with self._changed:
            self.cursor = None if self.cursor is None else batch.end
            self._bytes += size

    def put(self, batch: Batch, size: int) -> None:
        with self._changed:
            self._inbox.append((batch, size))
            if len(self._inbox) == 1 or not self.room:
                self._changed.notify()

    def end(self, final: bool) -> None:
        """Finish the step in hand and drop what waits. `final` means that the worker is stopping."""
        with self._changed:
            self._ending, self._final = True, final
            self._changed.notify()

    def run(self) -> None:
        writer = None
        try:
            writer = self.terms.writer()
            self.task.open(writer)
            self.cursor = self.opened_at = self.task.progress.offset
            self.terms.wake()
            self._work()
            self.task.save(self._final)
            self.sound = True
        except Exception as error:
            self.cursor = None
            self.terms.failed(self, error)
        finally:
            self._inbox.clear()
            if writer:
                writer.close()

    def _work(self) -> None:
        not_before = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._inbox or self._ending, IDLE_SECONDS)
                self._changed.wait_for(lambda: not self.room, not_before - time.monotonic())
                if self._ending:
                    return
                batch = self._take()
            if batch and batch.messages:
                not_before = 0.0 if self._inbox else time.monotonic() + self.terms.interval
            self.task.step(batch)
            if batch and batch.messages:
                affordable = len(batch.messages) * STEP_SECONDS / max(self.task.busy_seconds, 1e-6)
                self._step_messages = int(max(min(affordable, 8 * self._step_messages, 1e6), 1))

    def _take(self) -> Batch | None:
        """All that waits, as one batch, or as much as one step affords."""
        if not self._inbox:
            return None
        was_full = not self.room
        messages: list = []
        start = end = self._inbox[0][0].start
        while self._inbox and self._inbox[0][0].start == end and len(messages) < self._step_messages:
            batch, size = self._inbox.popleft()
            wanted = self._step_messages - len(messages)
            if len(batch.messages) > wanted:
                rest = Batch(batch.messages[wanted:], batch.messages[wanted].offset, batch.end)
                self._inbox.appendleft((rest, size))
                batch, size = Batch(batch.messages[:wanted], batch.start, rest.start), 0
            messages += batch.messages
            end = batch.end
            self._bytes -= size
        if was_full:
            self.terms.wake()
        return Batch(messages, start, end)
