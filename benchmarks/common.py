"""Arguments, datasets, clocks and tables for the benchmarks."""

import argparse
import lzma
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import orjson
from tabulate import tabulate

from isoup.learners.records import Record, Schema
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers.datasets import Dataset

TEXT_SETS = ("20ng", "enron", "imdb", "ohsumed", "slashdot", "tmc")


class Seconds(NamedTuple):
    cpu: float
    wall: float


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data-dir", type=Path, help="the folder of the public datasets")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each measurement; the median counts")
    return parser


def load(name: str, data_dir: Path | None, **options: Any) -> tuple[Schema, list[Record]]:
    source = SourceOptions(data_dir=data_dir, **options).open(name)
    return source.schema, list(source.examples())


def text_set(folder: Path, name: str, rows: int | None = None) -> list[Record]:
    """The first rows of a set of raw texts."""
    (path,) = folder.glob(f"{name}.jsonl*")
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    return [row | {"id": str(row["id"])} for row in map(orjson.loads, data.splitlines()[:rows])]


def as_text(record: Record) -> Record:
    """An example's feature names, joined by spaces, as its text."""
    if "features" not in record:
        return record
    return {"id": record["id"], "text": " ".join(record["features"]), "labels": record["labels"]}


def labels_come_last(dataset: Dataset) -> bool:
    """As in Mulan's files, which have an XML file; MEKA's have them first."""
    return any(file.endswith(".xml") for file in dataset.files)


def cpu_time() -> float:
    """Of this process and the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work: Callable[[], Any]) -> tuple[Seconds, Any]:
    cpu, wall = cpu_time(), time.perf_counter()
    result = work()
    return Seconds(cpu_time() - cpu, time.perf_counter() - wall), result


def typical(runs: Iterable[tuple[Seconds, Any]]) -> tuple[Seconds, Any]:
    """The median times, and the last result."""
    times, results = zip(*runs, strict=True)
    return Seconds(*map(median, zip(*times, strict=True))), results[-1]


def repeated(repeats: int, work: Callable[[], Any]) -> tuple[Seconds, Any]:
    return typical(timed(work) for _ in range(repeats))


def in_turn(repeats: int, *contestants: Callable[[], tuple[Seconds, Any]]) -> list[tuple[Seconds, Any]]:
    """Each one's typical run. They alternate, so that a slow spell of the machine falls on all.

    A turn repeats a short run for a tenth of a second.
    """
    runs: list[list[tuple[Seconds, Any]]] = [[] for _ in contestants]
    for _ in range(repeats):
        for own, contestant in zip(runs, contestants, strict=True):
            spent = 0.0
            while spent < 0.1:
                own.append(contestant())
                spent += own[-1][0].wall
    return list(map(typical, runs))


def isoup(*arguments: object, **options: Any) -> str:
    """What the command prints."""
    command = [sys.executable, "-m", "isoup", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        raise SystemExit(result.stderr)
    return result.stdout


def rate(rows: int, seconds: float) -> str:
    """Rows a second, to three digits."""
    return f"{float(f'{rows / seconds:.3g}'):,.0f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n{tabulate(rows, header, 'github', disable_numparse=True)}", flush=True)
