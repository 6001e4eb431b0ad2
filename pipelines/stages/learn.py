"""The learn stage: examples in, scored rows and rejects out."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from isoup.learners.arrays import part
from isoup.learners.contract import State
from isoup.learners.join.steps import Event
from isoup.learners.model import Model, saved_settings
from isoup.learners.model_file import read_model
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.settings import HoldSettings, ModelSettings
from isoup.learners.sharing import Outbox
from isoup.pipelines.stages.contract import CHUNK_BYTES, Message, Output, Stage
from isoup.pipelines.stages.recent import RecentMessages
from isoup.pipelines.stages.rejects import RejectWatch, rejection
from isoup.producers.record import BadRecord, parse

# Headers from the route stage. Retention goes by Kafka's own timestamp, so an old one cannot be copied.
TIME = "isoup-time"
REJECTED = "isoup-rejected"
MAX_TIME = 2**53
RECENT_BYTES = 8 << 20  # of a stream's input, kept so that labels which come soon need no fetch

ADVICE = "For records in your own JSON, keep them in your topic and pass --input-topic and the field options."


class LearnTopics(NamedTuple):
    examples: str
    scored: str
    rejected: str
    lessons: str = ""


@dataclass(frozen=True)
class LearnSettings:
    model: ModelSettings | None  # None takes whatever the snapshot holds
    hold: HoldSettings | None = None
    warm_start: Path | None = None
    partitions: int = 1  # of the stream
    separate: bool = False  # whether a new stream's partitions keep their lessons to themselves
    explain: bool = False


class Learn(Stage):
    stateful = True

    def __init__(self, topics: LearnTopics, settings: LearnSettings, partition: int) -> None:
        self.topics, self.settings, self.partition = topics, settings, partition
        self.watch = RejectWatch(topics.examples, ADVICE)
        self.seconds = self.learner_seconds = 0.0
        self.recent = RecentMessages()
        self.outbox = Outbox(max(settings.partitions, 2))

    @property
    def shares(self) -> bool:
        """Whether it exchanges lessons with the other partitions; a stream stays as it was made."""
        return self.prequential.taught is not None

    def process(self, messages: Sequence[Message]) -> Iterator[Output]:
        reasons: dict[int, str] = {}
        forwarded: dict[int, Output] = {}
        started, join = time.thread_time(), self.prequential.join
        join.examples.fetch = self._examples if self.fetch else None
        self.prequential.explains = self.settings.explain
        self.recent.add(messages)
        for scored in self.prequential.process(self._events(messages, forwarded)):
            self.learner_seconds += scored.seconds
            reasons |= scored.refusals
            yield Output(self.topics.scored, [(None, chunk) for chunk in scored.to_chunks(CHUNK_BYTES)])
        if taught := self.prequential.taught:
            yield Output(
                self.topics.lessons, [(None, lines) for lines in chunked(self.outbox.lessons(taught))]
            )
            taught.clear()
        self.recent.trim(RECENT_BYTES // self.settings.partitions if join.held.waiting else 0)
        self.seconds += time.thread_time() - started
        self.parallel = self.learner_seconds > self.seconds / 2
        self.watch.note(len(messages), [reasons[offset] for offset in reasons.keys() - forwarded.keys()])
        for message in messages if reasons else ():
            if message.offset in forwarded:
                yield forwarded[message.offset]
            elif reason := reasons.get(message.offset):
                yield rejection(self.topics.rejected, message, reason, self.topics.examples, self.partition)

    def take_shared(self, messages: Sequence[Message]) -> None:
        """Learn what other partitions wrote to the lessons topic."""
        self.prequential.learn_shared(
            line for message in messages for line in (message.value or b"").splitlines()
        )

    def _events(self, messages: Sequence[Message], forwarded: dict[int, Output]) -> Iterator[Event]:
        for message in messages:
            offset, milliseconds = message.offset, message.timestamp
            if pairs := message.headers:
                headers = dict(pairs)
                if (stated := headers.get(TIME)) and stated.isdigit():
                    milliseconds = min(int(stated[:20]), MAX_TIME)
                if REJECTED in headers:
                    forwarded[offset] = self._forward(message, headers)
                    reason = (headers.get("reason") or b"rejected")[:2000].decode(errors="replace")
                    yield offset, milliseconds / 1000, reason
                    continue
            yield offset, milliseconds / 1000, self._record(offset, message.value)

    def _record(self, offset: int, value: bytes | None) -> Record | str:
        """Or why it is rejected."""
        try:
            record = parse(value, self.prequential.model.settings.task)
        except BadRecord as error:
            return str(error)
        if "id" not in record:
            record["id"] = f"{self.partition}-{offset}"
        return record

    def _examples(self, offsets: Sequence[int]) -> dict[int, Record]:
        """Those whose labels have come."""
        messages = self.recent.find(offsets)
        if self.fetch and (older := [offset for offset in offsets if offset not in messages]):
            messages |= self.fetch(older)
        records = {offset: self._record(offset, message.value) for offset, message in messages.items()}
        return {offset: record for offset, record in records.items() if isinstance(record, dict)}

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
        if self.settings.partitions > 1 and not self.settings.separate:
            self.prequential.taught = []

    def state(self) -> State:
        return self.prequential.state()

    def load(self, state: State) -> None:
        then, now = saved_settings(part("model", state)), self.settings.model
        settings = now and replace(
            now,
            threshold=then.threshold,
            max_mb=then.max_mb,
            known_labels={},
            only_known_labels=then.only_known_labels,
        )
        self.prequential = Prequential.restore(state, settings)

    def update_settings(self) -> bool:
        model, now, hold = self.prequential.model, self.settings.model, self.settings.hold
        changeable = attrgetter("threshold", "max_mb", "only_known_labels")
        if not now or (
            (changeable(now), hold) == (changeable(model.settings), self.prequential.hold)
            and model.labels.has(now.known_labels)
        ):
            return False
        state = {name: array.copy() for name, array in self.state().items()}
        self.prequential = Prequential.restore(state, now, hold)
        return True


def chunked(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk, size = list[bytes](), 0
    for line in lines:
        if chunk and size + len(line) > CHUNK_BYTES:
            yield b"\n".join(chunk)
            chunk, size = [], 0
        chunk.append(line)
        size += len(line) + 1
    if chunk:
        yield b"\n".join(chunk)
