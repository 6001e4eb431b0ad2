"""Examples that wait for their labels, and labels that wait for their examples."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from struct import Struct

import numpy as np

from isoup.learners.contract import State
from isoup.learners.settings import HoldSettings
from isoup.learners.sparse import pointers

HEADER = Struct("<dIqI?II")  # time, cost, offset, digest, with_content, and two lengths
STAMP = Struct("<dI")  # its start
ENTRY_BYTES = 190  # an entry's header and Python objects
INLINE = -1
CLOCK_EXAMPLES = (
    64  # record time is the earliest of so many in a row, so that a few wrong clocks move nothing
)


# The shelves: an example and what was shown of it; labels; and both, in case the labels are corrected.
WAITING, EARLY, SETTLED = SHELVES = range(3)


@dataclass(slots=True)
class Entry:
    shelf: int
    time: float
    offset: int = INLINE  # of the example in the input
    digest: int = 0  # of its content
    with_content: bool = False  # whether its labels came in one record with it
    feedback: bytes = b""  # JSON: what has been said of its labels
    content: bytes = b""  # JSON, if it cannot be fetched from the input
    shown: bytes = b""


def unpacked(shelf: int, data: bytes) -> Entry:
    time, _, offset, digest, with_content, feedback, content = HEADER.unpack_from(data)
    second, third = HEADER.size + feedback, HEADER.size + feedback + content
    return Entry(
        shelf,
        time,
        offset,
        digest,
        with_content,
        data[HEADER.size : second],
        data[second:third],
        data[third:],
    )


class Held:
    """Entries by key, oldest first, bounded by bytes and by record time."""

    def __init__(self, settings: HoldSettings) -> None:
        self.max_age = settings.days * 86400
        self.max_bytes = settings.max_mb * 1e6
        self.shelves: list[OrderedDict[int, bytes]] = [OrderedDict() for _ in SHELVES]
        self.waiting, self.early, self.settled = self.shelves
        self.nbytes = 0
        self.aged = 0  # examples that waited in vain, since the caller last cleared this
        self.lost = 0  # likewise labels that did, and whatever found no room
        self.now, self._earliest, self._examples = -math.inf, math.inf, 0

    def find(self, key: int) -> Entry | None:
        if key in self.waiting:
            return unpacked(WAITING, self.waiting[key])
        if key in self.settled:
            return unpacked(SETTLED, self.settled[key])
        return unpacked(EARLY, self.early[key]) if key in self.early else None

    def put(self, key: int, entry: Entry, reserved: int = 0) -> None:
        """Add or replace an entry, with `reserved` bytes for what is yet to be shown.

        Past the byte limit the oldest go, settled ones first.
        """
        self.remove(key)
        feedback, content, time = entry.feedback, entry.content, max(entry.time, self.now)
        rest = feedback + content + entry.shown
        cost = ENTRY_BYTES + len(rest) + reserved
        if cost > self.max_bytes:
            self.lost += entry.shelf != SETTLED
            return
        header = HEADER.pack(
            time, cost, entry.offset, entry.digest, entry.with_content, len(feedback), len(content)
        )
        self.shelves[entry.shelf][key] = header + rest
        self.nbytes += cost
        while self.nbytes > self.max_bytes:
            self.lost += not self.settled
            fuller = self.waiting if len(self.waiting) >= len(self.early) else self.early
            self.remove(next(iter(self.settled or fuller)))

    def show(self, key: int, shown: bytes) -> None:
        """Complete an entry that was put before its answer was known."""
        for entries in (self.waiting, self.settled):
            if key in entries:
                entries[key] += shown

    def remove(self, key: int) -> None:
        for entries in self.shelves:
            if key in entries:
                self.nbytes -= STAMP.unpack_from(entries.pop(key))[1]

    def tick(self, time: float) -> None:
        """Note an example's time. Labels may come from a topic of their own, so theirs does not count."""
        self._earliest, self._examples = min(self._earliest, time), self._examples + 1
        if self._examples == CLOCK_EXAMPLES:
            self.now, self._earliest, self._examples = self._earliest, math.inf, 0
            for shelf in SHELVES:
                self._expire(shelf)

    def _expire(self, shelf: int) -> None:
        entries, moves = self.shelves[shelf], CLOCK_EXAMPLES
        while entries and moves:
            key, data = next(iter(entries.items()))
            age = self.now - STAMP.unpack_from(data)[0]
            if age > self.max_age:
                self.remove(key)
                self.aged += shelf == WAITING
                self.lost += shelf == EARLY
            elif age < -self.max_age:  # a wrong clock must not hold up those behind it
                entries.move_to_end(key)
                moves -= 1
            else:
                return

    def state(self) -> State:
        shelves = self.shelves
        values = [*chain.from_iterable(map(OrderedDict.values, shelves))]
        data = bytearray()
        for start in range(0, len(values), 10_000):  # joining all at once would take as much again
            data += b"".join(values[start : start + 10_000])
        return {
            "counts": np.array([*map(len, shelves)]),
            "keys": np.fromiter(chain.from_iterable(shelves), np.uint64, len(values)),
            "lengths": np.fromiter(map(len, values), np.int32, len(values)),
            "entries": np.frombuffer(data, np.uint8),
            "clock": np.array([self.now, self._earliest, self._examples]),
        }

    def load(self, state: State) -> None:
        data, ends = state["entries"].data, pointers(state["lengths"]).data
        entries = zip(state["keys"].data, (bytes(data[a:b]) for a, b in pairwise(ends)), strict=True)
        for shelf, count in zip(self.shelves, state["counts"].tolist(), strict=True):
            shelf.update(islice(entries, count))
            self.nbytes += sum(STAMP.unpack_from(value)[1] for value in shelf.values())
        self.now, self._earliest, examples = state["clock"].tolist()
        self._examples = int(examples)
