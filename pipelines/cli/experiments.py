"""`isoup crossval`, `isoup condense` and `isoup compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.evaluation.measures import MEASURES
from isoup.learners.foreign import BASELINE, MAJORITY
from isoup.learners.settings import Task
from isoup.pipelines.cli.experiment_options import LearnerOptions, SplitOptions, split_option
from isoup.pipelines.cli.model_options import ModelOptions, option
from isoup.pipelines.cli.source_options import FILE_HELP, FileArgument, SourceOptions
from isoup.pipelines.cli.terminal import AsJson, compile_kernels, printable, progress_bar, show_result
from isoup.pipelines.experiments.presets import NO_PAPER, PRESETS, Paper
from isoup.pipelines.experiments.protocol import Folds, Holdout


def crossval(
    file: FileArgument,
    source: SourceOptions,
    model: ModelOptions,
    split: SplitOptions,
    test: Annotated[
        str | None, split_option(metavar="OTHER", help="Train on FILE, and test on this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train on part of a file and test on the rest; by default in 5 folds."""
    from isoup.pipelines.cli.comparison import cores
    from isoup.pipelines.experiments.crossval import dataset_splits, given_split, overall, trials
    from isoup.pipelines.experiments.dataset import load

    settings, protocol = model.settings(), split.protocol(Folds(5))
    if test and split != SplitOptions():
        raise UserError("--test gives the split, so leave out --folds, --holdout and --trials")
    assert isinstance(protocol, Folds | Holdout)
    rows = source.open(file, settings.task)
    compile_kernels(settings)
    dataset = load(rows)
    if test:
        others = load(replace(source, skip=0, limit=None).open(test, settings.task))
        dataset, parts = given_split(dataset, others, settings.seed)
    else:
        parts = dataset_splits(protocol, dataset, settings)
    with progress_bar() as bar:
        done = list(
            bar.track(trials(settings, dataset, parts, cores()), len(parts), description=printable(rows.name))
        )
    show_result(overall(settings.learner, done), as_json)


def condense(
    file: FileArgument,
    out: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT.arff", help="The file to write; Mulan's OUT.xml goes beside it."
        ),
    ],
    source: SourceOptions,
    learner: Annotated[str, option(help="mlcnn- or mlib2-, then h, j, l or br.")] = "mlcnn-h",
    assignments: Annotated[
        list[str] | None, option("--set", metavar="KEY=VALUE", help="Such as jaccard=0.75 or shuffle=false.")
    ] = None,
    seed: Annotated[int, option(min=0, max=2**32 - 1, help="Seed of the order that rows are taken in.")] = 0,
) -> None:
    """Select the prototypes that a nearest-neighbour classifier needs, and write them as ARFF."""
    from isoup.learners.model import Model
    from isoup.pipelines.experiments.condense import check_output, prototypes, selector, write
    from isoup.pipelines.experiments.dataset import load

    settings = ModelOptions(learner, assignments, seed=seed).settings()
    model, rows = Model(settings), source.open(file)
    selector(model)
    check_output(out, [*rows.paths, *([Path(source.labels)] if source.labels else [])])
    compile_kernels(settings)
    dataset = load(rows)
    kept, total = prototypes(model, dataset), len(dataset.records)
    write(out, {**rows.schema, "labels": dataset.labels}, kept)
    reduction = 1 - len(kept) / total
    print(printable(f"Kept {len(kept):,} of {total:,} rows in {out}: a reduction of {reduction:.1%}."))


def compare(
    source: SourceOptions,
    learners: LearnerOptions,
    split: SplitOptions,
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help=FILE_HELP)] = None,
    paper: Annotated[
        Paper | None, split_option(help="A paper's datasets, learners and protocol, where none are given.")
    ] = None,
    out: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="For the report. Finished runs in it are reused."),
    ] = Path("comparison"),
    measure: Annotated[
        str | None, typer.Option(help="The measure that decides the winner.", show_default="f1_micro")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes to run.", show_default="all cores")
    ] = None,
) -> None:
    """Run learners on datasets, prequentially unless told otherwise; write tables, tests and diagrams."""
    from isoup.pipelines.cli.comparison import carry_out, cores, find_datasets, method
    from isoup.pipelines.experiments.runs import Run
    from isoup.pipelines.experiments.schedule import Store

    preset, task = PRESETS[paper] if paper else NO_PAPER, learners.task
    protocol, chosen = split.protocol(preset.protocol), learners.settings(preset)
    measure = measure or preset.measure or ("mae" if task is Task.REGRESSION else "f1_micro")
    if measure not in MEASURES[task]:
        raise UserError(f"--measure {measure}: choose from {', '.join(MEASURES[task])}")
    datasets, lacking = find_datasets(files, preset, source, task)
    for settings in chosen.values():
        compile_kernels(settings)
    chosen[BASELINE] = learners.model(preset, MAJORITY, [])
    runs = [Run(data, name, settings, protocol) for data in datasets for name, settings in chosen.items()]
    outcomes, failures = carry_out(runs, Store(out), jobs or cores())
    if failures and all(name == BASELINE for _, name in outcomes):
        raise UserError(failures[0])

    from isoup.pipelines.experiments import formats, report
    from isoup.pipelines.experiments.tables import Tables
    from isoup.pipelines.experiments.verdict import verdict

    tables = Tables(outcomes)
    answer, stated = verdict(tables, measure, protocol), method(protocol, source, learners, chosen)
    report.write(out, tables, protocol, measure, [answer, stated, *lacking, *failures])
    print(f"{answer}\n")
    if measure in tables.measures:
        print(f"{measure}\n\n{formats.plain(report.table_of(tables, measure))}\n")
    print(f"Report: {printable(str(out / 'report.html'))}")
    if failures:
        raise UserError(f"{len(failures)} of {len(runs)} runs failed, the first being {failures[0]}")
