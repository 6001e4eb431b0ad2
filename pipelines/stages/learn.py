"""The learn stage: examples in, scored rows and rejects out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from isoup.learners.arrays import part
from isoup.learners.contract import State
from isoup.learners.evaluation.prequential import Event, Prequential
from isoup.learners.model import Model, saved_settings
from isoup.learners.model_file import read_model
from isoup.learners.settings import HoldSettings, ModelSettings
from isoup.pipelines.stages.contract import CHUNK_BYTES, Message, Output, Stage
from isoup.pipelines.stages.rejects import RejectWatch, rejection
from isoup.producers.record import BadRecord, parse

# Headers from the route stage. Retention goes by Kafka's own timestamp, so an old one cannot be copied.
TIME = "isoup-time"
REJECTED = "isoup-rejected"
MAX_TIME = 2**53

ADVICE = "For records in your own JSON, keep them in your topic and pass --input-topic and the field options."


class LearnTopics(NamedTuple):
    examples: str
    scored: str
    rejected: str


@dataclass(frozen=True)
class LearnSettings:
    model: ModelSettings | None  # None takes whatever the snapshot holds
    hold: HoldSettings | None = None
    warm_start: Path | None = None


class Learn(Stage):
    stateful = True

    def __init__(self, topics: LearnTopics, settings: LearnSettings, partition: int) -> None:
        self.topics, self.settings, self.partition = topics, settings, partition
        self.watch = RejectWatch(topics.examples, ADVICE)
        self.seconds = self.learner_seconds = 0.0

    def process(self, messages: Sequence[Message]) -> Iterator[Output]:
        reasons: dict[int, str] = {}
        forwarded: dict[int, Output] = {}
        started = time.thread_time()
        for scored in self.prequential.process(self._events(messages, reasons, forwarded)):
            self.learner_seconds += scored.seconds
            reasons |= scored.refusals
            yield Output(self.topics.scored, [(None, chunk) for chunk in scored.to_chunks(CHUNK_BYTES)])
        self.seconds += time.thread_time() - started
        self.parallel = self.learner_seconds > self.seconds / 2
        self.watch.note(len(messages), list(reasons.values()))
        for message in messages if reasons or forwarded else ():
            if reason := reasons.get(message.offset):
                yield rejection(self.topics.rejected, message, reason, self.topics.examples, self.partition)
            elif message.offset in forwarded:
                yield forwarded[message.offset]

    def _events(
        self, messages: Sequence[Message], reasons: dict[int, str], forwarded: dict[int, Output]
    ) -> Iterator[Event]:
        task = self.prequential.model.settings.task
        for message in messages:
            offset, milliseconds, record = message.offset, message.timestamp, None
            if pairs := message.headers:
                headers = dict(pairs)
                if (stated := headers.get(TIME)) and stated.isdigit():
                    milliseconds = min(int(stated[:20]), MAX_TIME)
                if REJECTED in headers:
                    forwarded[offset] = self._forward(message, headers)
                    yield offset, milliseconds / 1000, None
                    continue
            try:
                record = parse(message.value, task)
                if "id" not in record:
                    record["id"] = f"{self.partition}-{offset}"
            except BadRecord as error:
                reasons[offset] = str(error)
            yield offset, milliseconds / 1000, record

    def _forward(self, message: Message, headers: dict[str, bytes | None]) -> Output:
        """A record that the route stage rejected. It passes through here so that the metrics count it."""
        output = rejection(self.topics.rejected, message, "", self.topics.examples, self.partition)
        names = dict.fromkeys([*dict(output.headers), "key_length", "length"])
        origin = {name: value[:2000] for name in names if (value := headers.get(name))}
        return output._replace(headers=list((dict(output.headers) | origin).items()))

    def begin(self) -> None:
        settings, path = self.settings.model or ModelSettings(), self.settings.warm_start
        model = read_model(path, settings) if path else Model(settings)
        self.prequential = Prequential(model, self.settings.hold or HoldSettings())

    def state(self) -> State:
        return self.prequential.state()

    def load(self, state: State) -> None:
        then, now = saved_settings(part("model", state)), self.settings.model
        settings = now and replace(now, threshold=then.threshold, max_mb=then.max_mb)
        self.prequential = Prequential.restore(state, settings)

    def update_settings(self) -> bool:
        then, now, hold = self.prequential.model.settings, self.settings.model, self.settings.hold
        if not now or (now.threshold, now.max_mb, hold) == (
            then.threshold,
            then.max_mb,
            self.prequential.hold,
        ):
            return False
        state = {name: array.copy() for name, array in self.state().items()}
        self.prequential = Prequential.restore(state, now, hold)
        return True
