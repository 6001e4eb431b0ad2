"""Fetched records that wait for a task."""

from collections.abc import Mapping
from typing import Any, Protocol

from isoup.pipelines.runtime.log import Batch, Interrupted, Place
from isoup.pipelines.stages.contract import Message


class Inbox:
    """Those of one partition. It has room for `size` bytes, and always for `least` records."""

    def __init__(self, offset: int, size: int, least: int = 0) -> None:
        self.size, self.least = size, least
        self.cursor = offset  # the next offset to fetch
        self.start = self.end = offset  # of what is here
        self.messages: list[Message] = []
        self.behind = False  # whether the partition is known to have committed records past `end`
        self._bytes = 0  # of what is here
        self._coming = 0  # bytes fetched, and not yet put
        self._gap: str | None = None

    @property
    def nbytes(self) -> int:
        return self._bytes + self._coming

    @property
    def room(self) -> int:
        short = len(self.messages) < self.least and not self._coming
        return max(self.size - self.nbytes, int(short))

    def fetched(self, batch: Batch, size: int) -> None:
        """Count a batch that is on its way to `put`."""
        self.cursor = batch.end
        self._coming += size

    def put(self, batch: Batch, size: int, behind: bool) -> None:
        if batch.start != self.end:
            self._gap = f"got a batch from offset {batch.start} at offset {self.end}"
        self.messages += batch.messages
        self.end, self.behind = batch.end, behind
        self._bytes += size
        self._coming -= size

    def take(self, count: int) -> Batch:
        """The first `count` messages, and the gap after them."""
        if self._gap:
            raise Interrupted(self._gap)
        taken, start = self.messages[:count], self.start
        self._bytes -= self._bytes * len(taken) // len(self.messages) if taken else 0
        del self.messages[:count]
        self.start = self.messages[0].offset if self.messages else self.end
        return Batch(taken, start, self.start)


class Intake(Protocol):
    """A task's inboxes, and what its next step gets from them."""

    @property
    def inboxes(self) -> Mapping[Place, Inbox]: ...

    @property
    def waiting(self) -> bool:
        """Whether `take` may have anything to give."""

    def take(self, count: int) -> Any:
        """A batch of up to `count` `messages`."""


class OnePartition:
    def __init__(self, place: Place, offset: int, size: int) -> None:
        self.inbox = Inbox(offset, size)
        self.inboxes = {place: self.inbox}

    @property
    def waiting(self) -> bool:
        return self.inbox.start != self.inbox.end

    def take(self, count: int) -> Batch:
        return self.inbox.take(count)
