"""How far a measure may be from what more rows would show: half of a 95% interval, on the safe side."""

import math

from isoup.learners.evaluation.measures import Summary

FEWEST_ROWS = 30  # with fewer, a measure is not shown
Z = 1.96


def share_margin(share: float, trials: float) -> float:
    """The longer arm of Wilson's interval, which is not zero at 0 and 1."""
    if not trials:
        return 1.0
    pull = Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    return abs(centre - share) + math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)


def mean_margin(mean: float, mean_square: float, trials: float) -> float:
    return Z * math.sqrt(max(mean_square - mean**2, 0) / trials)


def margins(examples: int, measures: Summary, cells: Summary) -> Summary:
    """Of the main measures. A row's labels go right or wrong together, so a row is at most one trial."""
    if not examples:
        return {}
    if "mae" in measures:
        return {"mae": mean_margin(measures["mae"], measures["rmse"] ** 2, examples)}
    tagged, true = cells["tp"] + cells["fp"], cells["tp"] + cells["fn"]
    trials = {"f1_micro": (tagged + true) / 2, "precision_micro": tagged, "recall_micro": true}
    return {name: share_margin(measures[name], min(count, examples)) for name, count in trials.items()}
