"""Whole commands, from the start of the process to its end, on a small and a large input."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.common import isoup, parser, print_table, repeated, timed
from benchmarks.rig import Rig, local_rig
from benchmarks.tickets import SIZES, tickets, write_files
from tests.fixtures.guarantee import Probe

# Later ones use the files of earlier ones.
ON_FILES = [
    "generate rows.arff --rows {rows} --labels {labels}",
    "convert rows.arff",
    "convert tickets.jsonl",
    "convert tickets.csv",
    "convert tickets.parquet",
    "evaluate rows.arff",
    "evaluate tickets.csv --save model",
    "predict model tickets.csv",
    "predict model tickets.csv --explain --limit 500",
    "model show model",
    "amend model --erase t1 --yes --accept-loss",
    "amend model --rename tag1=first --yes",
    "crossval tickets.csv",
    "compare rows.arff --learner isoup --learner isoup-mt",
    "condense rows.arff -o few.arff --limit 20000",
]
ON_STREAMS = [
    "monitor --once",
    "model export -o exported",
    "amend --rename tag1=first --yes",
]


def on_files(folder: Path, rows: int, labels: int) -> Iterator[tuple[str, float]]:
    for command in ON_FILES:
        arguments = command.format(rows=rows, labels=labels).split()
        yield command.partition(" --rows")[0], timed(partial(isoup, *arguments, cwd=folder))[0].wall


def on_streams(rig: Rig, folder: Path) -> Iterator[tuple[str, float]]:
    stream = rig.stream(1)

    def run(command: str, named: bool = True) -> tuple[str, float]:
        arguments = [*command.split(), "--brokers", rig.cluster.brokers, *["--stream", stream.name] * named]
        return command, timed(partial(isoup, *arguments, cwd=folder))[0].wall

    yield run("replay tickets.csv")
    worker = rig.worker(stream).ready()
    Probe(rig.cluster, stream).catch_up(600)
    yield from map(run, ON_STREAMS)
    worker.terminate()
    yield run("topics")
    yield run("reset --all --yes")
    yield run("run tickets.csv", named=False)


def each_command(rig: Rig, rows: int, labels: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        write_files(tickets(rows, labels), folder := Path(name))
        return dict([*on_files(folder, rows, labels), *on_streams(rig, folder)])


def first_steps(data_dir: Path | None, repeats: int) -> Iterator[list[str]]:
    data = ["--data-dir", data_dir] if data_dir else []
    commands = [["--help"], ["evaluate", "enron"], ["evaluate", "imdb"], ["run"], ["run", "20ng"]]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, _ = timed(partial(isoup, "run", env=environment))
        yield ["`isoup run`, nothing compiled", f"{cold.wall:.1f}", f"{cold.cpu:.1f}"]
        for command in commands:
            work = partial(isoup, *command, *(data if command[1:] else []), env=environment)
            seconds, _ = repeated(repeats, work)
            yield [f"`isoup {' '.join(command)}`", f"{seconds.wall:.2f}", f"{seconds.cpu:.2f}"]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--part", action="append", choices=["first", "each"], help="by default, both")
    arguments = options.parse_args()
    parts = arguments.part or ["first", "each"]
    if "first" in parts:
        table = list(first_steps(arguments.data_dir, arguments.repeats))
        print_table("First steps", ["Command", "Wall seconds", "CPU seconds"], table)
    if "each" in parts:
        with local_rig() as rig:
            _, small, large = (each_command(rig, *SIZES[size]) for size in ("small", *SIZES))  # one compiles
        table = [[f"`{name}`", f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small]
        print_table("Each command, in wall seconds", ["", *SIZES], table)


if __name__ == "__main__":
    main()
