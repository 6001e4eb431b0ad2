"""Streams of several partitions in one worker, beside one partition: their F1, speed and memory.

`accuracy` takes about four minutes, and `cost` about two for each repeat.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.common import parser, print_table, rate
from benchmarks.rig import Rig, local_rig
from benchmarks.worker import follow
from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.replay import send
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.pipelines.cli.terminal import compile_kernels, result_of, say
from isoup.pipelines.runtime.kafka.topics import Stream
from tests.fixtures.guarantee import Probe
from tests.fixtures.kafka import read_json

LIVE_RATE = 100  # rows a second
SEPARATE = ("--separate-models",)
COSTS = {"1": (1, ()), "4, sharing": (4, ()), "32, separate models": (32, SEPARATE)}


def f1_of(rig: Rig, stream: Stream, rows: int) -> float:
    result = result_of({each["partition"]: each for each in read_json(rig.cluster, stream.metrics)}.values())
    assert result["examples"] == rows
    return result["measures"]["f1_micro"]


def accuracy(rig: Rig, options: SourceOptions, file: str, partitions: int, *more: str) -> float:
    """Only shared lessons follow the clock, so any other stream is sent at once."""
    stream = rig.stream(partitions)
    worker = rig.worker(stream, *more).ready()
    live = LIVE_RATE if partitions > 1 and not more else None
    counts = send(options.open(file), rig.cluster, stream, partitions, live)
    probe = Probe(rig.cluster, stream)
    probe.catch_up()
    worker.terminate()
    probe.settle()
    say(f"{file}, {partitions} partitions {' '.join(more)}: F1 {(f1 := f1_of(rig, stream, counts.rows)):.3f}")
    return f1


def accuracies(rig: Rig, data_dir: Path | None, files: list[str], rows: int) -> Iterator[list[str]]:
    options = SourceOptions(data_dir=data_dir, limit=rows)
    for file in files:
        path = str(data_dir / file) if data_dir and "." in file else file
        cases = [(1,), (4,), (16,), (4, *SEPARATE)]
        yield [Path(file).name, *(f"{accuracy(rig, options, path, *case):.3f}" for case in cases)]


def cost(rig: Rig, options: SourceOptions, partitions: int, more: tuple[str, ...]) -> list[float]:
    """Rows, CPU seconds, seconds, peak megabytes and F1."""
    stream = rig.stream(partitions)
    rows = send(options.open("20ng"), rig.cluster, stream, partitions).rows
    seconds, megabytes = follow(
        [rig.worker(stream, *more)], "has partitions", Probe(rig.cluster, stream).caught_up
    )
    say(f"{partitions} partitions: {rate(rows, seconds.cpu)} rows per CPU-second, {megabytes:.0f} MB")
    return [rows, *seconds, megabytes, f1_of(rig, stream, rows)]


def costs(rig: Rig, options: SourceOptions, repeats: int) -> Iterator[list[str]]:
    runs = [[cost(rig, options, *case) for case in COSTS.values()] for _ in range(repeats)]
    typical = [[median(figures) for figures in zip(*own, strict=True)] for own in zip(*runs, strict=True)]
    for name, (rows, cpu, wall, megabytes, f1) in zip(COSTS, typical, strict=True):
        ratio = f"{cpu / typical[0][1]:.2f} ×"
        yield [name, rate(rows, cpu), ratio, rate(rows, wall), f"{megabytes:.0f}", f"{f1:.3f}"]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--part", action="append", choices=["accuracy", "cost"], help="by default, both")
    options.add_argument(
        "--files",
        nargs="+",
        default=["text/cooking.jsonl.xz", "text/goemotions.jsonl.xz", "text/reuters.jsonl.xz"],
        help="for accuracy: names of datasets, or paths within --data-dir",
    )
    options.add_argument("--rows", type=int, default=3000, help="of each of those files")
    options.add_argument("--passes", type=int, default=10, help="over 20NG, in each backlog")
    arguments = options.parse_args()
    parts = arguments.part or ["accuracy", "cost"]
    compile_kernels(ModelSettings())
    with local_rig() as rig:
        if "accuracy" in parts:
            print_table(
                f"Micro-F1 of the first {arguments.rows:,} rows, live at {LIVE_RATE} a second",
                ["", "1 partition", "4", "16", "4, separate models"],
                list(accuracies(rig, arguments.data_dir, arguments.files, arguments.rows)),
            )
        if "cost" in parts:
            backlog = SourceOptions(data_dir=arguments.data_dir, repeat=arguments.passes)
            print_table(
                f"One worker on a fully labelled backlog: 20NG, {arguments.passes} times",
                ["Partitions", "rows per CPU-second", "CPU a row", "rows per second", "peak MB", "micro-F1"],
                list(costs(rig, backlog, arguments.repeats)),
            )


if __name__ == "__main__":
    main()
