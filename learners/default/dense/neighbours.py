"""The labels of the recent rows that are most like this one.

Each row is kept as a sketch of small integers, columns taking turns at its buckets, so memory does not grow
with the vocabulary. Each lane finds the best row of every sixteen, which spares a sort.
"""

from typing import NamedTuple

import numpy as np

from isoup.learners.compiling import subroutine
from isoup.learners.trees.lanes import BLOCK, LANES, Lanes, fill, lane, load, store, total, where
from isoup.learners.trees.tables import Array, counter, plain, table, within

BUCKETS = 1024
GROUP = 64  # rows that leave the window together: one cache line of each bucket
UNIT = 127  # the length of a sketch

TABLES = {
    "sketches": plain("i1", "buckets", "window"),
    "remembered": table("window", "blocks", target=BLOCK, error=BLOCK),
    "tickets": plain(
        within("i2", -BUCKETS, BUCKETS), "columns"
    ),  # ±(1 + the bucket), with its sign there; or 0
    "cursor": table("one", slot=counter(), filled=counter(), tickets=counter()),
    "products": plain("i2", "window", saved=False),
    "nearest": table("one", similarity=BLOCK, place=BLOCK, saved=False),
}


class Memory(NamedTuple):
    sketches: Array
    remembered: Array
    tickets: Array
    cursor: Array
    products: Array
    nearest: Array


def window_size(wanted: int, blocks: int, budget: int) -> int:
    row_bytes = BUCKETS + blocks * TABLES["remembered"].dtype.itemsize
    return min(wanted + GROUP - 1, budget // row_bytes) // GROUP * GROUP


@subroutine
def _term(memory: Memory, entries: Array, place: int) -> tuple[Array, np.int16]:
    """The bucket of an entry, by row, and the entry's level in it; which is 0 past the last entry."""
    entry = entries[min(place, len(entries) - 1)]
    ticket = memory.tickets[entry.column] * (place < len(entries))
    level = np.rint(entry.query * np.float32(UNIT * ((ticket > 0) - (ticket < 0))))
    return memory.sketches[max(abs(ticket) - 1, 0)], np.int16(level)


@subroutine
def find_nearest(memory: Memory, entries: Array) -> None:
    """Fill `nearest` with sixteen rows' places and cosines."""
    products = memory.products[: memory.cursor[0].filled]
    products[:] = 0
    for place in range(0, len(entries), 4):  # four at once, which spares loading and storing the products
        one, first = _term(memory, entries, place)
        two, second = _term(memory, entries, place + 1)
        three, third = _term(memory, entries, place + 2)
        four, fourth = _term(memory, entries, place + 3)
        for slot in range(len(products)):
            products[slot] += (
                one[slot] * first + two[slot] * second + three[slot] * third + four[slot] * fourth
            )
    best = places = fill(0.0)
    for start in range(0, len(products), LANES):
        product = load(products[start:])
        places = where(product > best, start, places)
        best = where(product > best, product, best)
    store(memory.nearest[0].similarity, best * (1 / UNIT**2))
    store(memory.nearest[0].place, places)


@subroutine
def vote(memory: Memory, block: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The labels' shares among all sixteen; and, among the very close ones, their shares, the errors that
    were made on them, and how much there is to go by."""
    nearest = memory.nearest[0]
    wide = load(nearest.similarity) * load(nearest.similarity)
    close = wide * wide * wide
    wide_votes = close_votes = errors = fill(0.0)
    for rank in range(min(LANES, len(memory.remembered))):
        row = memory.remembered[int(nearest.place[rank]) + rank, block]
        wide_votes += load(row.target) * lane(wide, rank)
        close_votes += load(row.target) * lane(close, rank)
        errors += load(row.error) * lane(close, rank)
    per_close = 1 / (total(close) + 0.01)
    return (
        wide_votes / (total(wide) + 0.1),
        close_votes * per_close,
        errors * per_close,
        fill(total(close) * per_close),
    )


@subroutine
def remember(memory: Memory, entries: Array) -> int:
    """Sketch the row in place of the oldest. Returns the slot, for its labels."""
    cursor = memory.cursor[0]
    slot = cursor.slot if cursor.slot < len(memory.remembered) else 0
    cursor.slot = slot + 1
    if slot % GROUP == 0:
        cursor.filled = max(cursor.filled, slot + GROUP)
        for bucket in range(BUCKETS):
            for old in range(GROUP):
                memory.sketches[bucket, np.uint64(slot + old)] = 0
    for place, entry in enumerate(entries):
        if not memory.tickets[entry.column]:
            turn, bucket = divmod(cursor.tickets, BUCKETS)
            memory.tickets[entry.column] = -(bucket + 1) if turn % 2 else bucket + 1
            cursor.tickets += 1
        levels, level = _term(memory, entries, place)
        levels[slot] = min(max(levels[slot] + level, -UNIT), UNIT)
    return slot
