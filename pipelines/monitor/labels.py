"""Each label's figures: the weakest lately, and a table of all that can be searched and sorted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest
from typing import Any

from isoup.learners.evaluation.measures import Summary, add, rates
from isoup.pipelines.monitor.text import ABSENT, TOO_FEW, count, figure, with_margin
from isoup.pipelines.monitor.uncertainty import mean_margin, share_margin

WEAKEST = 10
FEWEST_CASES = 5  # of one label, for its figures to be shown


def figures(sums: Summary) -> Summary:
    """A label's figures, or in regression a target's."""
    if "count" in sums:
        relative = sums["absolute"] / sums["baseline"] if sums["baseline"] else None
        return {"relative_mae": relative, "mae": sums["absolute"] / sums["count"], "support": sums["count"]}
    precision, recall, f1 = rates(sums["tp"], sums["fp"], sums["fn"])
    return {"f1": f1, "precision": precision, "recall": recall, "support": sums["tp"] + sums["fn"]}


def weakest(labels: Summary) -> list[Summary]:
    """The labels with the lowest F1, then the most errors; in regression, the targets with the most error."""
    rows = []
    for name, sums in labels.items():
        if sums.get("count"):
            rows.append(((-((own := figures(sums))["relative_mae"] or 0), 0), {"label": name, **own}))
        elif errors := sums.get("fp", 0) + sums.get("fn", 0):
            rows.append((((own := figures(sums))["f1"], -errors), {"label": name, **own}))
    return [row for _, row in nsmallest(WEAKEST, rows, key=lambda ranked: ranked[0])]


def estimate(sums: Summary) -> tuple[float, float] | None:
    """A label's F1 or a target's MAE, and its margin. None if there are too few cases."""
    if "count" in sums:
        if (cases := sums["count"]) < FEWEST_CASES:
            return None
        return (mae := sums["absolute"] / cases), mean_margin(mae, sums["squared"] / cases, cases)
    if sum(sums.values()) < FEWEST_CASES:
        return None
    return (f1 := figures(sums)["f1"]), share_margin(f1, sums["tp"] + (sums["fp"] + sums["fn"]) / 2)


def trend(total: Summary, lately: Summary | None) -> tuple[float | None, str]:
    """The change from before to lately, if it is beyond chance, and that in words."""
    now = lately and estimate(lately)
    before = lately and estimate({name: max(total[name] - lately[name], 0) for name in total})
    if not now or not before:
        return None, ABSENT
    if (change := now[0] - before[0]) ** 2 <= now[1] ** 2 + before[1] ** 2:
        return 0, "steady"
    return change, f"{'▲' if change > 0 else '▼'} {figure(before[0])} → {figure(now[0])}"


Cell = tuple[Any, *tuple[str, ...]]  # what it sorts by, None being last, and what it shows


@dataclass
class LabelTable:
    """Worked out only when it is asked for, since there may be thousands of labels."""

    total: Summary  # by label
    lately: Iterable[Summary]  # the same, of the last windows
    confusions: Iterable[Summary]  # of each partition
    unlisted: int

    @cached_property
    def rows(self) -> list[dict[str, Cell]]:
        lately, confusions = added(self.lately), added(self.confusions)
        return [row(name, sums, lately.get(name), confusions.get(name)) for name, sums in self.total.items()]

    def select(
        self, search: str = "", sort: str = "", descending: bool = True, limit: int = 20, most: int = 3
    ) -> Summary:
        """By default those that go wrong most come first. A cell lists at `most` so many items."""
        columns = list(self.rows[0]) if self.rows else []
        if sort not in columns:
            sort, descending = "errors" if "errors" in columns else "relative MAE", True
        found = [each for each in self.rows if search.casefold() in each["label"][0]]
        known = [each for each in found if each[sort][0] is not None]
        ordered = sorted(known, key=lambda each: each[sort][0], reverse=descending)
        ordered += [each for each in found if each[sort][0] is None]
        shown = [[", ".join(texts[:most]) for _, *texts in each.values()] for each in ordered[:limit]]
        counts = {"found": len(found), "unlisted": self.unlisted}
        return {"columns": columns, "sort": sort, "descending": descending, "rows": shown, **counts}


def added(parts: Iterable[Summary]) -> Summary:
    total: Summary = {}
    for part in parts:
        add(total, part)
    return total


def row(name: str, sums: Summary, lately: Summary | None, confusions: Summary | None) -> dict[str, Cell]:
    own, main = figures(sums), estimate(sums)
    label, headline = (name.casefold(), name), (main[0], with_margin(*main)) if main else (None, TOO_FEW)
    history = {"support": (own["support"], count(own["support"])), "trend": trend(sums, lately)}

    def cell(figure_name: str, cases: int) -> Cell:
        return (own[figure_name], figure(own[figure_name])) if cases >= FEWEST_CASES else (None, ABSENT)

    if "count" in sums:
        return {
            "label": label,
            "MAE": headline,
            "relative MAE": cell("relative_mae", sums["count"]),
        } | history
    errors, others = sums["fp"] + sums["fn"], Counter(confusions).most_common()
    given = [f"{other} ({times:,})" for other, times in others]
    return {
        "label": label,
        "F1": headline,
        "precision": cell("precision", sums["tp"] + sums["fp"]),
        "recall": cell("recall", own["support"]),
        "errors": (errors, count(errors)),
        **history,
        "confused with": (others[0][1], *given) if others else (None, ABSENT),
    }
