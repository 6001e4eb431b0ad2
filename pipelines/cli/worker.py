"""`isoup worker`."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions, Partitions, SeparateModels, StreamName
from isoup.pipelines.cli.model_options import HoldOptions, ModelOptions
from isoup.pipelines.cli.outputs import TOP, Explain, Top, Window, top_count
from isoup.pipelines.cli.source_options import FieldOptions
from isoup.pipelines.cli.terminal import compile_kernels, printable, say
from isoup.pipelines.cli.worker_options import InputOptions, ProcessOptions


def worker(
    name: StreamName,
    kafka: ClusterOptions,
    model: ModelOptions,
    hold: HoldOptions,
    inputs: InputOptions,
    fields: FieldOptions,
    process: ProcessOptions,
    partitions: Partitions = None,
    separate_models: SeparateModels = False,
    window: Window = 1000,
    top: Top = TOP,
    explain: Explain = False,
    warm_start: Annotated[
        Path | None,
        typer.Option(
            metavar="MODEL",
            help="A model file that a new stream's partitions start from. It brings its field options.",
        ),
    ] = None,
) -> None:
    """Run a stream's agents until stopped. Start more workers, anywhere, to share the work."""
    from isoup.pipelines.runtime.kafka.topics import ROUTE, Stream, ensure_topics
    from isoup.pipelines.runtime.memory import share_one_heap

    share_one_heap()
    stream, settings, cluster = Stream(name), model.settings(), kafka.cluster()
    sources, since, mapping = inputs.sources(stream), inputs.since(), fields.mapping()
    best = top_count(top)
    chosen = process.chosen(bool(sources))

    from isoup.learners.model import Model
    from isoup.learners.model_file import read_model
    from isoup.pipelines.runtime.agents import AnyAgent, RouteAgent, learn_agent, output_agents
    from isoup.pipelines.runtime.reader import KafkaReader
    from isoup.pipelines.runtime.routing.options import check_options, stored_options
    from isoup.pipelines.runtime.worker import Worker
    from isoup.pipelines.stages.learn import LearnSettings
    from isoup.pipelines.stages.route import RouteSettings
    from isoup.producers.saved_fields import mapping_for

    start_logging()
    decode = inputs.decoder(cluster)
    if not sources and fields != FieldOptions():
        say("The field options apply to --input-topic and --labels-topic, so they have no effect here.")
    start = read_model(warm_start, settings) if warm_start and (sources or "learn" in chosen) else None
    if "learn" in chosen:  # refuse now a model that could not be made or saved later
        (start or Model(settings)).state()
    mapping = mapping_for(start.featuriser, mapping, topic=True) if start else mapping
    del start

    count = ensure_topics(cluster, stream, partitions, sources=sources.values(), hold_days=hold.hold_days)
    learning = LearnSettings(settings, hold.settings(), warm_start, count, separate_models, explain)
    routing = RouteSettings(stream.examples, count, mapping, settings.task, decode)
    route = RouteAgent(stream, sources, routing, since, inputs.change_fields)
    agents: list[AnyAgent] = [
        learn_agent(stream, learning),
        *output_agents(stream, window, best),
        *([route] if sources else []),
    ]
    agents = [replace(agent, skip_lost=process.skip_lost) for agent in agents if agent.name in chosen]

    def prepare() -> None:
        if "learn" in chosen:
            compile_kernels(settings)

    def run() -> None:
        reader = KafkaReader(cluster, stream.group("reader"))
        # Checked here too, or a worker that stands by would be refused only when it is needed.
        if (sources or ROUTE in chosen) and (stored := stored_options(reader, stream)):
            check_options(stored, route)
        Worker(reader, agents).run(process.health_host, process.health_port, prepare)

    run_and_exit(run)


def run_and_exit(run: Callable[[], None]) -> None:
    """The Kafka clients' threads would hold up an ordinary exit, for minutes if Kafka is away."""
    import traceback

    from isoup.pipelines.runtime.log import Interrupted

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
    logging.getLogger("isoup").setLevel(logging.INFO)
