"""A task: one agent's stage on one partition, with its transactions and snapshots."""

import logging
import math
import threading
import time
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import cast

from isoup.learners.errors import UserError
from isoup.pipelines.runtime import recovery
from isoup.pipelines.runtime.agents import Agent
from isoup.pipelines.runtime.inbox import OnePartition
from isoup.pipelines.runtime.lessons import INTAKE_BYTES, Intake
from isoup.pipelines.runtime.log import Batch, Identity, Interrupted, Place, Reader, Writer
from isoup.pipelines.runtime.lookback import Lookback
from isoup.pipelines.runtime.progress import Progress, last_progress, progress_output
from isoup.pipelines.runtime.replay import Replay
from isoup.pipelines.runtime.snapshots import write_snapshot
from isoup.pipelines.stages.contract import Message, Output
from isoup.pipelines.stages.learn import Learn

PREVIEW_SECONDS = 3
LESSON_SECONDS = 0.5  # between an idle task's looks at the shared lessons
YOUNG_OFFSETS = 1000
MAX_STEP = 1_000_000
SNAPSHOT_AGE_SECONDS = 300  # retention must not delete the input that a replay needs
SNAPSHOT_BYTES_A_SECOND = 100e6  # a rough cost, to weigh against that of a replay
REPLAY_SECONDS = (1.0, 4.0)  # a snapshot is due when a replay costs 20 times as much, within these bounds

# Python runs one thread at a time anyway, and stages that take turns spend less than ones that contend.
INTERPRETER = threading.Lock()

logger = logging.getLogger(__name__)


