"""The quality of the tree learners, prequential, with their defaults: the tables of accuracy.md."""

import resource
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import TEXT_SETS, as_text, parser, print_table, rate
from isoup.learners.evaluation.measures import merge
from isoup.learners.evaluation.windows import Report
from isoup.learners.model import Model
from isoup.learners.offline import evaluate, warm_up
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.settings import ModelSettings, Task
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers.datasets import catalogue
from isoup.producers.generate import Drift, GeneratedStream, Shape
from isoup.producers.partitioning import partition_for

OTHER_SETS = ("yeast", "emotions", "scene", "imclef07a", "cal500", "birds", "water-quality", "chd49")
PAPER_LEARNERS = ("isoup-rt", "isoup-mt", "bag-rt", "bag-mt", "htps", "adwin-htps")
ISOUP, PLAIN = ModelSettings(), ModelSettings(parameters={"plain": True})
NO_SPLITS, NO_DRIFT = ModelSettings(parameters={"max_depth": 0}), ModelSettings(parameters={"drift": False})
VERSUS_PLAIN = {"`isoup`": ISOUP, "`plain=true`": PLAIN}

Stream = list[Record]
Reader = Callable[..., Stream]


def read(data_dir: Path | None, name: str, **options: Any) -> Stream:
    """A set that is sorted by label is always shuffled."""
    dataset = catalogue()[name]
    options = {"shuffle": 1 if dataset.sorted else None} | options
    return list(SourceOptions(data_dir=data_dir, **options).open(name, Task(dataset.task)).records())


def run(settings: ModelSettings, records: Iterable[Record], **options: Any) -> Report:
    return evaluate(Prequential(Model(settings)), records, **options)


def measures(settings: ModelSettings, records: Iterable[Record]) -> dict[str, float]:
    return run(settings, records)["total"]["measures"]


def windows(settings: ModelSettings, records: Stream) -> list[Report]:
    reports: list[Report] = []
    run(settings, records, on_report=reports.append)
    return reports


def f1_over(reports: list[Report]) -> float:
    return merge(report["window"] for report in reports)["measures"]["f1_micro"]


