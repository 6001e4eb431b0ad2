"""Where a held example's content is: in its entry, or in the input, to be fetched when its labels come."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

import orjson

from isoup.learners.join.held import INLINE, Entry
from isoup.learners.records import Record, has_content

# The records at some offsets of the input, without those that it no longer has.
Fetch = Callable[[Sequence[int]], Mapping[int, Record]]


class Examples:
    def __init__(self) -> None:
        self.fetch: Fetch | None = None  # without it, examples are held whole
        self._fetched: dict[int, Record] = {}

    def locate(self, entry: Entry, record: Record, offset: int) -> None:
        """Let `entry` stand for the example in this record."""
        entry.offset, entry.content = (offset, b"") if self.fetch else (INLINE, orjson.dumps(record))
        entry.digest = digest_of(record)

    def prefetch(self, entries: Iterable[Entry | None]) -> None:
        """All at once, in place of those fetched before."""
        self._fetched = {}
        if self.fetch and (offsets := sorted({entry.offset for entry in entries if entry} - {INLINE})):
            self._fetched = dict.fromkeys(offsets, Record()) | dict(self.fetch(offsets))

    def of(self, entry: Entry, id: str) -> Record | None:
        """None if the input has lost it."""
        if entry.content:
            return orjson.loads(entry.content)
        if entry.offset not in self._fetched and self.fetch:
            self._fetched |= self.fetch([entry.offset])
        record = self._fetched.get(entry.offset)
        return record if record and has_content(record) and record["id"] == id else None


def digest_of(record: Record) -> int:
    """Of its text and features, in whatever order these come."""
    digest, features = zlib.crc32(record.get("text", "").encode()), record.get("features")
    return zlib.crc32(orjson.dumps(features, option=orjson.OPT_SORT_KEYS), digest) if features else digest
