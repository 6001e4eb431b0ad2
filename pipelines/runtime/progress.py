"""The progress record, which a task keeps in its partition of `NAME.state.AGENT`."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, get_origin

import orjson

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.log import Reader
from isoup.pipelines.stages.contract import Output

FORMAT = 2  # format 1 lacks the fields after `snapshot`, and `Routing`
PROGRESS_KEY = b"progress"

Plain = TypeVar("Plain")


class DamagedStateError(UserError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"its state is damaged ({cause}); start afresh with `isoup reset`")


@dataclass(frozen=True)
class Snapshot:
    start: int  # where its chunks begin in the state partition
    chunks: int
    size: int
    checksum: int
    offset: int  # the first input offset that it does not cover


@dataclass(frozen=True)
class Progress:
    """The last record of every transaction."""

    writer: str  # unique to one opening of a task
    topic_id: str
    partitions: int  # that the input had when the task began
    offset: int  # the next input offset
    records: int = 0  # taken since the snapshot
    snapshot: Snapshot | None = None
    preview: int = 0  # the checksum of the last preview written
    gone: int = 0  # the stage's `fetch` misses input offsets before this one
    lessons_id: str = ""  # of the lessons topic, if the stage shares lessons
    lessons: list[int] = field(default_factory=list)  # the next offset of each of its partitions
    intakes: int = 0  # of those lessons, since the snapshot

    @property
    def unsaved(self) -> bool:
        """Whether there is anything to replay."""
        return bool(self.records or self.intakes)


@dataclass(frozen=True)
class Position:
    """How far a user's topic has been read."""

    topic: str
    topic_id: str
    partitions: int  # that it had when the stream began to read it
    offsets: list[int | None]  # the next of each partition

    def offset(self, partition: int) -> int | None:
        return self.offsets[partition] if partition < len(self.offsets) else None


@dataclass(frozen=True)
class Routing:
    """The route task's progress."""

    positions: dict[str, Position]  # by role; a topic that is no longer read keeps its own
    options: dict[str, Any]


def progress_output(topic: str, progress: Progress | Routing) -> Output:
    return Output(topic, [(PROGRESS_KEY, orjson.dumps({"format": FORMAT} | vars(progress)))])


def decode_progress(value: bytes | None) -> Progress | Routing:
    try:
        values = orjson.loads(value or b"")
        if (version := values.pop("format")) not in (1, FORMAT):
            raise UserError(
                f"its state has format {version!r:.20}, and this isoup reads {FORMAT}; upgrade it"
            )
        if "positions" in values:
            positions = {role: checked(Position, each) for role, each in values["positions"].items()}
            if not all(at is None or is_count(at) for each in positions.values() for at in each.offsets):
                raise ValueError("offsets")
            return checked(Routing, values | {"positions": positions})
        if not all(map(is_count, values.get("lessons", ()))):
            raise ValueError("lessons")
        if values["snapshot"] is not None:
            values["snapshot"] = checked(Snapshot, values["snapshot"])
        return checked(Progress, values)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise DamagedStateError("the progress record cannot be read") from None


def checked(kind: type[Plain], values: dict[str, Any]) -> Plain:
    record = kind(**values)
    for each in fields(kind):  # type: ignore[arg-type]
        value, wanted = getattr(record, each.name), each.type
        wanted = get_origin(wanted) if get_origin(wanted) in (list, dict) else wanted
        if not isinstance(value, wanted) or (isinstance(value, int) and not is_count(value)):  # type: ignore[arg-type]
            raise ValueError(each.name)
    return record


def is_count(value: Any) -> bool:
    return isinstance(value, int) and 0 <= value < 2**63


def last_record(reader: Reader, topic: str, partition: int, offsets: range) -> Progress | Routing | None:
    """The last committed one among `offsets`, searching back in growing steps."""
    stop, span = offsets.stop, 4
    while stop > offsets.start:
        start = max(stop - span, offsets.start)
        lists = reader.read(topic, partition, range(start, stop))
        values = [message.value for messages in lists for message in messages if message.key == PROGRESS_KEY]
        if values:
            return decode_progress(values[-1])
        stop, span = start, span * 8
    if 0 < offsets.start <= offsets.stop:
        raise DamagedStateError(f"records were deleted from {topic}")
    return None


def last_progress(reader: Reader, topic: str, partition: int, offsets: range) -> Progress | None:
    if isinstance(found := last_record(reader, topic, partition, offsets), Routing):
        raise DamagedStateError(f"{topic} holds the route task's progress")
    return found


def last_routing(reader: Reader, topic: str, committed: bool = True) -> Routing | None:
    """None too for a stream of format 1."""
    found = last_record(reader, topic, 0, reader.bounds(topic, 0, committed))
    return found if isinstance(found, Routing) else None
