"""The last messages that a stage took, by offset."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Sequence
from operator import attrgetter

from isoup.pipelines.stages.contract import Message

MESSAGE_BYTES = 300  # besides its value


class RecentMessages:
    """Keeps whole batches, so that a message costs no time until it is asked for."""

    def __init__(self) -> None:
        self.batches: deque[Sequence[Message]] = deque()
        self.sizes: deque[int] = deque()  # of the batches that `trim` has seen
        self.nbytes = 0

    def add(self, messages: Sequence[Message]) -> None:
        if messages:
            self.batches.append(messages)

    def trim(self, max_bytes: int) -> None:
        if not max_bytes:
            self.batches, self.sizes, self.nbytes = deque(), deque(), 0
        while len(self.sizes) < len(self.batches):
            batch = self.batches[len(self.sizes)]
            self.sizes.append(sum([len(message.value or b"") + MESSAGE_BYTES for message in batch]))
            self.nbytes += self.sizes[-1]
        while self.nbytes > max_bytes:
            self.batches.popleft()
            self.nbytes -= self.sizes.popleft()

    def find(self, offsets: Sequence[int]) -> dict[int, Message]:
        found = {}
        for offset in offsets:
            if after := bisect_right(self.batches, offset, key=lambda batch: batch[0].offset):
                batch = self.batches[after - 1]
                place = bisect_left(batch, offset, key=attrgetter("offset"))
                if place < len(batch) and batch[place].offset == offset:
                    found[offset] = batch[place]
        return found
