"""A stream's model, read without disturbing its workers."""

import logging
from contextlib import closing
from typing import cast

from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.settings import ModelSettings
from isoup.pipelines.runtime import recovery
from isoup.pipelines.runtime.agents import Agent, learn_agent
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.runtime.log import Interrupted, MissingTopic, Reader
from isoup.pipelines.runtime.progress import DamagedStateError, last_progress
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.routing.options import mapping_of, stored_options
from isoup.pipelines.stages.learn import Learn, LearnSettings
from isoup.producers.fields import Mapping

logger = logging.getLogger(__name__)


def read_model_from_stream(
    cluster: Cluster, stream: Stream, partition: int = 0, settings: ModelSettings | None = None
) -> Model:
    """The partition's model as of its last commit. Only a learner of the user's own needs `settings`."""
    reader = KafkaReader(cluster, stream.group("reader"))
    agent = learn_agent(stream, LearnSettings(settings))
    try:
        count = reader.identify(agent.state_topic).partitions
        if not 0 <= partition < count:
            raise UserError(f"stream {stream.name} has partitions 0 to {count - 1}, not {partition}")
        try:
            return read_model(agent, partition, reader)
        except DamagedStateError:  # a worker may have replaced the snapshot meanwhile
            return read_model(agent, partition, reader)
    except MissingTopic as error:
        raise UserError(f"stream {stream.name} has no model: {error}") from None
    except Interrupted as error:
        raise UserError(str(error)) from None
    finally:
        reader.close()


def read_mapping(cluster: Cluster, stream: Stream) -> Mapping | None:
    """The field options of a stream that reads the user's topics."""
    with closing(KafkaReader(cluster, stream.group("reader"))) as reader:
        try:
            options = stored_options(reader, stream)
        except Interrupted as error:
            raise UserError(str(error)) from None
    return None if options is None else mapping_of(options)


def read_model(agent: Agent, partition: int, reader: Reader) -> Model:
    stored = reader.bounds(agent.state_topic, partition, committed=True)
    progress = last_progress(reader, agent.state_topic, partition, stored)
    if progress is None:
        raise UserError(f"no worker has run partition {partition} of stream {agent.stream.name} yet")
    stage = recovery.load(agent, partition, reader, progress, stored)
    if progress.records:
        # A stream that cannot go on is just when its model is wanted, so take what there is.
        try:
            same = reader.identify(agent.source).topic_id == progress.topic_id
            offsets = reader.bounds(agent.source, partition) if same else range(0)
        except MissingTopic:
            offsets = range(0)
        needed = recovery.needs(progress)
        if offsets.start > needed.start or offsets.stop < needed.stop:
            logger.warning(
                f"the model lacks its last {progress.records:,} records: {agent.source} has lost them"
            )
        else:
            recovery.replay(agent, partition, reader, progress, stage, offsets.start)
    return cast(Learn, stage).prequential.model
