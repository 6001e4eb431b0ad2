"""The steps of `isoup compare` that report to the terminal as they go."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from importlib.metadata import version

from isoup.learners.errors import UserError
from isoup.learners.foreign import BASELINE
from isoup.learners.settings import ModelSettings, Task
from isoup.pipelines.cli.experiment_options import LearnerOptions
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.pipelines.cli.terminal import printable, progress_bar, say
from isoup.pipelines.experiments.presets import Preset
from isoup.pipelines.experiments.protocol import Protocol
from isoup.pipelines.experiments.runs import Data, Outcome, Run
from isoup.pipelines.experiments.schedule import Store, execute, fingerprint
from isoup.producers.datasets import named


def find_datasets(
    files: list[str] | None, preset: Preset, source: SourceOptions, task: Task
) -> tuple[list[Data], list[str]]:
    """The datasets, and a sentence on each of a paper's that is lacking."""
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


def method(
    protocol: Protocol, source: SourceOptions, learners: LearnerOptions, chosen: dict[str, ModelSettings]
) -> str:
    """Every setting that changes a figure, whether an option, a variable or a settings file gave it."""
    sentences = [f"Protocol: {protocol}.", f"Task: {learners.task}.", f"Seed {learners.seed}."]
    if learners.task is Task.CLASSIFICATION:
        usual = chosen[BASELINE].threshold
        own = [f"; {one.threshold} for {name}" for name, one in chosen.items() if one.threshold != usual]
        sentences.append(f"Threshold {usual}, also for the {BASELINE} baseline{''.join(own)}.")
    if learners.assignments:
        given = " ".join(f"--set {shlex.quote(item)}" for item in learners.assignments)
        sentences.append(f"Every learner has {given}, unless its name says otherwise.")
    if options := " ".join(changed_options(replace(source, data_dir=None))):
        sentences.append(f"The data is read with {options}.")
    return printable(" ".join([*sentences, f"All else is as isoup {version('isoup')} has it by default."]))


def changed_options(source: SourceOptions) -> Iterator[str]:
    for option in fields(source):
        flag, value = f"--{option.name.replace('_', '-')}", getattr(source, option.name)
        if value != option.default:
            for item in value if isinstance(value, list) else [value]:
                yield flag if item is True else f"{flag} {shlex.quote(str(item))}"


def carry_out(runs: list[Run], store: Store, jobs: int) -> tuple[dict[tuple[str, str], Outcome], list[str]]:
    """The outcomes by dataset and learner, and a sentence on each run that failed."""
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