def figure(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def compare(
    title: str,
    streams: dict[str, Stream],
    learners: dict[str, ModelSettings],
    shown: Iterable[str] = ("f1_micro",),
) -> None:
    results = {
        name: [measures(each, stream) for stream in streams.values()] for name, each in learners.items()
    }
    rows = [
        [name, key, *(figure(each[key]) for each in row)] for key in shown for name, row in results.items()
    ]
    print_table(title, ["Learner", "Measure", *streams], rows)


def with_labels(records: Stream, change: Callable[[list[Any]], Iterable[Any]]) -> Stream:
    """The stream with its examples' lists of labels changed."""
    labels = iter(change([record["labels"] for record in records if "labels" in record]))
    return [record | {"labels": next(labels)} if "labels" in record else record for record in records]


def file_order(load: Reader) -> None:
    learners = VERSUS_PLAIN | {"`max_depth=0`": NO_SPLITS, "`drift=false`": NO_DRIFT}
    learners["`neighbours=0`"] = ModelSettings(parameters={"neighbours": 0})
    compare("File order", {name: load(name) for name in TEXT_SETS}, learners, ["f1_micro", "ranking_loss"])
    compare("Other sets", {name: load(name) for name in OTHER_SETS}, VERSUS_PLAIN)


def shuffled(load: Reader) -> None:
    streams = {name: load(name, shuffle=1) for name in TEXT_SETS}
    compare("Rows shuffled", streams, VERSUS_PLAIN, ["f1_micro", "ranking_loss"])


def labels_shuffled(load: Reader) -> None:
    """No feature says anything about the labels, so to beat their frequencies would take a leak."""
    order = np.random.default_rng(1).permutation
    streams = {
        name: with_labels(load(name), lambda labels: [labels[row] for row in order(len(labels))])
        for name in TEXT_SETS
    }
    frequencies = ModelSettings("isoup-rt", {"max_depth": 0, "drift": False})
    learners = {"`isoup`": ISOUP, "Label frequencies": frequencies}
    compare("Labels shuffled across rows", streams, learners, ["f1_micro", "ranking_loss"])


def delayed(load: Reader) -> None:
    """The first window is tagged before any label has come, which tests only how a model starts."""
    rows: list[list[str]] = []
    for name, settings in VERSUS_PLAIN.items():
        runs = [windows(settings, load(each, label_delay=1000)) for each in TEXT_SETS]
        rows.append([name, "all", *(figure(f1_over(reports)) for reports in runs)])
        rows.append([name, "after the first 1,000", *(figure(f1_over(reports[1:])) for reports in runs)])
    print_table("Micro-F1 with labels 1,000 rows late", ["Learner", "Rows", *TEXT_SETS], rows)


def raw_text(load: Reader) -> None:
    records = load("20ng")
    compare(
        "20NG as raw text", {"ARFF": records, "Raw text": list(map(as_text, records))}, {"`isoup`": ISOUP}
    )


def moved_labels(records: Stream, start: int) -> Stream:
    """From row `start` on, each label is moved to the next column."""
    names = records[0]["schema"]["labels"]
    following = dict(zip(names, names[1:] + names[:1], strict=True))
    return with_labels(
        records, lambda rows: rows[:start] + [[*map(following.get, row)] for row in rows[start:]]
    )


def drift(load: Reader) -> None:
    def late_f1(settings: ModelSettings, records: Stream) -> tuple[float, list[int]]:
        reports = windows(settings, records)
        alarms = [event["offset"] for report in reports for event in report["drift"]]
        return f1_over(reports[16:18]), alarms

    steady, rows = load("tmc", limit=18_000), []
    learners = {"`isoup`": ISOUP, "`drift=false`": NO_DRIFT, "`isoup-mt`": ModelSettings("isoup-mt")}
    for name, settings in learners.items():
        (usual, _), (moved, alarms) = (
            late_f1(settings, steady),
            late_f1(settings, moved_labels(steady, 14_000)),
        )
        rows.append([name, figure(usual), figure(moved), f"{moved / usual:.0%}", ", ".join(map(str, alarms))])
    title = "TMC, every label moved to the next column from row 14,000: micro-F1 of rows 16,000–18,000"
    print_table(title, ["Learner", "Undisturbed", "Moved", "Kept", "Drift reported at"], rows)


def generated(_: Reader) -> None:
    shapes = {
        "Steady": Shape(),
        "4 regions": Shape(regions=4),
        "4 regions, dense": Shape(regions=4, dense=True, features=50),
        **{f"{kind.name.capitalize()} drift": Shape(drift=kind) for kind in Drift if kind is not Drift.NONE},
        "1,000 labels": Shape(labels=1000, features=5000),
    }
    streams = {name: list(GeneratedStream(shape).records()) for name, shape in shapes.items()}
    compare(
        "Generated streams", streams, VERSUS_PLAIN | {"`max_depth=0`": NO_SPLITS, "`drift=false`": NO_DRIFT}
    )


def partitions(load: Reader) -> None:
    def split(records: Stream, count: int) -> list[Stream]:
        parts: list[Stream] = [[] for _ in range(count)]
        for record in records:
            for part in [parts[partition_for(record["id"], count)]] if "id" in record else parts:
                part.append(record)
        return parts

    def f1(name: str, count: int) -> str:
        total = merge(run(ISOUP, part)["total"] for part in split(load(name), count))
        return figure(total["measures"]["f1_micro"])

    rows = [[count, *(f1(name, count) for name in TEXT_SETS)] for count in (1, 4, 16)]
    print_table("Micro-F1 of `isoup` with a model for each partition", ["Partitions", *TEXT_SETS], rows)


def paper(load: Reader) -> None:
    learners = {f"`{name}`": ModelSettings(name, threshold=0.5) for name in PAPER_LEARNERS}
    streams = {name: load(name) for name in TEXT_SETS}
    compare("The paper's methods at threshold 0.5", streams, learners, ["accuracy", "ranking_loss"])


def regression(load: Reader) -> None:
    learners = {f"`{name}`": ModelSettings(name, task=Task.REGRESSION) for name in PAPER_LEARNERS[:4]}
    learners["Running mean"] = ModelSettings("isoup-rt", {"max_depth": 0, "drift": False}, Task.REGRESSION)
    compare(
        "Regression, shuffled", {name: load(name, shuffle=1) for name in ("enb", "wq")}, learners, ["mae"]
    )


def budget(_: Reader, million: int = 10**6) -> None:
    model, rows = Model(ISOUP), []
    largest = 0.0

    def weigh(report: Report) -> None:
        nonlocal largest
        largest = max(largest, report["model_mb"])

    def timed_records() -> Iterator[Record]:
        records = GeneratedStream(Shape(rows=10 * million, new_words=2)).examples()
        for part in range(1, 11):
            started, learning = time.process_time(), model.seconds
            yield from (next(records) for _ in range(million))
            speeds = rate(million, time.process_time() - started), rate(million, model.seconds - learning)
            process_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
            rows.append([part, *speeds, f"{largest:.0f}", f"{process_mb:.0f}"])

    total = evaluate(Prequential(model), timed_records(), 10_000, on_report=weigh)["total"]
    title = f"Ten million rows, two new words in each; micro-F1 {figure(total['measures']['f1_micro'])}"
    header = ["Million", "Rows/s CPU, all told", "Learner alone", "Largest model, MB", "Largest process, MB"]
    print_table(title, header, rows)


SECTIONS = (
    file_order,
    shuffled,
    labels_shuffled,
    delayed,
    raw_text,
    drift,
    generated,
    partitions,
    paper,
    regression,
)


def main() -> None:
    sections = {section.__name__.replace("_", "-"): section for section in (*SECTIONS, budget)}
    options = parser(__doc__)
    options.add_argument(
        "--table", action="append", choices=sections, help="repeatable; default: all but budget"
    )
    arguments = options.parse_args()
    load = cache(partial(read, arguments.data_dir))
    warm_up(ISOUP)
    for section in map(sections.__getitem__, arguments.table) if arguments.table else SECTIONS:
        section(load)


if __name__ == "__main__":
    main()
