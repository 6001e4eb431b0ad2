"""Whole workers on a backlog of 20NG, exactly-once, beside `replay` and Quix Streams + Vowpal Wabbit.

A worker's time runs from its first assignment until no agent lags, so start-up does not count.
"""

import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Seconds, parser, print_table, rate, text_set, timed, typical
from benchmarks.rig import Rig, cpu_seconds, local_rig, output_of
from isoup.learners.records import Record, without_truth
from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.replay import send
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.pipelines.cli.terminal import compile_kernels, result_of, say
from isoup.pipelines.runtime.kafka.cluster import QUIET
from isoup.pipelines.runtime.kafka.local.process import Child
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.producers.replay import replay
from isoup.producers.source import delay_labels
from tests.fixtures.guarantee import Probe
from tests.fixtures.kafka import read_json
from tests.fixtures.workers import peak_megabytes

CASES = {"1": (1, 1), "2": (1, 2), "2x2": (2, 2), "32": (1, 32), "tickets": (1, 1)}  # workers, partitions


class Run(NamedTuple):
    name: str
    rows: int
    seconds: Seconds
    megabytes: float | None = None
    f1: float | None = None


def follow(children: list[Child], first_line: str, done: Callable[[], bool]) -> tuple[Seconds, float]:
    """Their time from `first_line` until `done()`, and the largest peak memory."""
    before = {}
    while len(before) < len(children):
        for child in children:
            if child not in before and first_line in output_of(child):
                before[child] = cpu_seconds(child), time.perf_counter()
        time.sleep(0.003)
    while all(map(output_of, children)) and not done():
        time.sleep(0.1)
    cpu = sum(cpu_seconds(child) - start for child, (start, _) in before.items())
    wall = time.perf_counter() - min(start for _, start in before.values())
    megabytes = max(peak_megabytes(child.process.pid) for child in children)
    for child in children:
        child.stop(patience=30)  # so that a worker writes its last report
    return Seconds(cpu, wall), megabytes


def run_workers(rig: Rig, stream: Stream, count: int, partitions: int, rows: int, *options: str) -> Run:
    """`options` may name an input topic, last."""
    routes = {"route": options[-1]} if options else {}
    caught_up = partial(Probe(rig.cluster, stream).caught_up, **routes)
    seconds, megabytes = follow(
        [rig.worker(stream, *options) for _ in range(count)], "has partitions", caught_up
    )
    result = result_of({each["partition"]: each for each in read_json(rig.cluster, stream.metrics)}.values())
    assert result["examples"] == (-(-rows // 10) if options else rows)
    name = f"{count} worker{'s' * (count > 1)}, {partitions} partition{'s' * (partitions > 1)}"
    return Run(name, rows, seconds, megabytes, result["measures"]["f1_micro"])


def run_tickets(rig: Rig, rows: list[Record], peer_python: Path | None) -> Iterator[Run]:
    """Raw text on the user's topic, each row untagged at first and one in ten tagged 1,000 rows later."""
    stream, topic = rig.stream(1), rig.stream(1).examples
    tickets = [dict(row) if at % 10 == 0 else without_truth(row) for at, row in enumerate(rows)]
    replay(delay_labels(tickets, 1000), {**rig.cluster.confluent(), "logger": QUIET}, topic, 1)
    run = run_workers(rig, stream, 1, 1, len(rows), "--text-field", "text", "--input-topic", topic)
    yield run._replace(name="Tickets: 1 worker")
    labels = sorted({label for row in rows for label in row["labels"]})
    for hold in ("state", "memory") if peer_python else ():
        run = run_peer(rig, [peer_python, "quix_tickets.py", topic, hold, *labels], hold, len(rows))
        yield run._replace(name=f"Tickets: {run.name}, held in {hold}")


def run_peer(rig: Rig, command: list, group: str, rows: int) -> Run:
    """`command` is its Python, its program, its topic and any further arguments."""
    python, program, topic, *more = command
    probe, program = Probe(rig.cluster, Stream(topic.partition(".")[0])), Path(__file__).with_name(program)
    # -P keeps this folder, whose modules have common names, off the peer's path.
    peer = Child([python, "-P", program, rig.cluster.brokers, topic, *more], rig.log())
    rig.stack.callback(peer.stop)
    ends = probe.ends(topic)
    seconds, megabytes = follow(
        [peer], "consuming", lambda: probe.group_offsets(f"examples.{group}", topic) == ends
    )
    report = read_json(rig.cluster, f"{topic}.{group}.metrics")[-1]
    return Run("Quix Streams + Vowpal Wabbit", rows, seconds, megabytes, report["f1_micro"])


def run_case(rig: Rig, case: str, arguments: Namespace) -> Iterator[Run]:
    peer_python = arguments.peer_python
    if case == "tickets":
        yield from run_tickets(
            rig, text_set(arguments.data_dir / "text", arguments.tickets, None), peer_python
        )
        return
    source = SourceOptions(data_dir=arguments.data_dir, repeat=arguments.passes).open(arguments.dataset)
    workers, partitions = CASES[case]
    stream = rig.stream(partitions)
    seconds, counts = timed(lambda: send(source, rig.cluster, stream, partitions))
    if case == "1":
        yield Run("`replay`, file to acknowledged", counts.rows, seconds)
        if peer_python:
            yield run_peer(rig, [peer_python, "quix_peer.py", stream.examples], "peer", counts.rows)
    yield run_workers(rig, stream, workers, partitions, counts.rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--passes", type=int, default=10, help="over the dataset, in each backlog")
    options.add_argument("--dataset", default="20ng")
    options.add_argument("--tickets", default="goemotions", help="a set of raw texts, in the folder text")
    options.add_argument(
        "--cases", nargs="+", choices=CASES, default=list(CASES), help="[workers x] partitions"
    )
    options.add_argument(
        "--peer-python", type=Path, help="a Python with quixstreams, vowpalwabbit and orjson"
    )
    arguments = options.parse_args()
    compile_kernels(ModelSettings())
    by_name = defaultdict(list)
    with local_rig() as rig:
        for case in arguments.cases * arguments.repeats:
            for run in run_case(rig, case, arguments):
                say(f"{run.name}: {rate(run.rows, run.seconds.cpu)} rows per CPU-second")
                by_name[run.name].append((run.seconds, run))
    runs = [run._replace(seconds=seconds) for seconds, run in map(typical, by_name.values())]
    print_table(
        f"Through Kafka: {arguments.dataset}, and tickets of {arguments.tickets}",
        ["", "rows per CPU-second", "rows per second", "peak MB", "micro-F1"],
        [
            (name, rate(rows, seconds.cpu), rate(rows, seconds.wall), mb and f"{mb:.0f}", f1 and f"{f1:.3f}")
            for name, rows, seconds, mb, f1 in runs
        ],
    )


if __name__ == "__main__":
    main()
