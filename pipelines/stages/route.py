"""The route stage: the user's records in, example records out, each in the partition of its id."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from isoup.learners.records import Record, has_content, says_something
from isoup.learners.settings import Task
from isoup.pipelines.stages.contract import Message, Output
from isoup.pipelines.stages.learn import REJECTED, TIME
from isoup.pipelines.stages.rejects import RejectWatch, rejection
from isoup.producers.fields import KEY, Mapping
from isoup.producers.partitioning import partition_for
from isoup.producers.record import BadRecord, encode


@dataclass(frozen=True)
class RouteSettings:
    examples: str
    partitions: int  # of `examples`
    mapping: Mapping
    task: Task
    decode: Callable[[bytes | None], Any] | None = None  # by a Schema Registry


class Route:
    """For all partitions of one topic, whose messages come one by one, in turn with the other topic's."""

    def __init__(self, settings: RouteSettings, source: str) -> None:
        self.settings, self.source = settings, source
        self.watch = RejectWatch(source, "`isoup worker --help` lists the field options.")
        self._seen = 0
        self._reasons: list[str] = []

    def route(self, partition: int, message: Message) -> Output | None:
        topic, partitions = self.settings.examples, self.settings.partitions
        time = [(TIME, b"%d" % message.timestamp)] if message.timestamp >= 0 else []
        self._seen += 1
        try:
            if not (record := self.record(partition, message)):
                return None
            key = record["id"]
            return Output(topic, [(key, encode(record))], time, partition_for(key, partitions))
        except BadRecord as error:
            self._reasons.append(str(error))
            copy = rejection(topic, message, str(error), self.source, partition)
            return copy._replace(
                headers=[*copy.headers, *time, (REJECTED, b"")], partition=partition % partitions
            )

    def end_batch(self) -> None:
        self.watch.note(self._seen, self._reasons)
        self._seen, self._reasons = 0, []

    def decoded(self, message: Message) -> tuple[Any, Any]:
        """The key and the value. A key is decoded only if the id is taken from it."""
        key, value, decode = message.key, message.value, self.settings.decode
        for name, frame in message.headers:  # a schema may be named there, in place of a prefix
            if name == "__key_schema_id" and frame and key is not None:
                key = frame + key
            elif (
                name == "__value_schema_id" and frame and value is not None and (decode or value[:1] != b"{")
            ):
                value = frame + value
        if not decode:
            return key, value
        document = decode(value)
        bare = document is not None and not isinstance(document, dict) and not (value or b"").startswith(b"{")
        return decode(key) if bare or (self.settings.mapping.id or "").startswith(KEY) else key, document

    def record(self, partition: int, message: Message) -> Record | None:
        record = self.settings.mapping.example(*self.decoded(message), self.settings.task)
        if record is None:  # such as a deletion
            return None
        if "id" not in record:
            record["id"] = f"{partition}-{message.offset}"
        elif says_something(record) and has_content(record):
            record["hold"] = True  # the same ticket may come again, and is then no new example
        return record


class RouteLabels(Route):
    def record(self, partition: int, message: Message) -> Record | None:
        return self.settings.mapping.label(*self.decoded(message), self.settings.task)
