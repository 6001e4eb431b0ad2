"""The options that choose a protocol, and the learners of a comparison."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.settings import ModelSettings, Task
from isoup.pipelines.cli.model_options import ModelOptions, option
from isoup.pipelines.cli.terminal import printable
from isoup.pipelines.experiments.presets import Preset
from isoup.pipelines.experiments.protocol import Folds, Holdout, Protocol

split_option = partial(typer.Option, rich_help_panel="Protocol")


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
        option(
            metavar="RULE",
            help="auto, per-label, cardinality, or a number.",
            show_default="auto; a paper's 0.5",
        ),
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
            threshold = thresholds[-1] if thresholds else None
            chosen[printable(written)] = self.model(preset, name, assignments, threshold)
        return chosen

    def model(
        self, preset: Preset, name: str, assignments: list[str], threshold: str | None = None
    ) -> ModelSettings:
        threshold = threshold or self.threshold or preset.threshold
        return ModelOptions(
            learner=name, assignments=assignments, task=self.task, threshold=threshold, seed=self.seed
        ).settings()
