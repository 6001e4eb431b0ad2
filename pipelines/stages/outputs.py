"""The three stages that read `NAME.scored` and write JSON."""

from collections.abc import Iterable, Iterator, Sequence

import orjson

from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.errors import UserError
from isoup.learners.evaluation.answering import labelset_fields, score_objects
from isoup.learners.evaluation.scored import Scored
from isoup.learners.evaluation.windows import Report, Windows
from isoup.learners.settings import Task
from isoup.pipelines.stages.contract import METRICS_VERSION, Message, Output, Stage


def scored_rows(messages: Iterable[Message]) -> Iterator[Scored]:
    for message in messages:
        try:
            yield Scored.from_bytes(message.value or b"")
        except ValueError:
            raise UserError(
                f"the record at offset {message.offset} was not written by the learn agent; "
                "stop whatever else writes to the scored topic, then start afresh with `isoup reset`"
            ) from None


class Answers(Stage):
    """One record for each prediction made, keyed by the example's id."""

    field: bytes

    def __init__(self, topic: str, top: int | None, partition: int) -> None:
        self.topic, self.top = topic, top
        self.template = b'{"id":%%b,"partition":%d,"offset":%%d,"%b":%%b}' % (partition, self.field)

    def process(self, messages: Sequence[Message]) -> Iterator[Output]:
        for scored in filter(self.applies, scored_rows(messages)):
            rows = scored.predicted()
            columns = zip(map(orjson.dumps, rows.ids), rows.offsets.tolist(), self.values(rows), strict=True)
            yield Output(self.topic, zip(rows.ids, list(map(self.template.__mod__, columns)), strict=True))

    def applies(self, rows: Scored) -> bool:
        return True

    def values(self, rows: Scored) -> Iterable[bytes]:
        raise NotImplementedError


class Predictions(Answers):
    field = b"scores"

    def values(self, rows: Scored) -> Iterable[bytes]:
        return score_objects(rows, self.top)


class Labelsets(Answers):
    field = b"labels"

    def applies(self, rows: Scored) -> bool:
        return rows.task is Task.CLASSIFICATION

    def values(self, rows: Scored) -> Iterable[bytes]:
        return labelset_fields(rows)


class Metrics(Stage):
    stateful = True

    def __init__(self, topic: str, stream: str, window: int, partition: int) -> None:
        self.topic, self.window, self.key = topic, window, str(partition)
        self.heading = {"version": METRICS_VERSION, "stream": stream, "partition": partition}
        self.windows = Windows(window)

    def process(self, messages: Sequence[Message]) -> Iterator[Output]:
        for scored in scored_rows(messages):
            yield from map(self._output, self.windows.add(scored))

    def preview(self) -> Iterator[Output]:
        if report := self.windows.preview():
            yield self._output(report)

    def _output(self, report: Report) -> Output:
        return Output(self.topic, [(self.key, orjson.dumps(self.heading | report))])

    def state(self) -> State:
        return {"size": to_array(self.windows.size)} | nest("windows", self.windows.state())

    def load(self, state: State) -> None:
        self.windows = Windows(from_array(state["size"]))
        self.windows.load(part("windows", state))

    def update_settings(self) -> bool:
        before, self.windows.size = self.windows.size, self.window
        return before != self.window
