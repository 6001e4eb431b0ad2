"""`isoup worker`."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from learners.errors import UserError
from pipelines.cli.cluster_options import ClusterOptions, Partitions, StreamName
from pipelines.cli.model_options import HoldOptions, ModelOptions
from pipelines.cli.outputs import Top, Window
from pipelines.cli.source_options import FieldOptions
from pipelines.cli.terminal import compile_kernels, printable, say

if TYPE_CHECKING:
    from pipelines.runtime.kafka.topics import Stream


option = partial(typer.Option, rich_help_panel="Your topics")


@dataclass(frozen=True)
class InputOptions:
    input_topic: Annotated[
        str | None, option(metavar="TOPIC", help="Read examples from a topic of yours, in your own JSON.")
    ] = None
    labels_topic: Annotated[
        str | None, option(metavar="TOPIC", help="Read late labels from a topic of their own.")
    ] = None
    start: Annotated[
        str,
        option(
            "--from",
            metavar="earliest|latest|TIME",
            help="Where a new stream starts in your topics. TIME is ISO 8601, in UTC if it has no zone.",
        ),
    ] = "earliest"

    def sources(self, stream: "Stream") -> dict[str, str]:
        """The user's topic for each route agent."""
        given = {"route": self.input_topic, "route-labels": self.labels_topic}
        sources = {agent: topic for agent, topic in given.items() if topic}
        if len(set(sources.values())) < len(sources):
            raise UserError(
                "--labels-topic is the input topic; leave it out, as labels are read from there too"
            )
        own = {
            stream.examples,
            stream.scored,
            stream.predictions,
            stream.labelsets,
            stream.metrics,
            stream.rejected,
        }
        if looped := own.intersection(sources.values()):
            raise UserError(f"{min(looped)} is written by this stream; name a topic of yours")
        if not sources and self.start != "earliest":
            raise UserError("--from applies to your own topics; pass --input-topic too")
        return sources

    def since(self) -> int | None:
        from pipelines.runtime.log import LATEST

        if self.start.lower() in ("earliest", "latest"):
            return LATEST if self.start.lower() == "latest" else None
        try:
            time = datetime.fromisoformat(self.start)
        except ValueError:
            raise UserError(
                f"--from {self.start}: give earliest, latest or a time such as 2026-03-01T09:00Z"
            ) from None
        return max(int(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000), 0)


@dataclass(frozen=True)
class ProcessOptions:
    agents: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            show_default="all",
            help="Some of learn, predictions, labelsets, metrics and route, with commas between.",
        ),
    ] = None
    skip_lost: Annotated[
        bool, typer.Option("--skip-lost", help="Go on even if input was deleted before it was read.")
    ] = False
    health_host: Annotated[str, typer.Option(metavar="HOST", help="Where to serve /healthz and /readyz.")] = (
        "127.0.0.1"
    )
    health_port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="PORT", help="Their port; 0 takes a free one, which is logged."
        ),
    ] = 0

    def chosen(self, routes: list[str]) -> list[str]:
        from pipelines.runtime.kafka.topics import AGENTS

        names = {name.strip().lower() for item in self.agents or () for name in item.split(",")} - {""}
        if unknown := names - {*AGENTS, "route"}:
            raise UserError(f"--agents {min(unknown)}: choose from {', '.join(AGENTS)}, route")
        if "route" in names and not routes:
            raise UserError("--agents route needs --input-topic or --labels-topic")
        return [name for name in (*AGENTS, *routes) if not names or name.split("-")[0] in names]


def worker(
    name: StreamName,
    kafka: ClusterOptions,
    model: ModelOptions,
    hold: HoldOptions,
    inputs: InputOptions,
    fields: FieldOptions,
    process: ProcessOptions,
    partitions: Partitions = None,
    window: Window = 1000,
    top: Top = None,
    warm_start: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="A model file that a new stream's partitions start from."),
    ] = None,
) -> None:
    """Run a stream's agents until stopped. Start more workers, anywhere, to share the work."""
    from pipelines.runtime.kafka.topics import Stream

    stream, settings, cluster = Stream(name), model.settings(), kafka.cluster()
    sources, since, mapping = inputs.sources(stream), inputs.since(), fields.mapping()
    chosen = process.chosen(list(sources))

    from learners.model import Model
    from learners.model_file import read_model
    from pipelines.runtime.agents import learn_agent, output_agents, route_agents
    from pipelines.runtime.kafka.sources import ensure_stream
    from pipelines.runtime.worker import Worker
    from pipelines.stages.learn import LearnSettings
    from pipelines.stages.route import RouteSettings

    start_logging()
    if not sources and fields != FieldOptions():
        say("The field options apply to --input-topic and --labels-topic, so they have no effect here.")
    if "learn" in chosen:  # refuse now a model that could not be made or saved later
        (read_model(warm_start, settings) if warm_start else Model(settings)).state()

    count = ensure_stream(cluster, stream, partitions, sources)
    agents = [
        learn_agent(stream, LearnSettings(settings, hold.settings(), warm_start)),
        *output_agents(stream, window, top),
        *route_agents(stream, sources, RouteSettings(stream.examples, count, mapping, settings.task), since),
    ]
    agents = [replace(agent, skip_lost=process.skip_lost) for agent in agents if agent.name in chosen]

    def prepare() -> None:
        if "learn" in chosen:
            compile_kernels(settings)

    run_and_exit(lambda: Worker(cluster, agents).run(process.health_host, process.health_port, prepare))


def run_and_exit(run: Callable[[], None]) -> None:
    """The Kafka clients' threads would hold up an ordinary exit, for minutes if Kafka is away."""
    import traceback

    from pipelines.runtime.log import Interrupted

    status = 0
    try:
        run()
    except (UserError, Interrupted, OSError) as error:
        say(f"isoup: {error}")
        status = 2
    except BaseException as error:
        traceback.print_exc()
        say(f"isoup: the worker failed: {error!r}")
        status = 1
    sys.stderr.flush()
    os._exit(status)


def start_logging() -> None:
    """Our own lines only: in an outage the libraries log hundreds of errors a second."""
    import logging

    class OneLine(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return printable(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(OneLine("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.CRITICAL, handlers=[handler])
    logging.getLogger("pipelines").setLevel(logging.INFO)
