"""One learner on one dataset, under any protocol."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from isoup.learners import offline
from isoup.learners.evaluation.measures import Summary, merge
from isoup.learners.model import Model
from isoup.learners.prequential import Prequential
from isoup.learners.settings import ModelSettings
from isoup.pipelines.experiments import crossval
from isoup.pipelines.experiments.dataset import Dataset, load
from isoup.pipelines.experiments.protocol import Folds, Holdout, InOrder, Protocol
from isoup.pipelines.experiments.splits import Split
from isoup.producers.source import Source

# What `--json` prints, with `labels` (tp, fp, fn), `curve` (rows, measures) and each split's or window's
# measures as `parts`.
Outcome = dict[str, Any]
FIRST_WINDOW = 200
MOST_POINTS = 40
SHARES = (1 / 8, 1 / 4, 1 / 2)  # of a training set, for its learning curve


@dataclass(frozen=True)
class Data:
    """`fingerprint` covers the files' content and the options that they are read with."""

    name: str
    fingerprint: str
    open: Callable[[], Source] = field(compare=False)


@dataclass(frozen=True)
class Run:
    data: Data
    learner: str  # as the user wrote it
    settings: ModelSettings
    protocol: Protocol

    @property
    def key(self) -> tuple[str, str]:
        return self.data.name, self.learner

    def execute(self) -> Outcome:
        if isinstance(self.protocol, InOrder):
            return in_order(self.settings, self.data.open())
        return by_splits(self.settings, loaded(self.data), self.protocol)


loaded = lru_cache(maxsize=1)(lambda data: load(data.open()))


def in_order(settings: ModelSettings, source: Source) -> Outcome:
    offline.warm_up(settings)
    windows = Curve()
    report = offline.evaluate(
        Prequential(Model(settings)),
        source.records(),
        FIRST_WINDOW,
        on_report=lambda report: windows.add(report["window"]),
    )
    total = {key: report["total"][key] for key in ("examples", "measures", "labels")}
    costs, curve = {key: report[key] for key in ("seconds", "model_mb")}, windows.points()
    return total | costs | {"curve": curve, "parts": [measures for _, measures in curve]}


def by_splits(settings: ModelSettings, dataset: Dataset, protocol: Folds | Holdout) -> Outcome:
    """The curve comes from the first split, trained on more and more of its rows."""
    parts = crossval.dataset_splits(protocol, dataset, settings)
    training, test = parts[0]
    smaller = [Split(training[: max(int(share * len(training)), 1)], test) for share in SHARES]
    done = list(crossval.trials(settings, dataset, smaller + parts))
    curve = [
        (len(part.training), one["measures"]) for part, one in zip([*smaller, parts[0]], done, strict=False)
    ]
    done = done[len(smaller) :]
    details = {"labels": merge(done)["labels"], "curve": curve, "parts": [one["measures"] for one in done]}
    return crossval.overall(settings.learner, done) | details


class Curve:
    """Windows of equal size, which double whenever there are too many."""

    def __init__(self) -> None:
        self.size = FIRST_WINDOW
        self.windows: list[Summary] = []

    def add(self, window: Summary) -> None:
        windows = self.windows
        if windows and windows[-1]["examples"] < self.size:
            window = merge([windows.pop(), window])
        windows.append(window)
        if len(windows) > MOST_POINTS:
            self.size *= 2
            self.windows = [merge(windows[at : at + 2]) for at in range(0, len(windows), 2)]

    def points(self) -> list[tuple[int, Summary]]:
        """A last window that is under half full would only add noise."""
        points: list[tuple[int, Summary]] = []
        rows = 0
        for window in self.windows:
            rows += window["examples"]
            if 2 * window["examples"] >= self.size or not points:
                points.append((rows, window["measures"]))
        return points
