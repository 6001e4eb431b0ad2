"""`isoup run`: the whole pipeline on one file, from starting Kafka to the final table."""

import os
import secrets
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isoup.learners.settings import ModelSettings, Task
from isoup.pipelines.cli.broker import STARTING
from isoup.pipelines.cli.cluster_options import ClusterOptions, Partitions, SeparateModels
from isoup.pipelines.cli.model_options import HoldOptions, ModelOptions
from isoup.pipelines.cli.outputs import TOP, Top, Window, top_count
from isoup.pipelines.cli.replay import Rate, send
from isoup.pipelines.cli.signals import unwinding_on_signals
from isoup.pipelines.cli.source_options import FILE_HELP, SourceOptions
from isoup.pipelines.cli.terminal import AsJson, compile_kernels, progress_bar, result_of, say, show_result

if TYPE_CHECKING:
    from isoup.pipelines.monitor.trial import Trial
    from isoup.pipelines.runtime.kafka.cluster import Cluster
    from isoup.pipelines.runtime.kafka.local.process import Child
    from isoup.producers.replay import Counts
    from isoup.producers.source import Source


def run(
    source_options: SourceOptions,
    model: ModelOptions,
    hold: HoldOptions,
    kafka: ClusterOptions,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help=FILE_HELP, show_default="a generated sample")
    ] = None,
    partitions: Partitions = None,
    separate_models: SeparateModels = False,
    rate: Rate = None,
    window: Window = 1000,
    top: Top = TOP,
    as_json: AsJson = False,
) -> None:
    """Run a file through Kafka and a worker, and show the result. Starts Kafka unless --brokers is given."""
    from isoup.pipelines.monitor.trial import Trial
    from isoup.pipelines.runtime.kafka.topics import Stream, ensure_topics

    settings, stream = model.settings(), Stream(f"run-{secrets.token_hex(4)}")
    best = top_count(top)
    with unwinding_on_signals(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="isoup-run-")))
        source = source_options.open(
            write_sample(folder, settings.task) if file is None else file, settings.task
        )
        cluster, broker = prepare(stack, kafka, settings)
        partitions = ensure_topics(cluster, stream, partitions, hold_days=hold.hold_days)
        trial = stack.enter_context(closing(Trial(cluster, stream, partitions)))
        options = {
            **vars(model),
            **vars(hold),
            **vars(kafka),
            "brokers": cluster.brokers,
            "stream": stream.name,
            "separate_models": separate_models,
            "window": window,
            "top": best or "all",
        }
        worker = start_worker(options, folder)
        stack.callback(worker.stop, patience=0 if broker else 10)  # only a lasting cluster needs a snapshot
        trial.processes = ({"the local Kafka": broker} if broker else {}) | {"the worker": worker}
        feed(trial, source, rate)
    if not broker:
        say(f"The topics {stream.prefix}* stay on the cluster.")
    show_result(result_of(report for _, report in sorted(trial.reports.items())), as_json)


def write_sample(folder: Path, task: Task) -> Path:
    from isoup.producers.generate import GeneratedStream, Shape

    GeneratedStream(Shape(task=task)).write(path := folder / "sample.arff")
    return path


def prepare(
    stack: ExitStack, kafka: ClusterOptions, settings: ModelSettings
) -> "tuple[Cluster, Child | None]":
    """The cluster, and its process if it is ours. The kernels compile while it boots."""
    from isoup.pipelines.runtime.kafka.local.broker import LocalBroker

    if kafka.brokers or kafka.kafka_config:
        cluster = kafka.cluster()
        cluster.connect()
        compile_kernels(settings)
        return cluster, None
    broker = stack.enter_context(closing(LocalBroker()))
    with progress_bar() as bar:
        bar.add_task(STARTING, total=None)
        broker.launch()
    compile_kernels(settings)
    broker.wait()
    return broker.cluster, broker.child


def start_worker(options: dict[str, object], folder: Path) -> "Child":
    """It gets these options alone: variables meant for another worker must not redirect this one."""
    from isoup.pipelines.runtime.kafka.local.process import Child

    arguments = [
        f"--{'set' if name == 'assignments' else name.replace('_', '-')}" + f"={value}" * (value is not True)
        for name, given in options.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None and value is not False
    ]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("ISOUP_")}
    variables |= {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(folder)}
    return Child(
        [sys.executable, "-P", "-m", "isoup", "worker", *arguments], folder / "worker.log", variables
    )


def feed(trial: "Trial", source: "Source", rate: float | None) -> None:
    from isoup.learners.evaluation.measures import merge
    from isoup.pipelines.monitor.text import headline

    sent = 0
    with progress_bar() as bar:
        sending = bar.add_task(f"Sending to {trial.stream.name} at {trial.cluster.brokers}", total=1)
        learning = bar.add_task("Starting the worker", total=1)

        def show(counts: "Counts | None" = None) -> None:
            nonlocal sent
            sent = counts.rows if counts else sent
            trial.poll()
            bar.update(sending, completed=source.progress)
            if trial.reports and not bar.disable:
                measures = merge(report["total"] for report in trial.reports.values())["measures"]
                done, name = trial.count("predicted"), headline(measures)
                text = f"Predicted {done:,} of {sent:,} rows, {name} {measures[name] or 0:.3f}"
                bar.update(learning, completed=source.progress * done / max(sent, 1), description=text)

        send(source, trial.cluster, trial.stream, trial.partitions, rate, show)
        trial.finish(show)
