"""Bringing a stage back to where its progress record stands: the snapshot, then a silent replay."""

from collections import deque

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.agents import Agent
from isoup.pipelines.runtime.log import Identity, Reader
from isoup.pipelines.runtime.progress import DamagedStateError, Progress
from isoup.pipelines.runtime.snapshots import read_snapshot
from isoup.pipelines.stages.contract import Stage

AFRESH = (
    "use another --stream, or start afresh with `isoup reset` (`isoup model export` saves the model first)"
)


def start_over(agent: Agent) -> str:
    """What to do when an agent's offsets no longer fit its input."""
    if agent.reads_users_topic:
        return "use another --stream, or start afresh with `isoup reset --routes`"
    return AFRESH


def check_identity(agent: Agent, before: Identity, now: Identity) -> None:
    if now.topic_id != before.topic_id:
        raise UserError(
            f"topic {agent.source} was deleted and made again, or is not the one that this stream has read, "
            f"so its offsets mean nothing here; {start_over(agent)}"
        )
    if now.partitions != before.partitions:
        advice = "restart the workers" if agent.reads_users_topic else f"ids now reach other models; {AFRESH}"
        raise UserError(
            f"topic {agent.source} went from {before.partitions} to {now.partitions} partitions; {advice}"
        )


def check_input(agent: Agent, progress: Progress, offsets: range) -> int:
    """Refuse an input that lacks offsets that are still needed, or with `skip_lost` count them."""
    if offsets.stop < progress.offset:
        raise UserError(
            f"topic {agent.source} ends at offset {offsets.stop}, but was read up to {progress.offset}, "
            f"so Kafka has lost records; {start_over(agent)}"
        )
    needed = progress.snapshot.offset if progress.snapshot else progress.offset
    if offsets.start > needed and not agent.skip_lost:
        raise UserError(
            f"offsets {needed} to {offsets.start - 1} of topic {agent.source} were deleted while still "
            "needed; raise its retention, and start a worker once with --skip-lost to go on without them"
        )
    return max(offsets.start - needed, 0)


def load(agent: Agent, partition: int, reader: Reader, progress: Progress, stored: range) -> Stage:
    """The stage as of its snapshot. `stored` are the offsets of the state partition."""
    stage = agent.stage(partition)
    if not stage.stateful:
        return stage
    if not progress.snapshot:
        raise DamagedStateError("the progress record names no snapshot")
    state = read_snapshot(reader, agent.state_topic, partition, stored, progress.snapshot)
    try:
        stage.load(state)
    except UserError as error:
        raise UserError(f"{error}; restart with the stream's own options, or {AFRESH}") from None
    except (ValueError, TypeError, LookupError) as error:
        raise DamagedStateError(f"the snapshot cannot be loaded: {error!r:.100}") from None
    return stage


def replay(
    agent: Agent, partition: int, reader: Reader, progress: Progress, stage: Stage, first: int
) -> None:
    """Take again what the snapshot lacks, from offset `first` at the earliest, and drop the outputs."""
    if not progress.snapshot or not progress.records:
        return
    count = 0
    offsets = range(max(progress.snapshot.offset, first), progress.offset)
    for messages in reader.read(agent.source, partition, offsets):
        deque(stage.process(messages), maxlen=0)
        count += len(messages)
    if count != progress.records and first <= progress.snapshot.offset:
        raise UserError(
            f"offsets {offsets.start} to {offsets.stop - 1} of topic {agent.source} held {progress.records} "
            f"records and now hold {count}; the topic must not be compacted; {AFRESH}"
        )
