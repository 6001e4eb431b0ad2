"""The outcomes of a comparison as pandas tables."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from isoup.learners.evaluation.measures import LOWER_IS_BETTER
from isoup.learners.foreign import BASELINE
from isoup.pipelines.experiments import significance
from isoup.pipelines.experiments.runs import Outcome

COSTS = ("seconds", "model_mb")
KEYS = ["dataset", "learner"]


class Tables:
    """`outcomes` is keyed by dataset and learner, in the order to show. The baseline is in no test."""

    def __init__(self, outcomes: dict[tuple[str, str], Outcome]) -> None:
        self.outcomes = outcomes
        rows, curves, labels = [], [], []
        for key, outcome in outcomes.items():
            names = dict(zip(KEYS, key, strict=True))
            figures = {name: outcome[name] for name in ("reduction_rate", *COSTS) if name in outcome}
            rows.append(names | {"examples": outcome["examples"]} | outcome["measures"] | figures)
            curves += [names | {"rows": seen} | measures for seen, measures in outcome["curve"]]
            labels += [names | {"label": label} | counts for label, counts in outcome["labels"].items()]
        self.results, self.curves, self.labels = map(pd.DataFrame, (rows, curves, labels))
        self.results.loc[self.results["learner"] == BASELINE, list(COSTS)] = None
        figures = self.results.drop(columns=[*KEYS, "examples"]).dropna(axis=1, how="all")
        self.measures: list[str] = sorted(figures, key=lambda name: name in COSTS)
        self.tables = {measure: self.pivot(measure) for measure in self.measures}
        ranked = {measure: self.ranked(measure) for measure in self.measures}
        self.contests = {measure: table for measure, table in ranked.items() if min(table.shape) >= 2}
        self.friedman = {
            name: significance.friedman(table.to_numpy()) for name, table in self.contests.items()
        }

    def pivot(self, measure: str) -> pd.DataFrame:
        """[learner, dataset]."""
        table = self.results.pivot(index="learner", columns="dataset", values=measure).astype(float)
        learners = sorted(self.results["learner"].unique(), key=lambda name: name == BASELINE)
        return table.loc[learners, self.results["dataset"].unique()].dropna(how="all")

    def ranked(self, measure: str) -> pd.DataFrame:
        """[dataset, learner] with higher better, over the datasets that every learner finished."""
        table = self.tables[measure].drop(index=BASELINE, errors="ignore").T.dropna()
        return -table if lower_is_better(measure) else table

    def parts(self, dataset: str, measure: str) -> pd.DataFrame:
        """[split or window, learner] with higher better."""
        table = pd.DataFrame(
            {
                learner: pd.Series([part[measure] for part in outcome["parts"]], dtype=float)
                for (name, learner), outcome in self.outcomes.items()
                if name == dataset and learner != BASELINE
            }
        ).dropna()
        return -table if lower_is_better(measure) else table

    def shown(self, measure: str) -> pd.DataFrame:
        """The table of a measure, with the learners' average ranks."""
        table = self.tables[measure].rename_axis(columns=None)
        if test := self.friedman.get(measure):
            ranks = pd.Series(test.ranks, self.contests[measure].columns, name="average rank")
            table = pd.concat([table, ranks], axis=1)
        return table.rename_axis(index="learner")

    def friedman_table(self) -> pd.DataFrame:
        rows = [
            (measure, *self.contests[measure].shape, *test[1:]) for measure, test in self.friedman.items()
        ]
        return pd.DataFrame(
            rows, columns=["measure", "datasets", "learners", *significance.Friedman._fields[1:]]
        )

    def wilcoxon_table(self, measures: Sequence[str]) -> pd.DataFrame:
        rows = []
        for measure in measures:
            table = self.contests.get(measure, pd.DataFrame())
            for (one, ours), (other, theirs) in combinations(zip(table, table.to_numpy().T, strict=True), 2):
                rows.append((measure, one, other, *significance.wilcoxon(ours, theirs)))
        return pd.DataFrame(rows, columns=["measure", "learner", "against", *significance.Wilcoxon._fields])


def lower_is_better(measure: str) -> bool:
    return measure in LOWER_IS_BETTER or measure in COSTS
