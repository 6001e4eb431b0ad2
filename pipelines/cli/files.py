"""`isoup convert`, `isoup generate` and `isoup datasets`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.cli.source_options import DataDir, FileArgument, SourceOptions, TaskOption
from isoup.pipelines.cli.terminal import AsJson, progress_bar, say
from isoup.producers.record import MAX_LABELS, encode
from isoup.producers.shape import Drift, Shape

MAX_DENSE = 20_000  # features, or words a row: a record with more would be too large


def convert(
    file: FileArgument, source_options: SourceOptions, task: TaskOption = Task.CLASSIFICATION
) -> None:
    """Print the records that replay would send, one a line."""
    sys.stdout.buffer.writelines(
        encode(record) + b"\n" for record in source_options.open(file, task).records(fields=False)
    )


def generate(
    out: Annotated[Path, typer.Argument(metavar="OUT.arff", help="The file to write; also .gz, .bz2, .xz.")],
    rows: Annotated[int, typer.Option(min=1, max=10**12, help="Rows to write.")] = Shape.rows,
    features: Annotated[int, typer.Option(min=1, max=10**6, help="Features to declare.")] = Shape.features,
    labels: Annotated[int, typer.Option(min=1, max=MAX_LABELS, help="Labels, or targets.")] = Shape.labels,
    drift: Annotated[Drift, typer.Option(help="How the rules change.")] = Shape.drift,
    drift_every: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="ROWS",
            show_default="half the rows; a quarter if recurring",
            help="Rows between changes.",
        ),
    ] = None,
    regions: Annotated[
        int, typer.Option(min=1, max=MAX_LABELS, help="Parts of the feature space, each with its own rules.")
    ] = Shape.regions,
    words: Annotated[
        int, typer.Option(min=1, max=MAX_DENSE, help="Words drawn for a sparse row.")
    ] = Shape.words,
    new_words: Annotated[
        int, typer.Option(min=0, max=1000, help="Words never seen before, in each row's text.")
    ] = Shape.new_words,
    dense: Annotated[bool, typer.Option("--dense", help="Real values in place of words.")] = False,
    task: TaskOption = Task.CLASSIFICATION,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same file.")] = Shape.seed,
) -> None:
    """Write a synthetic stream."""
    from isoup.producers.generate import GeneratedStream

    if dense and features > MAX_DENSE:
        raise UserError(f"--dense takes at most {MAX_DENSE:,} features")
    shape = Shape(rows, features, labels, seed, drift, drift_every, regions, words, new_words, dense, task)
    with progress_bar() as bar:
        line = bar.add_task("Writing", total=rows)
        GeneratedStream(shape).write(out, lambda done: bar.update(line, completed=done))
    say(f"Wrote {rows:,} rows to {out}.")


def datasets(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Datasets to download."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Download them all.")] = False,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List the public benchmark sets, or download some. A name can stand for FILE in any command."""
    from isoup.producers.datasets import catalogue, default_dir, named

    chosen = list(catalogue().values()) if not names else []
    for name in names or ():
        if not (dataset := named(name)):
            raise UserError(f"no dataset is named {name!r}; choose from {', '.join(catalogue())}")
        chosen.append(dataset)
    for dataset in chosen if names or everything else ():
        dataset.fetch(data_dir, announce=say)
    if as_json:
        print(json.dumps({item.name: {**vars(item), "present": item.is_in(data_dir)} for item in chosen}))
        return
    line = "{:<14}{:>8}{:>10}{:>8}  {:<6}{:<19}{}".format
    print(line("name", "rows", "features", "labels", "here", "needs", "credit"))
    for item in chosen:
        needs = "--task regression" if item.task == Task.REGRESSION else "--shuffle SEED" * item.sorted
        sizes = (f"{size:,}" if size else "text" for size in (item.rows, item.features, item.labels))
        print(
            line(item.name, *sizes, "yes" if item.is_in(data_dir) else "no", needs, item.credit), flush=True
        )
    say(f"They are kept in {data_dir or default_dir()}.")