class Task:
    """After any exception the stage may be ahead of the log, so the task must be thrown away."""

    def __init__(self, agent: Agent, partition: int, reader: Reader, turn: AbstractContextManager) -> None:
        """Work that takes CPU time and memory is done within `turn`."""
        self.agent, self.partition, self.reader, self.turn = agent, partition, reader, turn
        self.name = f"{agent.name}[{partition}]"
        self.progress = Progress("", "", 0, 0)
        self.busy_seconds = 0.0  # CPU time of the last step
        self._replay_seconds = 0.0
        self._snapshot_by = math.inf
        self._preview_at = 0.0
        self._unreported = True  # whether the stage may have changed since its last preview

    @property
    def offsets(self) -> dict[Place, int]:
        """The next input offset, as committed."""
        return {(self.agent.source, self.partition): self.progress.offset}

    @property
    def idle_seconds(self) -> float | None:
        """Until a step is due even without input; None is never."""
        now = time.monotonic()
        due = min(
            self._snapshot_by if self.progress.unsaved else math.inf,
            self._preview_at if self._unreported else math.inf,
            now + LESSON_SECONDS if self.progress.lessons else math.inf,
        )
        return None if due == math.inf else max(due - now, 0.0)

    @property
    def step_limit(self) -> int:
        """Of messages. A young model gains most from the others' lessons, so it takes them often."""
        young = self.progress.lessons and self.progress.offset < YOUNG_OFFSETS
        return max(self.progress.offset // 8, 4) if young else MAX_STEP

    def intake(self, size: int) -> OnePartition:
        return OnePartition((self.agent.source, self.partition), self.progress.offset, size)

    def open(self, writer: Writer) -> None:
        """Go on from the last commit. Opened again, a task keeps its stage if that commit is its own."""
        self.writer = writer
        agent, started = self.agent, time.monotonic()
        stored = self.reader.bounds(agent.state_topic, self.partition)
        found = last_progress(self.reader, agent.state_topic, self.partition, stored)
        identity = self.reader.identify(agent.source)
        offsets = self.reader.bounds(agent.source, self.partition)
        if found is None:
            self._begin(identity, offsets)
            return
        recovery.check_identity(agent, agent.source, Identity(found.topic_id, found.partitions), identity)
        lost = recovery.check_input(agent, agent.source, recovery.needs(found), offsets)
        kept = found == self.progress
        faithful = kept or self._restore(found, stored, offsets.start)
        progress = replace(found, writer=uuid.uuid4().hex, offset=max(found.offset, offsets.start))
        progress = self._join_lessons(replace(progress, gone=self._lookback.gone))
        if self.stage.update_settings() or lost or not faithful or progress.lessons_id != found.lessons_id:
            self._checkpoint([], progress)
        else:
            self._commit([], progress)
        if lost:
            logger.warning(f"{self.name} skips {lost:,} deleted offsets of {agent.source}")
        if found.snapshot and kept:
            logger.info(f"{self.name} keeps its state, at offset {found.offset}")
        elif found.snapshot:
            work = f"restored {found.snapshot.size / 1e6:.1f} MB and replayed {found.records} records"
            logger.info(f"{self.name} {work} in {time.monotonic() - started:.2f} s, at offset {found.offset}")

    def _restore(self, found: Progress, stored: range, first: int) -> bool:
        """Whether the stage is the very one that was committed."""
        self.stage = recovery.load(self.agent, self.partition, self.reader, found, stored)
        replay = Replay(self.agent, self.partition, self.reader, self.stage)
        self._lookback = replay.run(found, stored, first)
        for topic in replay.losses:
            if not self.agent.skip_lost:
                raise UserError(f"records of topic {topic} were deleted while still needed; {recovery.SKIP}")
            logger.warning(f"{self.name} goes on without deleted records of {topic}")
        self._replay_seconds, self._snapshot_by = 0.0, 0.0 if found.unsaved else math.inf
        self._unreported = True
        return not replay.losses

    def _join_lessons(self, progress: Progress) -> Progress:
        """A sharing stage begins at the start of the lessons topic, and so it does of one made again."""
        if not (isinstance(self.stage, Learn) and self.stage.shares):
            return progress
        topic = self.agent.stream.lessons
        if not (identity := self.reader.existing([topic]).get(topic)):
            raise UserError(f"topic {topic} does not exist; `isoup topics` prints how to make it")
        if identity.topic_id == progress.lessons_id:
            return progress
        return replace(progress, lessons_id=identity.topic_id, lessons=[0] * progress.partitions)

    def _begin(self, identity: Identity, offsets: range) -> None:
        agent, offset = self.agent, offsets.start
        recovery.check_new(agent, self.partition, self.reader)
        if offset:
            logger.warning(
                f"{self.name} starts at offset {offset}; {agent.source} no longer has earlier ones"
            )
        self.stage = agent.stage(self.partition)
        self.stage.fetch = self._lookback = Lookback(self.reader, agent.source, self.partition, offset)
        self.stage.begin()
        self._checkpoint([], self._join_lessons(Progress(uuid.uuid4().hex, *identity, offset, gone=offset)))

    def step(self, batch: Batch | None = None) -> None:
        """Commit the batch's outputs with the new progress, and do what is due."""
        before = self.progress
        batch = batch or Batch((), before.offset, before.offset)
        if batch.start != before.offset:
            raise Interrupted(f"got a batch from offset {batch.start} at offset {before.offset}")
        with self.turn, nullcontext() if self.stage.parallel else INTERPRETER:
            shared = self._shared()  # only now: more may have come during the wait for the turn
            outputs = self._process(
                [each for part in shared.values() for each in part.messages], batch.messages
            )
            preview, checksum = self._preview()
        outputs += preview
        after = replace(self._advanced(batch, shared), preview=checksum, gone=self._lookback.gone)
        if after.gone != before.gone:  # what the stage fetched since its snapshot may have gone too
            self._checkpoint(outputs, after)
            return
        if after.intakes != before.intakes:
            outputs.append(Intake.of(batch.start, shared).output(self.agent.state_topic, before.intakes))
        if outputs or after != before:
            self._commit(outputs, after)
        if after.unsaved:
            self._snapshot_by = min(self._snapshot_by, time.monotonic() + SNAPSHOT_AGE_SECONDS)
            low, high = REPLAY_SECONDS
            costly = self._replay_seconds > min(max(20 * self._snapshot_seconds(), low), high)
            if costly or time.monotonic() >= self._snapshot_by:
                self._checkpoint([], after)

    def _shared(self) -> Mapping[int, Batch]:
        """The other partitions' new lessons."""
        starts = {number: at for number, at in enumerate(self.progress.lessons) if number != self.partition}
        batches = self.reader.news(self.agent.stream.lessons, starts, INTAKE_BYTES) if starts else {}
        if any(batch.start != starts[number] for number, batch in batches.items()):
            logger.warning(f"{self.name} misses lessons that were deleted from {self.agent.stream.lessons}")
        return batches

    def _advanced(self, batch: Batch, shared: Mapping[int, Batch]) -> Progress:
        before = self.progress
        if not before.snapshot:
            return replace(before, offset=batch.end)
        after = replace(
            before,
            offset=batch.end,
            records=before.records + len(batch.messages),
            lessons=[
                shared[number].end if number in shared else at for number, at in enumerate(before.lessons)
            ],
            intakes=before.intakes + any(part.messages for part in shared.values()),
        )
        # If only markers have passed, the snapshot still holds.
        return after if after.unsaved else replace(after, snapshot=replace(before.snapshot, offset=batch.end))

    def _process(self, lessons: Sequence[Message], messages: Sequence[Message]) -> list[Output]:
        started = time.thread_time()
        if lessons:
            cast(Learn, self.stage).take_shared(lessons)
        taught = time.thread_time()
        outputs = list(self.stage.process(messages)) if messages else []
        self.busy_seconds = time.thread_time() - taught
        self._replay_seconds += self.busy_seconds + taught - started
        self._unreported |= bool(messages)
        return outputs

    def _preview(self) -> tuple[list[Output], int]:
        """The stage's preview if that is due and differs from the last, and the checksum of the newer."""
        if not self._unreported or time.monotonic() < self._preview_at:
            return [], self.progress.preview
        self._unreported = False
        outputs = [output._replace(pairs=list(output.pairs)) for output in self.stage.preview()]
        checksum = zlib.crc32(b"".join(value or b"" for output in outputs for _, value in output.pairs))
        if not outputs or checksum == self.progress.preview:
            return [], self.progress.preview
        self._preview_at = time.monotonic() + PREVIEW_SECONDS
        return outputs, checksum

    def save(self, final: bool) -> None:
        """Leave nothing to replay; in a rebalance, only if that is quicker than the replay."""
        if final:  # no next owner may come to report the last change
            self._preview_at = 0.0
            self.step()
        if self.progress.unsaved and (final or self._replay_seconds >= self._snapshot_seconds()):
            self._checkpoint([], self.progress)

    def _snapshot_seconds(self) -> float:
        return self.progress.snapshot.size / SNAPSHOT_BYTES_A_SECOND if self.progress.snapshot else 0.0

    def _checkpoint(self, outputs: list[Output], progress: Progress) -> None:
        """Compaction drops the older snapshot, so the new one commits with progress that points to it."""
        topic = self.agent.state_topic
        if not self.stage.stateful:
            self._commit(outputs, progress)
            return
        start = self.reader.end(topic, self.partition)
        with self.turn:
            snapshot, records = write_snapshot(self.stage.state(), start, progress.offset, progress.snapshot)
            progress = replace(progress, records=0, intakes=0, snapshot=snapshot)
            self._commit([Output(topic, records), *outputs], progress)
        self._replay_seconds, self._snapshot_by = 0.0, math.inf

    def _commit(self, outputs: Iterable[Output], progress: Progress) -> None:
        self.writer.commit(chain(outputs, [progress_output(self.agent.state_topic, progress)]))
        self.progress = progress
