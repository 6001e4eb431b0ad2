"""The route stage: the user's records in, example records out, each in the partition of its id."""

from dataclasses import dataclass

from isoup.learners.records import Record, has_content, is_edit, truth_of
from isoup.learners.settings import Task
from isoup.pipelines.stages.contract import Message, Output
from isoup.pipelines.stages.learn import REJECTED, TIME
from isoup.pipelines.stages.rejects import RejectWatch, rejection
from isoup.producers.fields import Mapping
from isoup.producers.partitioning import partition_for
from isoup.producers.record import BadRecord, encode


@dataclass(frozen=True)
class RouteSettings:
    examples: str
    partitions: int  # of `examples`
    mapping: Mapping
    task: Task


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

    def record(self, partition: int, message: Message) -> Record | None:
        record = self.settings.mapping.example(message.key, message.value, self.settings.task)
        if record is None:  # such as a deletion
            return None
        if "id" not in record:
            record["id"] = f"{partition}-{message.offset}"
        elif has_content(record) and (truth_of(record) is not None or is_edit(record)):
            record["hold"] = True  # the same ticket may come again, and is then no new example
        return record


class RouteLabels(Route):
    def record(self, partition: int, message: Message) -> Record | None:
        return self.settings.mapping.label(message.key, message.value, self.settings.task)
