"""The progress record, which a task keeps in its partition of `NAME.state.AGENT`."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import orjson

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.log import Reader

FORMAT = 1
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

    def encode(self) -> bytes:
        return orjson.dumps({"format": FORMAT} | vars(self))


def decode_progress(value: bytes | None) -> Progress:
    try:
        values = orjson.loads(value or b"")
        if (version := values.pop("format")) != FORMAT:
            raise UserError(
                f"its state has format {version!r:.20}, and this isoup reads {FORMAT}; upgrade it"
            )
        if values["snapshot"] is not None:
            values["snapshot"] = checked(Snapshot, values["snapshot"])
        return checked(Progress, values)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise DamagedStateError("the progress record cannot be read") from None


def checked(kind: type[Plain], values: dict[str, Any]) -> Plain:
    for field in fields(kind):  # type: ignore[arg-type]
        value = values[field.name]
        if not isinstance(value, field.type) or (field.type is int and not 0 <= value < 2**63):  # type: ignore[arg-type]
            raise ValueError(field.name)
    return kind(**values)


def last_progress(reader: Reader, topic: str, partition: int, offsets: range) -> Progress | None:
    """The last committed one among `offsets`, searching back in growing steps."""
    stop, span = offsets.stop, 4
    while stop > offsets.start:
        start = max(stop - span, offsets.start)
        lists = reader.read(topic, partition, range(start, stop))
        values = [message.value for messages in lists for message in messages if message.key == PROGRESS_KEY]
        if values:
            return decode_progress(values[-1])
        stop, span = start, span * 8
    if 0 < offsets.start < offsets.stop:
        raise DamagedStateError(f"records were deleted from {topic}")
    return None
