"""`isoup crossval`, `isoup condense` and `isoup compare`."""

import os
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from learners.errors import UserError
from learners.evaluation.measures import MEASURES
from learners.settings import ModelSettings, Task
from pipelines.cli.model_options import ModelOptions, option
from pipelines.cli.source_options import FILE_HELP, FileArgument, SourceOptions
from pipelines.cli.terminal import AsJson, compile_kernels, printable, progress_bar, say, show_result
from pipelines.experiments.presets import NO_PAPER, PRESETS, Paper, Preset
from pipelines.experiments.protocol import Folds, Holdout, Protocol

if TYPE_CHECKING:
    from pipelines.experiments.runs import Data, Outcome, Run
    from pipelines.experiments.schedule import Store

MAJORITY = "pipelines.experiments.baseline:Majority"


def split_option(**details: Any) -> Any:
    return typer.Option(rich_help_panel="Protocol", **details)


@dataclass(frozen=True)
class SplitOptions:
    folds: Annotated[
        int | None, split_option(min=2, metavar="K", help="Stratified K-fold cross-validation.")
    ] = None
    holdout: Annotated[
        float | None,
        split_option(metavar="SHARE", help="Test on a stratified share of the rows, such as 0.3."),
    ] = None
    trials: Annotated[
        int | None,
        split_option(min=1, max=10_000, metavar="N", help="Repeat with N different random splits."),
    ] = None

    def protocol(self, default: Protocol) -> Protocol:
        if self.holdout is not None:
            if self.folds:
                raise UserError("give either --folds or --holdout")
            if not 0 < self.holdout < 1:
                raise UserError(f"--holdout {self.holdout:g}: give a share between 0 and 1, such as 0.3")
            default = Holdout(self.holdout, 1)
        elif self.folds:
            default = Folds(self.folds)
        if not self.trials:
            return default
        if not isinstance(default, Folds | Holdout):
            raise UserError("--trials needs --folds or --holdout")
        return replace(default, trials=self.trials)


def crossval(
    file: FileArgument,
    source: SourceOptions,
    model: ModelOptions,
    split: SplitOptions,
    test: Annotated[
        str | None, split_option(metavar="FILE", help="Train on FILE and test on this one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train on part of a file and test on the rest; by default in 5 folds."""
    from pipelines.experiments.crossval import dataset_splits, given_split, overall, trials
    from pipelines.experiments.dataset import load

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
        done = list(bar.track(trials(settings, dataset, parts), len(parts), description=printable(rows.name)))
    show_result(overall(settings.learner, done), as_json)


def condense(
    file: FileArgument,
    out: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.arff", help="Gets Mulan's OUT.xml beside it.")
    ],
    source: SourceOptions,
    learner: Annotated[str, option(help="mlcnn- or mlib2-, then h, j, l or br.")] = "mlcnn-h",
    assignments: Annotated[
        list[str] | None, option("--set", metavar="KEY=VALUE", help="Such as jaccard=0.75 or shuffle=false.")
    ] = None,
    seed: Annotated[int, option(min=0, max=2**32 - 1, help="Seed of the order that rows are taken in.")] = 0,
) -> None:
    """Select the prototypes that a nearest-neighbour classifier needs, and write them as ARFF."""
    from learners.model import Model
    from pipelines.experiments.condense import check_output, prototypes, selector, write
    from pipelines.experiments.dataset import load

    settings = ModelOptions(learner, assignments, seed=seed).settings()
    model, rows = Model(settings), source.open(file)
    selector(model)
    check_output(out, rows.paths)
    compile_kernels(settings)
    dataset = load(rows)
    kept, total = prototypes(model, dataset), len(dataset.records)
    write(out, {**rows.schema, "labels": dataset.labels}, kept)
    reduction = 1 - len(kept) / total
    print(printable(f"Kept {len(kept):,} of {total:,} rows in {out}: a reduction of {reduction:.1%}."))


@dataclass(frozen=True)
class LearnerOptions:
    learner: Annotated[
        list[str] | None,
        option(
            metavar="NAME[:KEY=VALUE,...]", help="A learner and its own parameters or threshold. Repeatable."
        ),
    ] = None
    assignments: Annotated[
        list[str] | None,
        option("--set", metavar="KEY=VALUE", help="A parameter for every learner. Repeatable."),
    ] = None
    task: Annotated[Task, option(help="Predict labels or real targets.")] = Task.CLASSIFICATION
    threshold: Annotated[
        str | None,
        option(help="auto, per-label, cardinality, or a number.", show_default="auto; a paper's 0.5"),
    ] = None
    seed: Annotated[int, option(min=0, max=2**32 - 1, help="Seed of the splits and of the learners.")] = 0

    def settings(self, preset: Preset) -> dict[str, ModelSettings]:
        """By the names as they were written."""
        if not (self.learner or preset.learners):
            raise UserError("name the learners with --learner, once for each, or choose a --paper")
        chosen = {}
        for written in self.learner or preset.learners:
            name, *own = re.split(r"[:,](?=[\w-]+=)", written)
            thresholds = [item.partition("=")[2] for item in own if item.startswith("threshold=")]
            assignments = [
                *(self.assignments or ()),
                *(item for item in own if not item.startswith("threshold=")),
            ]
            threshold = thresholds[-1] if thresholds else self.threshold or preset.threshold
            chosen[printable(written)] = ModelOptions(
                name, assignments, self.task, threshold, self.seed
            ).settings()
        return chosen


def compare(
    source: SourceOptions,
    learners: LearnerOptions,
    split: SplitOptions,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help=FILE_HELP, show_default=False)
    ] = None,
    paper: Annotated[
        Paper | None, split_option(help="A paper's datasets, learners and protocol, where none are given.")
    ] = None,
    out: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="For the report. Finished runs in it are reused."),
    ] = Path("comparison"),
    measure: Annotated[
        str | None, typer.Option(help="The measure to print and draw curves of.", show_default="f1_micro")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes to run.", show_default="all cores")
    ] = None,
) -> None:
    """Run learners on datasets, prequentially unless told otherwise; write tables, tests and diagrams."""
    from pipelines.experiments.runs import Run
    from pipelines.experiments.schedule import Store

    preset, task = PRESETS[paper] if paper else NO_PAPER, learners.task
    protocol, chosen = split.protocol(preset.protocol), learners.settings(preset)
    measure = measure or preset.measure or ("mae" if task is Task.REGRESSION else "f1_micro")
    if measure not in MEASURES[task]:
        raise UserError(f"--measure {measure}: choose from {', '.join(MEASURES[task])}")
    datasets, lacking = find_datasets(files, preset, source, task)
    for settings in chosen.values():
        compile_kernels(settings)
    chosen["majority"] = ModelSettings(MAJORITY, task=task, seed=learners.seed, threshold=0.5)
    runs = [Run(data, name, settings, protocol) for data in datasets for name, settings in chosen.items()]
    outcomes, failures = carry_out(runs, Store(out / "runs"), jobs or cores())
    if failures and all(name == "majority" for _, name in outcomes):
        raise UserError(failures[0])

    from pipelines.experiments import formats, report
    from pipelines.experiments.tables import Tables

    tables, threshold = Tables(outcomes), learners.threshold or preset.threshold
    method = f"Protocol: {protocol}. Seed {learners.seed}." + f" Threshold {threshold}." * (
        task is Task.CLASSIFICATION
    )
    report.write(out, tables, protocol, measure, [method, *lacking, *failures])
    if measure in tables.measures:
        print(f"{measure}\n\n{formats.plain(report.table_of(tables, measure))}\n")
    print(f"Report: {printable(str(out / 'report.html'))}")
    if failures:
        raise UserError(f"{len(failures)} of {len(runs)} runs failed, the first being {failures[0]}")


