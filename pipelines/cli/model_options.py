"""The options that define a model, shared by every command that learns."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.registry import LEARNERS
from isoup.learners.settings import PRECISION_RULE, THRESHOLD_RULES, HoldSettings, ModelSettings, Task
from isoup.producers.known_labels import read_known_labels

option = partial(typer.Option, rich_help_panel="Model")


@dataclass(frozen=True)
class ModelOptions:
    learner: Annotated[
        str | None,
        option(
            help=f"One of {', '.join(LEARNERS)}, or package.module:Class.",
            show_default="isoup; isoup-mt for regression",
        ),
    ] = None
    assignments: Annotated[
        list[str] | None,
        option("--set", metavar="KEY=VALUE", help="A learner parameter, such as max_mb=64. Repeatable."),
    ] = None
    task: Annotated[Task, option(help="Predict labels or real targets.")] = Task.CLASSIFICATION
    threshold: Annotated[
        str,
        option(
            metavar="RULE",
            help="auto (best micro-F1), per-label (macro-F1), cardinality, precision=0.9, or a number.",
        ),
    ] = "auto"
    seed: Annotated[int, option(min=0, max=2**32 - 1, help="Seed of the learner's random choices.")] = 0
    embeddings: Annotated[
        str | None,
        option(
            metavar="NAME_OR_FOLDER", help="A sentence encoder in ONNX form, such as Xenova/all-MiniLM-L6-v2."
        ),
    ] = None
    known_labels: Annotated[
        Path | None, option(help="Declares labels: one a line, with an optional description after a tab.")
    ] = None
    only_known_labels: Annotated[
        bool, option("--only-known-labels", help="Count other labels, and do not learn them.")
    ] = False

    def settings(self) -> ModelSettings:
        parameters = {}
        for assignment in self.assignments or ():
            key, equals, value = assignment.partition("=")
            if not equals:
                raise UserError(f"--set {assignment}: write KEY=VALUE")
            parameters[key.strip().replace("-", "_")] = value.strip()
        max_mb = number(parameters.pop("max_mb", str(ModelSettings.max_mb)))
        if not 1 <= max_mb < math.inf:
            raise UserError("--set max_mb: give a number of megabytes, 1 or more")
        learner = self.learner or ("isoup-mt" if self.task is Task.REGRESSION else "isoup")
        known = read_known_labels(self.known_labels) if self.known_labels else {}
        rule = threshold_rule(self.threshold)
        return ModelSettings(
            learner,
            parameters,
            self.task,
            self.seed,
            rule,
            max_mb,
            self.embeddings,
            known,
            self.only_known_labels,
        )


@dataclass(frozen=True)
class HoldOptions:
    hold_days: Annotated[
        float, option(min=0, help="Days, in record time, that an example waits for its labels.")
    ] = HoldSettings.days
    hold_mb: Annotated[float, option(min=0, help="Megabytes of waiting examples in each partition.")] = (
        HoldSettings.max_mb
    )

    def settings(self) -> HoldSettings:
        return HoldSettings(self.hold_days, self.hold_mb)


def threshold_rule(text: str) -> str | float:
    if text in THRESHOLD_RULES:
        return text
    if text.startswith(PRECISION_RULE) and 0 < (precision := number(text.removeprefix(PRECISION_RULE))) < 1:
        return f"{PRECISION_RULE}{precision}"
    if 0 <= number(text) <= 1:
        return float(text)
    raise UserError(
        f"--threshold {text}: give {', '.join(THRESHOLD_RULES)}, precision=0.9 or a number from 0 to 1"
    )


def number(text: str) -> float:
    """NaN, which is in no range, if `text` is not a number."""
    try:
        return float(text)
    except ValueError:
        return math.nan
