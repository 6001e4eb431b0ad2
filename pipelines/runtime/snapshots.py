"""A stage's state as Kafka records: a manifest of its arrays, then their bytes in chunks.

Chunks are cut from the arrays and read back into them, so a snapshot takes no second copy of a model.
"""

import math
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners.contract import State
from isoup.pipelines.runtime.log import Reader
from isoup.pipelines.runtime.progress import DamagedStateError, Snapshot
from isoup.pipelines.stages.contract import CHUNK_BYTES

NUMBERS = {np.dtype(code).str: np.dtype(code) for code in "?bBhHiIqQefd"}

Records = Iterator[tuple[bytes, bytes | None]]


def chunk_key(index: int) -> bytes:
    return b"chunk-%d" % index


def pieces(arrays: Iterable[NDArray[Any]]) -> Iterator[memoryview]:
    """An array that is not contiguous is copied a piece at a time; the pieces of any other are views."""
    for array in arrays:
        rows = np.atleast_1d(array)
        row = rows[:1].nbytes
        for start in range(0, rows.nbytes, CHUNK_BYTES):
            first, stop = start // row, -(-(start + CHUNK_BYTES) // row)
            data = np.ascontiguousarray(rows[first:stop]).reshape(-1).view(np.uint8).data
            yield data[start - first * row :][:CHUNK_BYTES]


def write_snapshot(state: State, start: int, offset: int, older: Snapshot | None) -> tuple[Snapshot, Records]:
    """Its description, and its records: the chunks, then a tombstone for each further one of the older."""
    manifest = orjson.dumps({name: (array.dtype.str, array.shape) for name, array in state.items()})
    count, checksum = 1, zlib.crc32(manifest)
    for piece in pieces(state.values()):
        count, checksum = count + 1, zlib.crc32(piece, checksum)
    size = sum(array.nbytes for array in state.values())
    values = chain(
        [manifest], map(bytes, pieces(state.values())), [None] * (older.chunks - count if older else 0)
    )
    records = ((chunk_key(index), value) for index, value in enumerate(values))
    return Snapshot(start, count, size, checksum, offset), records


def read_snapshot(reader: Reader, topic: str, partition: int, stored: range, snapshot: Snapshot) -> State:
    # The chunks are adjacent, but the marker of the transaction before may precede them.
    span = range(max(snapshot.start, stored.start), min(snapshot.start + snapshot.chunks + 2, stored.stop))
    messages = chain.from_iterable(reader.read(topic, partition, span))

    def take(index: int) -> bytes:
        message = next(messages, None)
        if not message or message.key != chunk_key(index) or not message.value:
            raise DamagedStateError("part of the snapshot is missing")
        return message.value

    manifest = take(0)
    try:
        state, checksum = allocate(manifest, snapshot.size), zlib.crc32(manifest)
        for index, piece in enumerate(pieces(state.values()), 1):
            piece[:] = take(index)
            checksum = zlib.crc32(piece, checksum)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, MemoryError):
        raise DamagedStateError("the snapshot does not match its manifest") from None
    if checksum != snapshot.checksum:
        raise DamagedStateError("the snapshot does not match its checksum")
    return state


def allocate(manifest: bytes, size: int) -> State:
    """Arrays to be filled: numbers only, and `size` bytes in all."""
    arrays = {name: (NUMBERS[kind], shape) for name, (kind, shape) in orjson.loads(manifest).items()}
    if sum(kind.itemsize * math.prod(map(int, shape)) for kind, shape in arrays.values()) != size:
        raise ValueError(size)
    return {name: np.empty(shape, kind) for name, (kind, shape) in arrays.items()}
