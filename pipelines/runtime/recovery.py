"""Bringing a stage back to where its progress record stands: the snapshot, then a silent replay."""

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.agents import Agent, AnyAgent, RouteAgent
from isoup.pipelines.runtime.log import Identity, Reader
from isoup.pipelines.runtime.progress import DamagedStateError, Progress
from isoup.pipelines.runtime.snapshots import read_snapshot
from isoup.pipelines.stages.contract import Stage

AFRESH = (
    "use another --stream, or start afresh with `isoup reset` (`isoup model export` saves the model first)"
)
SKIP = "raise its retention, and start a worker once with --skip-lost to go on without them"
REROUTE = "use another --stream, or start afresh with `isoup reset --all`"


def start_over(agent: AnyAgent) -> str:
    """What to do when an agent's offsets no longer fit its input."""
    if isinstance(agent, RouteAgent):
        return "use another --stream, or start afresh with `isoup reset --routes`"
    return AFRESH


def state_deleted(state_topic: str, what: str, advice: str) -> UserError:
    return UserError(
        f"topic {state_topic} was deleted or emptied, but {what} has been read before, "
        f"so to go on would repeat every answer; {advice}"
    )


def check_new(agent: Agent, partition: int, reader: Reader) -> None:
    """Refuse to begin if the task has run before."""
    published = reader.group_offsets(agent.stream.group(agent.name), agent.source, [partition])
    if reader.end(agent.output, partition) or published.get(partition):
        advice = "use another --stream, or start afresh with `isoup reset`"
        raise state_deleted(agent.state_topic, f"topic {agent.source}", advice)


def check_same_topic(agent: AnyAgent, topic: str, before: str, now: str) -> None:
    if now != before:
        raise UserError(
            f"topic {topic} was deleted and made again, or is not the one that this stream has read, "
            f"so its offsets mean nothing here; {start_over(agent)}"
        )


def check_identity(agent: AnyAgent, topic: str, before: Identity, now: Identity) -> None:
    check_same_topic(agent, topic, before.topic_id, now.topic_id)
    if now.partitions != before.partitions:
        routed = isinstance(agent, RouteAgent)
        advice = "restart the workers" if routed else f"ids now reach other models; {AFRESH}"
        raise UserError(
            f"topic {topic} went from {before.partitions} to {now.partitions} partitions; {advice}"
        )


def needs(progress: Progress) -> range:
    """The input that a recovery reads again."""
    return range(progress.snapshot.offset if progress.snapshot else progress.offset, progress.offset)


def check_input(agent: AnyAgent, topic: str, needed: range, offsets: range) -> int:
    """Refuse an input that lacks offsets that are still needed, or with `skip_lost` count them."""
    if offsets.stop < needed.stop:
        raise UserError(
            f"topic {topic} ends at offset {offsets.stop}, but was read up to {needed.stop}, "
            f"so Kafka has lost records; {start_over(agent)}"
        )
    if offsets.start > needed.start and not agent.skip_lost:
        raise UserError(
            f"offsets {needed.start} to {offsets.start - 1} of topic {topic} were deleted while still "
            f"needed; {SKIP}"
        )
    return max(offsets.start - needed.start, 0)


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
