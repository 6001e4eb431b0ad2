"""What a task needs of Kafka. Tests stand a log in memory behind the same two protocols."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from isoup.pipelines.stages.contract import Message, Output

LATEST = 2**62  # a time after every record's
MESSAGE_OVERHEAD = 200  # bytes that a message in memory is charged beyond its value

Place = tuple[str, int]  # topic and partition


class Interrupted(Exception):  # noqa: N818
    """A fault that a new task gets over: being fenced, a lost connection, a broker that is away."""


class MissingTopic(Interrupted):
    """A broker may be late to hear of a topic, so this is final only if it lasts."""


class Identity(NamedTuple):
    topic_id: str
    partitions: int


class Batch(NamedTuple):
    """Every committed message from offset `start` up to `end`. Markers and aborted records leave gaps."""

    messages: Sequence[Message]
    start: int
    end: int


class Reader(Protocol):
    def identify(self, topic: str) -> Identity: ...

    def existing(self, topics: Iterable[str]) -> Mapping[str, Identity]: ...

    def bounds(self, topic: str, partition: int, committed: bool = False) -> range:
        """The offsets that the partition holds; with `committed`, up to its first open transaction."""

    def end(self, topic: str, partition: int) -> int:
        """The `stop` of its `bounds`."""

    def extents(self, topic: str) -> list[range]:
        """The committed `bounds` of every partition."""

    def group_offsets(self, group: str, topic: str, partitions: Iterable[int] = ()) -> Mapping[int, int]:
        """What a consumer group has published of these partitions, by default of all."""

    def offset_at(self, topic: str, partition: int, milliseconds: int) -> int:
        """Of the first record at or after a time, or else the committed end."""

    def read(self, topic: str, partition: int, offsets: range) -> Iterator[Sequence[Message]]:
        """The committed messages among `offsets`, in lists."""

    def pick(self, topic: str, partition: int, offsets: Sequence[int]) -> Mapping[int, Message]:
        """The messages at these rising offsets. Interrupted if the first has been deleted."""

    def news(self, topic: str, starts: Mapping[int, int], size: int) -> Mapping[int, Batch]:
        """What is at hand of each partition from its start, about `size` bytes in all.

        A batch begins later than asked if records have been deleted.
        """


class Writer(Protocol):
    """Making one fences every earlier writer of its task, and aborts what they left open."""

    def commit(self, outputs: Iterable[Output]) -> None:
        """Write all of `outputs` or none. If it raises, either may be true, and the writer is spent."""

    def close(self) -> None: ...


def size_of(messages: Sequence[Message]) -> int:
    return sum([len(message.value or b"") for message in messages]) + MESSAGE_OVERHEAD * len(messages)


def read_some(reader: Reader, place: Place, offsets: range, size: int) -> Batch:
    """The first of `offsets`, until they have `size` bytes."""
    messages: list[Message] = []
    for more in reader.read(*place, offsets):
        for message in more:
            if size <= 0:
                return Batch(messages, offsets.start, message.offset)
            messages.append(message)
            size -= len(message.value or b"") + MESSAGE_OVERHEAD
    return Batch(messages, offsets.start, offsets.stop)
