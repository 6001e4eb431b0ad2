"""Measures from sums that add across windows and partitions.

A summary is the `window` or `total` object of a metrics record: `examples`, `measures`, `sums`, `labels`
and `counts`.
"""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from isoup.learners.settings import Task

Summary = dict[str, Any]

MEASURES = {
    Task.CLASSIFICATION: (
        "accuracy",
        "f1_example",
        "hamming_score",
        "precision_macro",
        "recall_macro",
        "f1_macro",
        "precision_micro",
        "recall_micro",
        "f1_micro",
        "ranking_loss",
        "log_loss",
        "average_precision",
        "subset_accuracy",
        "precision_at_1",
        "precision_at_3",
        "precision_at_5",
    ),
    Task.REGRESSION: ("mae", "rmse", "relative_mae"),
}
LOWER_IS_BETTER = frozenset({"ranking_loss", "log_loss", "mae", "rmse", "relative_mae"})

# Log loss caps a term at ln N, and a stream does not know N. Terms that may yet be capped are kept in
# `sums["large_losses"]`, in bins 0.4% wide, which puts the result within 0.1% of exact.
FIRST_EDGE = math.log(2)
BIN_RATIO = 1.004
MAX_LOSS = 40.0
RANKS = (1, 3, 5)  # of precision at k
# What `sums["other_labels"]` adds up over the labels that a summary is too small to list.
OTHERS = ("count", "tp", "fp", "fn", "precision", "recall", "f1")


def summarise(task: Task, examples: int, sums: Summary, labels: Summary, counts: Summary) -> Summary:
    if task is Task.CLASSIFICATION and examples:
        sums = fold_losses(sums, math.log(examples))
    if not examples:
        measures: Summary = dict.fromkeys(MEASURES[task])
    elif task is Task.REGRESSION:
        measures = regression_measures(labels)
    else:
        measures = label_measures(examples, sums, labels)
    return {"examples": examples, "measures": measures, "sums": sums, "labels": labels, "counts": counts}


def merge(summaries: Iterable[Summary]) -> Summary:
    """The summary of all the rows of one or more summaries."""
    total: Summary = {}
    for summary in summaries:
        add(total, {key: summary[key] for key in ("examples", "sums", "labels", "counts")})
    return summarise(Task.REGRESSION if "mae" in summary["measures"] else Task.CLASSIFICATION, **total)


def add(total: Summary, more: Summary) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            add(total.setdefault(key, {}), value)
        else:
            total[key] = total.get(key, 0) + value


def fold_losses(sums: Summary, cap: float) -> Summary:
    """Move the bins below the cap, which can only rise, into the plain sum."""
    plain, large = sums["log_loss"], {}
    for name, terms in sums["large_losses"].items():
        if FIRST_EDGE * BIN_RATIO ** (int(name) + 1) <= cap:
            plain += terms["sum"]
        else:
            large[name] = terms
    return sums | {"log_loss": plain, "large_losses": large}


def label_measures(examples: int, sums: Summary, labels: Summary) -> Summary:
    cells = [(label["tp"], label["fp"], label["fn"]) for label in labels.values()]
    others = [sums.get("other_labels", {}).get(name, 0) for name in OTHERS]
    count, tp, fp, fn, *totals = map(
        sum, zip(others, *[(1, *cell, *rates(*cell)) for cell in cells], strict=True)
    )
    micro = rates(tp, fp, fn)
    macro = [total / count for total in totals] if count else micro
    ranked = sums.get("ranked", 0)  # a released stream's first rows are not
    precision, recall = sums["precision"] / examples, sums["recall"] / examples
    cap = math.log(examples)
    capped = sum(min(terms["sum"], terms["count"] * cap) for terms in sums["large_losses"].values())
    return {
        "accuracy": sums["accuracy"] / examples,
        "f1_example": ratio(2 * precision * recall, precision + recall),
        "hamming_score": 1 - ratio(fp + fn, sums["cells"]),
        "precision_macro": macro[0],
        "recall_macro": macro[1],
        "f1_macro": macro[2],
        "precision_micro": micro[0],
        "recall_micro": micro[1],
        "f1_micro": micro[2],
        "ranking_loss": sums["ranking_loss"] / examples,
        "log_loss": ratio(sums["log_loss"] + capped, sums["cells"]) if cap else 0.0,
        "average_precision": sums["average_precision"] / examples,
        "subset_accuracy": sums["exact"] / examples,
    } | {f"precision_at_{k}": sums[f"hits_at_{k}"] / k / ranked if ranked else None for k in RANKS}


def rates(tp: int, fp: int, fn: int) -> tuple[float, float, float]:
    """Precision, recall and F1. With nothing to find and nothing found, they are 1."""
    if not tp + fp + fn:
        return 1.0, 1.0, 1.0
    return ratio(tp, tp + fp), ratio(tp, tp + fn), 2 * tp / (2 * tp + fp + fn)


def regression_measures(targets: Summary) -> Summary:
    """`relative_mae` averages, over the targets that vary, the error relative to the running mean's."""
    count = sum(target["count"] for target in targets.values())
    relative = [target["absolute"] / target["baseline"] for target in targets.values() if target["baseline"]]
    return {
        "mae": ratio(sum(target["absolute"] for target in targets.values()), count),
        "rmse": math.sqrt(ratio(sum(target["squared"] for target in targets.values()), count)),
        "relative_mae": fmean(relative) if relative else None,
    }


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
