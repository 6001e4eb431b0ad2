"""Taking again, silently, what a stage's snapshot lacks: its input, and the lessons of other partitions."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import attrgetter
from typing import cast

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.agents import Agent
from isoup.pipelines.runtime.lessons import Intake, read_intakes, taken_again
from isoup.pipelines.runtime.log import Reader
from isoup.pipelines.runtime.lookback import Lookback
from isoup.pipelines.runtime.progress import Progress
from isoup.pipelines.runtime.recovery import AFRESH, needs
from isoup.pipelines.stages.contract import Message, Stage
from isoup.pipelines.stages.learn import Learn

OFFSET = attrgetter("offset")


class Replay:
    def __init__(self, agent: Agent, partition: int, reader: Reader, stage: Stage) -> None:
        self.agent, self.partition, self.reader, self.stage = agent, partition, reader, stage
        self.losses: list[str] = []  # the topics that no longer had all that was needed

    def run(self, progress: Progress, stored: range, first: int, done: Progress | None = None) -> Lookback:
        """Bring the stage to `progress`, from its snapshot or else from `done`, and return its `fetch`.

        `stored` are the offsets of the state partition, and `first` is the input's earliest.
        """
        agent, start = self.agent, done.offset if done else needs(progress).start
        self.stage.fetch = lookback = Lookback(self.reader, agent.source, self.partition, progress.gone)
        intakes = read_intakes(self.reader, agent.state_topic, self.partition, progress, stored)
        pending = deque(self._lessons(progress, intakes[done.intakes if done else 0 :]))
        count, expected = 0, progress.records - (done.records if done else 0)
        offsets = range(max(start, first), progress.offset) if expected else range(0)
        for messages in self.reader.read(agent.source, self.partition, offsets):
            count += len(messages)
            while pending and (cut := bisect_left(messages, pending[0][0], key=OFFSET)) < len(messages):
                self._take(messages[:cut], pending.popleft()[1])
                messages = messages[cut:]
            self._take(messages, ())
        for _, lessons in pending:
            self._take((), lessons)
        if count != expected and first <= start:
            raise UserError(
                f"offsets {start} to {offsets.stop - 1} of topic {agent.source} held {expected} "
                f"records and now hold {count}; the topic must not be compacted; {AFRESH}"
            )
        if lookback.gone != progress.gone:
            self.losses.append(agent.source)
        return lookback

    def _take(self, messages: Sequence[Message], lessons: Sequence[Message]) -> None:
        if messages:
            deque(self.stage.process(messages), maxlen=0)
        if lessons:
            cast(Learn, self.stage).take_shared(lessons)

    def _lessons(self, progress: Progress, intakes: list[Intake]) -> Iterator[tuple[int, list[Message]]]:
        """Each intake's place in the input, and its messages."""
        if not intakes:
            return
        topic, whole = self.agent.stream.lessons, True
        identity = self.reader.existing([topic]).get(topic)
        same = identity and identity.topic_id == progress.lessons_id
        lists = taken_again(self.reader, topic, intakes) if same else repeat(list[Message]())
        for intake, messages in zip(intakes, lists, strict=False):
            whole &= len(messages) == sum(count for *_, count in intake.parts)
            yield intake.offset, messages
        if not whole:
            self.losses.append(topic)
