"""A task: one agent's stage on one partition, with its transactions and snapshots."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain

from isoup.pipelines.runtime import recovery
from isoup.pipelines.runtime.agents import Agent
from isoup.pipelines.runtime.log import Batch, Identity, Interrupted, Reader, Writer
from isoup.pipelines.runtime.progress import PROGRESS_KEY, Progress, last_progress
from isoup.pipelines.runtime.snapshots import write_snapshot
from isoup.pipelines.stages.contract import Message, Output

PREVIEW_SECONDS = 3
SNAPSHOT_AGE_SECONDS = 300  # retention must not delete the input that a replay needs
SNAPSHOT_BYTES_A_SECOND = 100e6  # a rough cost, to weigh against that of a replay
REPLAY_SECONDS = (1.0, 4.0)  # a snapshot is due when a replay costs 20 times as much, within these bounds

# Python runs one thread at a time anyway, and stages that take turns spend less than ones that contend.
INTERPRETER = threading.Lock()
LONG_STEP_SECONDS = 0.005  # after a shorter one there is no backlog, and a queue would only add delay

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
        # A route stage keeps nothing by partition, so the user's topic may grow between runs.
        partitions = identity.partitions if agent.reads_users_topic else found.partitions
        recovery.check_identity(agent, Identity(found.topic_id, partitions), identity)
        lost = recovery.check_input(agent, found, offsets)
        kept = found == self.progress
        if not kept:
            self.stage = recovery.load(agent, self.partition, self.reader, found, stored)
            recovery.replay(agent, self.partition, self.reader, found, self.stage, offsets.start)
            self._replay_seconds, self._snapshot_by = 0.0, 0.0 if found.records else math.inf
        self.progress = replace(found, writer=uuid.uuid4().hex, offset=max(found.offset, offsets.start))
        if self.stage.update_settings() or lost:
            self._checkpoint()
        else:
            self._commit([], self.progress)
        if lost:
            logger.warning(f"{self.name} skips {lost:,} deleted offsets of {agent.source}")
        if found.snapshot and kept:
            logger.info(f"{self.name} keeps its state, at offset {found.offset}")
        elif found.snapshot:
            work = f"restored {found.snapshot.size / 1e6:.1f} MB and replayed {found.records} records"
            logger.info(f"{self.name} {work} in {time.monotonic() - started:.2f} s, at offset {found.offset}")

    def _begin(self, identity: Identity, offsets: range) -> None:
        agent, offset = self.agent, offsets.start
        if agent.since is not None and not self._added_later():
            offset = self.reader.offset_at(agent.source, self.partition, agent.since)
        elif offset and not agent.reads_users_topic:
            logger.warning(
                f"{self.name} starts at offset {offset}; {agent.source} no longer has earlier ones"
            )
        self.stage = agent.stage(self.partition)
        self.stage.begin()
        self.progress = Progress(uuid.uuid4().hex, *identity, offset)
        self._checkpoint()

    def _added_later(self) -> bool:
        """Whether the input got this partition after the stream began, so that all of it is new."""
        topic = self.agent.state_topic
        first = last_progress(self.reader, topic, 0, self.reader.bounds(topic, 0, committed=True))
        return first is not None and self.partition >= first.partitions

    def step(self, batch: Batch | None = None) -> None:
        """Commit the batch's outputs with the new progress, and do what is due."""
        before = self.progress
        batch = batch or Batch((), before.offset, before.offset)
        if batch.start != before.offset:
            raise Interrupted(f"got a batch from offset {batch.start} at offset {before.offset}")
        queues = self.busy_seconds > LONG_STEP_SECONDS and not self.stage.parallel
        with self.turn, INTERPRETER if queues else nullcontext():
            outputs = self._process(batch.messages)
        after = replace(before, offset=batch.end)
        if before.snapshot and (batch.messages or before.records):
            after = replace(after, records=before.records + len(batch.messages))
            self._snapshot_by = min(self._snapshot_by, time.monotonic() + SNAPSHOT_AGE_SECONDS)
        elif before.snapshot:  # only markers passed, so the snapshot still holds
            after = replace(after, snapshot=replace(before.snapshot, offset=batch.end))
        if outputs or after != before:
            self._commit(outputs, after)
        low, high = REPLAY_SECONDS
        costly = self._replay_seconds > min(max(20 * self._snapshot_seconds(), low), high)
        if after.records and (costly or time.monotonic() >= self._snapshot_by):
            self._checkpoint()

    def _process(self, messages: Sequence[Message]) -> list[Output]:
        started = time.thread_time()
        outputs = list(self.stage.process(messages)) if messages else []
        self.busy_seconds = time.thread_time() - started
        self._replay_seconds += self.busy_seconds
        if time.monotonic() >= self._preview_at and (preview := list(self.stage.preview())):
            self._preview_at = time.monotonic() + PREVIEW_SECONDS
            outputs += preview
        return outputs

    def save(self, final: bool) -> None:
        """Leave nothing to replay; in a rebalance, only if that is quicker than the replay."""
        if self.progress.records and (final or self._replay_seconds >= self._snapshot_seconds()):
            self._checkpoint()

    def _snapshot_seconds(self) -> float:
        return self.progress.snapshot.size / SNAPSHOT_BYTES_A_SECOND if self.progress.snapshot else 0.0

    def _checkpoint(self) -> None:
        """Compaction drops the older snapshot, so the new one commits with progress that points to it."""
        before, topic = self.progress, self.agent.state_topic
        if not self.stage.stateful:
            self._commit([], before)
            return
        start = self.reader.bounds(topic, self.partition).stop
        with self.turn:
            snapshot, records = write_snapshot(self.stage.state(), start, before.offset, before.snapshot)
            self._commit([Output(topic, records)], replace(before, records=0, snapshot=snapshot))
        self._replay_seconds, self._snapshot_by = 0.0, math.inf

    def _commit(self, outputs: Iterable[Output], progress: Progress) -> None:
        self.writer.commit(
            chain(outputs, [Output(self.agent.state_topic, [(PROGRESS_KEY, progress.encode())])])
        )
        self.progress = progress
