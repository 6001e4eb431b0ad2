"""Sending an amendment to every partition of a stream, and seeing it through."""

import time
from collections.abc import Iterator
from contextlib import closing

from isoup.learners.records import Amendment
from isoup.pipelines.runtime.kafka.admin import topic_configs
from isoup.pipelines.runtime.kafka.topics import DAY, ROUTE, Stream, plan_topics
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.progress import last_progress, last_routing
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.writer import KafkaWriter
from isoup.pipelines.stages.contract import Output
from isoup.producers.record import encode

POLL_SECONDS = 0.2


def send(reader: KafkaReader, stream: Stream, amendment: Amendment) -> dict[int, int]:
    """In one transaction. Returns, by partition, an offset that a task has reached once it has applied it."""
    partitions, value = range(reader.identify(stream.examples).partitions), encode({"amend": amendment})
    try:
        with closing(KafkaWriter(reader, stream, "amend", 0, stream.examples)) as writer:
            writer.commit(Output(stream.examples, [(None, value)], (), partition) for partition in partitions)
    except Interrupted as error:
        raise Interrupted(f"the amendment reached all partitions or none: {error}") from None
    return dict(reader.ends(stream.examples, partitions, committed=False))


def unrouted(reader: KafkaReader, stream: Stream) -> Iterator[str]:
    """Again and again, a topic of the user's whose present records an amendment would overtake."""
    if not reader.existing([stream.state(ROUTE)]):
        return
    routing = last_routing(reader, stream.state(ROUTE), committed=True)
    for role, position in routing.positions.items() if routing else ():
        ends = reader.ends(position.topic, range(reader.identify(position.topic).partitions), committed=True)
        while routing and any(
            end > (routing.positions[role].offset(each) or 0) for each, end in ends.items()
        ):
            yield position.topic
            time.sleep(POLL_SECONDS)
            routing = last_routing(reader, stream.state(ROUTE), committed=True)


def lagging(reader: KafkaReader, stream: Stream, offsets: dict[int, int]) -> Iterator[list[int]]:
    """Again and again, the partitions whose learn task has yet to reach its offset, until there are none."""
    topic = stream.state("learn")

    def behind(partition: int) -> bool:
        try:
            progress = last_progress(
                reader, topic, partition, reader.bounds(topic, partition, committed=True)
            )
        except Interrupted:
            return True
        return progress is None or progress.offset < offsets[partition]

    waiting = [*offsets]
    while waiting := [*filter(behind, waiting)]:
        yield waiting
        time.sleep(POLL_SECONDS)


def remaining_copies(reader: KafkaReader, stream: Stream) -> Iterator[str]:
    """Where an erased record, or what was said of it, is still to be found."""
    names = [topic.name for topic in plan_topics(stream, 2)]
    existing = reader.admin.list_topics(timeout=10).topics
    for name, config in topic_configs(reader.admin, [name for name in names if name in existing]).items():
        if name == stream.state("learn"):
            yield f"{name}: in older snapshots, until Kafka compacts them, usually within hours"
        elif config["cleanup.policy"] == "delete" and name != stream.metrics:
            days = (int(config["retention.ms"]) + int(config["segment.ms"])) / DAY
            lasting = int(config["retention.ms"]) < 0
            yield f"{name}: {'for good' if lasting else f'for up to {days:g} days after it was written'}"
    yield "your own topics, and model files that were saved before now: until you delete them"
