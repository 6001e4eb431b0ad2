"""The route stage: the user's records in, example records out, each in the partition of its id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from isoup.learners.records import Record, has_content, truth_of
from isoup.learners.settings import Task
from isoup.pipelines.stages.contract import Message, Output, Stage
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


class Route(Stage):
    def __init__(self, settings: RouteSettings, source: str, partition: int) -> None:
        self.settings, self.source, self.partition = settings, source, partition
        self.watch = RejectWatch(source, "`isoup worker --help` lists the field options.")

    def process(self, messages: Sequence[Message]) -> Iterator[Output]:
        topic, partitions, reasons = self.settings.examples, self.settings.partitions, []
        for message in messages:
            time = [(TIME, b"%d" % message.timestamp)] if message.timestamp >= 0 else []
            try:
                if record := self.record(message):
                    key = record["id"]
                    yield Output(topic, [(key, encode(record))], time, partition_for(key, partitions))
            except BadRecord as error:
                reasons.append(str(error))
                copy = rejection(topic, message, str(error), self.source, self.partition)
                headers = [*copy.headers, *time, (REJECTED, b"")]
                yield copy._replace(headers=headers, partition=self.partition % partitions)
        self.watch.note(len(messages), reasons)

    def record(self, message: Message) -> Record | None:
        record = self.settings.mapping.example(message.key, message.value, self.settings.task)
        if "id" not in record:
            record["id"] = f"{self.partition}-{message.offset}"
        elif has_content(record) and truth_of(record) is not None:
            record["hold"] = True  # the same ticket may come again, and is then no new example
        return record


class RouteLabels(Route):
    def record(self, message: Message) -> Record | None:
        return self.settings.mapping.label(message.key, message.value, self.settings.task)
