"""`isoup replay`: a file to a stream's input topic."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.cli.cluster_options import ClusterOptions, Partitions, StreamName
from isoup.pipelines.cli.source_options import FileArgument, SourceOptions, TaskOption
from isoup.pipelines.cli.terminal import progress_bar, say

if TYPE_CHECKING:
    from isoup.pipelines.runtime.kafka.cluster import Cluster
    from isoup.pipelines.runtime.kafka.topics import Stream
    from isoup.producers.replay import Counts
    from isoup.producers.source import Source


def check_rate(rate: float | None) -> float | None:
    if rate is not None and not rate >= 0.001:
        raise typer.BadParameter("give 0.001 or more")
    return rate


Rate = Annotated[
    float | None, typer.Option(callback=check_rate, show_default="no limit", help="Rows to send a second.")
]


def replay(
    file: FileArgument,
    name: StreamName,
    source_options: SourceOptions,
    cluster_options: ClusterOptions,
    partitions: Partitions = None,
    rate: Rate = None,
    append: Annotated[
        bool, typer.Option("--append", help="Add to a stream that holds records; ids count on.")
    ] = False,
    task: TaskOption = Task.CLASSIFICATION,
) -> None:
    """Send a file's rows to a stream."""
    from isoup.pipelines.runtime.kafka.topics import Stream, ensure_topics

    stream, cluster = Stream(name), cluster_options.cluster()
    source = source_options.open(file, task)
    partitions = ensure_topics(cluster, stream, partitions, input_only=True)
    if append:
        source.first_id = first_free_id(cluster, stream, partitions)
    elif holds_records(cluster, stream):
        raise UserError(f"topic {stream.examples} already holds records; use --append or another --stream")
    with progress_bar() as bar:
        line = bar.add_task("Sending", total=1)

        def show(counts: "Counts") -> None:
            bar.update(line, completed=source.progress, description=f"Sent {counts.rows:,} rows")

        counts = send(source, cluster, stream, partitions, rate, show)
    late = f" and {counts.late_labels:,} late labels" if counts.late_labels else ""
    say(f"Sent {counts.rows:,} rows{late} to {stream.examples}.")


def send(
    source: "Source",
    cluster: "Cluster",
    stream: "Stream",
    partitions: int,
    rate: float | None = None,
    on_progress: Callable[["Counts"], None] | None = None,
) -> "Counts":
    """Replay `source` to the input topic, which must exist. An exception from `on_progress` stops it."""
    from confluent_kafka import KafkaException

    from isoup.pipelines.runtime.kafka.admin import explain
    from isoup.producers.replay import replay

    config = cluster.confluent()
    try:
        return replay(source.records(), config, stream.examples, partitions, rate, on_progress)
    except KafkaException as failure:
        raise explain(failure.args[0], f"write to topic {stream.examples}") from None


def holds_records(cluster: "Cluster", stream: "Stream") -> bool:
    from isoup.pipelines.runtime.log import Interrupted
    from isoup.pipelines.runtime.reader import KafkaReader

    try:
        return any(KafkaReader(cluster, stream.group("replay")).extents(stream.examples))
    except Interrupted as error:
        raise UserError(str(error)) from None


def first_free_id(cluster: "Cluster", stream: "Stream", partitions: int) -> int:
    from confluent_kafka import KafkaException

    from isoup.pipelines.runtime.kafka.admin import explain
    from isoup.producers.history import next_id

    config = {**cluster.confluent(), "group.id": stream.group("replay")}
    try:
        return next_id(config, stream.examples, partitions)
    except KafkaException as failure:
        raise explain(failure.args[0], f"read topic {stream.examples}") from None
