"""The partition of an id: the one that Kafka's Java client, and librdkafka's `murmur2`, give its key."""

from struct import iter_unpack

MIX = 0x5BD1E995
WORD = 0xFFFFFFFF


def partition_for(id: str, partitions: int) -> int:
    return (murmur2(id.encode()) & 0x7FFFFFFF) % partitions if partitions > 1 else 0


def murmur2(key: bytes) -> int:
    whole = len(key) & ~3
    state = 0x9747B28C ^ len(key)
    for (word,) in iter_unpack("<I", key[:whole]):
        word = word * MIX & WORD
        state = (state * MIX ^ (word ^ word >> 24) * MIX) & WORD
    if whole < len(key):
        state = (state ^ int.from_bytes(key[whole:], "little")) * MIX & WORD
    state = (state ^ state >> 13) * MIX & WORD
    return state ^ state >> 15