def find_datasets(
    files: list[str] | None, preset: Preset, source: SourceOptions, task: Task
) -> tuple[list["Data"], list[str]]:
    """The datasets, and a sentence on each of a paper's that is lacking."""
    from pipelines.experiments.runs import Data
    from pipelines.experiments.schedule import fingerprint
    from producers.datasets import named

    found, lacking = {}, []
    for file in files or preset.datasets:
        try:
            if not files and not named(file):
                raise UserError("`isoup datasets` does not offer it; if you have it, give the files by name")
            found[file] = source.open(file, task)
        except UserError as error:
            if files:
                raise
            lacking.append(f"The paper's dataset {file} is left out: {error}.")
            say(lacking[-1])
    if not found:
        raise UserError("there is no dataset to compare on; give a FILE or a name from `isoup datasets`")
    datasets, names = [], [rows.name for rows in found.values()]
    for file, rows in found.items():
        if not all(path.is_file() for path in rows.paths):
            raise UserError(f"{file} is read once for each learner, so it must be a file, not a pipe")
        digest = fingerprint(rows.paths, rows.schema, replace(source, data_dir=None))
        name = printable(rows.name if names.count(rows.name) == 1 else file)
        datasets.append(Data(name, digest, partial(source.open, file, task)))
    return datasets, lacking


def carry_out(
    runs: list["Run"], store: "Store", jobs: int
) -> tuple[dict[tuple[str, str], "Outcome"], list[str]]:
    """The outcomes by dataset and learner, and a sentence on each run that failed."""
    from pipelines.experiments.schedule import execute

    outcomes, failures = {run.key: store.get(run) for run in runs}, []
    waiting = [run for run in runs if not outcomes[run.key]]
    if len(waiting) < len(runs):
        say(f"Reusing {len(runs) - len(waiting)} of {len(runs)} runs from {store.folder}.")
    with progress_bar() as bar:
        task = bar.add_task("Comparing", total=len(waiting))
        for count, (run, outcome) in enumerate(execute(waiting, jobs), 1):
            what = f"{run.learner} on {run.data.name}"
            if isinstance(outcome, str):
                failures.append(printable(f"{what}: {outcome}"))
                say(f"Failed: {failures[-1]}")
            else:
                store.put(run, outcome)
                outcomes[run.key] = outcome
                if bar.disable:
                    say(f"Finished {count} of {len(waiting)}: {what}")
            bar.update(task, advance=1, description=f"Finished {what}")
    return {key: outcome for key, outcome in outcomes.items() if outcome}, failures


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
