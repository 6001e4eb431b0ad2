"""The points of the charts: one for each window, or for several short ones."""

from collections.abc import Iterable

from isoup.learners.evaluation.measures import Summary
from isoup.pipelines.monitor.uncertainty import FEWEST_ROWS

DAY = 86_400
SLOW_SECONDS = 3600  # between points, for a rate by the day to be of use


def point(index: int, window: Summary, time: float, drift: list[Summary]) -> Summary:
    """`time` is the record time of the window's last row."""
    counts = {"examples": window["examples"], "predicted": window["counts"]["predicted"]}
    return {"window": index, "time": time, **counts, "measures": window["measures"], "drift": drift}


def charted(windows: Iterable[Summary]) -> list[Summary]:
    """A window that is too short to measure, such as one that a flush closed, joins its neighbour."""
    points: list[Summary] = []
    for window in windows:
        is_short = points and points[-1]["examples"] < FEWEST_ROWS
        points.append(pooled(points.pop(), window) if is_short else window)
    if points and points[-1]["examples"] < FEWEST_ROWS:
        rest = points.pop()
        if points and rest["examples"]:
            points.append(pooled(points.pop(), rest))
    return [own | {"daily": daily(before, own)} for before, own in zip([None, *points], points, strict=False)]


def pooled(early: Summary, late: Summary) -> Summary:
    """Its measures are means, weighted by rows."""

    def mean(name: str) -> float | None:
        known = [part for part in (early, late) if part["measures"].get(name) is not None]
        rows = sum(part["examples"] for part in known)
        return sum(part["examples"] / rows * part["measures"][name] for part in known) if rows else None

    sums = {name: early[name] + late[name] for name in ("examples", "predicted", "drift")}
    return (
        (late if late["examples"] else early)
        | sums
        | {"measures": {name: mean(name) for name in late["measures"]}}
    )


def daily(before: Summary | None, own: Summary) -> Summary | None:
    if not before or (seconds := own["time"] - before["time"]) < SLOW_SECONDS:
        return None
    return {"predicted": own["predicted"] * DAY / seconds, "labelled": own["examples"] * DAY / seconds}
