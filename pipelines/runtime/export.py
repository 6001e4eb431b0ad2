"""A stream's model, read without disturbing its workers."""

import logging
from contextlib import closing
from dataclasses import replace
from typing import cast

from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.settings import ModelSettings
from isoup.pipelines.runtime import recovery
from isoup.pipelines.runtime.agents import learn_agent
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.runtime.log import Interrupted, MissingTopic, Reader
from isoup.pipelines.runtime.progress import DamagedStateError, Progress, last_progress
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.replay import Replay
from isoup.pipelines.runtime.routing.options import mapping_of, stored_options
from isoup.pipelines.stages.learn import Learn, LearnSettings
from isoup.producers.fields import Mapping

logger = logging.getLogger(__name__)


def read_model_from_stream(
    cluster: Cluster, stream: Stream, partition: int = 0, settings: ModelSettings | None = None
) -> Model:
    """The partition's model as of its last commit. Only a learner of the user's own needs `settings`."""
    with closing(KafkaReader(cluster, stream.group("reader"))) as reader:
        return ModelFollower(reader, stream, partition, settings).latest()


def read_mapping(cluster: Cluster, stream: Stream) -> Mapping | None:
    """The field options of a stream that reads the user's topics."""
    with closing(KafkaReader(cluster, stream.group("reader"))) as reader:
        try:
            options = stored_options(reader, stream)
        except Interrupted as error:
            raise UserError(str(error)) from None
    return None if options is None else mapping_of(options)


class ModelFollower:
    """A partition's model, brought up to its last commit at each call. It may change in place."""

    def __init__(
        self, reader: Reader, stream: Stream, partition: int = 0, settings: ModelSettings | None = None
    ) -> None:
        self.reader, self.partition = reader, partition
        self.agent = learn_agent(stream, LearnSettings(settings))
        self._reached: tuple[Learn, Progress] | None = None

    @property
    def progress(self) -> Progress | None:
        """The commit that the last model stands for."""
        return self._reached[1] if self._reached else None

    def latest(self) -> Model:
        name = self.agent.stream.name
        try:
            count = self.reader.identify(self.agent.state_topic).partitions
            if not 0 <= self.partition < count:
                raise UserError(f"stream {name} has partitions 0 to {count - 1}, not {self.partition}")
            try:
                return self._advance().prequential.model
            except DamagedStateError:  # a worker may have replaced the snapshot meanwhile
                return self._advance().prequential.model
        except MissingTopic as error:
            raise UserError(f"stream {name} has no model: {error}") from None
        except Interrupted as error:
            raise UserError(str(error)) from None

    def _advance(self) -> Learn:
        agent, partition, reader = self.agent, self.partition, self.reader
        stored = reader.bounds(agent.state_topic, partition, committed=True)
        progress = last_progress(reader, agent.state_topic, partition, stored)
        if progress is None:
            raise UserError(f"no worker has run partition {partition} of stream {agent.stream.name} yet")
        reached, self._reached = self._reached, None  # a failure would leave the stage between two commits
        if reached and same_snapshot(reached[1], progress):
            stage, done = reached[0], reached[1] if reached[1].unsaved else None
        else:
            stage, done = cast(Learn, recovery.load(agent, partition, reader, progress, stored)), None
        # A stream that cannot go on is just when its model is wanted, so take what there is.
        if progress.unsaved and progress != done:
            source = reader.existing([agent.source]).get(agent.source)
            same = source and source.topic_id == progress.topic_id
            offsets, needed = (
                reader.bounds(agent.source, partition) if same else range(0),
                recovery.needs(progress),
            )
            if offsets.start > needed.start or offsets.stop < needed.stop:
                logger.warning(
                    f"the model lacks its last {progress.records:,} records: {agent.source} has lost them"
                )
                return stage
            replay = Replay(agent, partition, reader, stage)
            replay.run(progress, stored, offsets.start, done)
            for topic in replay.losses:
                logger.warning(f"the model lacks some of its last lessons: {topic} has lost them")
        self._reached = stage, progress
        return stage


def same_snapshot(one: Progress, other: Progress) -> bool:
    """Markers move a snapshot's offset on, and leave its chunks as they are."""
    first, second = (each.snapshot and replace(each.snapshot, offset=0) for each in (one, other))
    return first == second
