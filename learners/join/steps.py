"""What the join is given, and what it gives."""

from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from isoup.learners.records import Record
from isoup.learners.rows import Row

# A record's offset, its time in seconds, and the checked record with an id, or why it was rejected.
Event = tuple[int, float, Record | str]

# Flags: what became of a record. A schema has none.
PREDICTED, LABELLED, LATE, CORRECTED, REPEATED, EARLY, REJECTED, FLUSH, DRIFT = (1 << bit for bit in range(9))
EDITED = 1 << 9  # its labels were one-sided, so they are learnt but not measured
ECHOING = 1 << 10  # it came while labels were mostly our own answers
LOST = 1 << 11  # a label was dropped, or an example before its time
UNDECLARED = 1 << 12  # some of its labels were left out, as only known ones are taken
AMENDED = 1 << 13

KEY_BITS = 60  # a Python integer of more takes half as much again


class Step(NamedTuple):
    """What a record comes to: a question, a lesson, both in one row, or nothing for the model."""

    id: str
    offset: int
    time: float
    flags: int
    held: int  # examples that wait for labels after this step
    expired: int  # examples and early labels that it displaced
    delay: float  # of a late label, in seconds
    row: Row | None
    remark: dict[str, Any] | None  # `fields` for its labelset, or the `reason` that it was rejected


def key_of(id: str) -> int:
    return xxh3_64_intdigest(id.encode()) >> 64 - KEY_BITS
