"""A view's main figures as text, each with what it rests on, for the terminal and the page alike."""

from typing import NamedTuple

from isoup.learners.evaluation.measures import Summary
from isoup.pipelines.figures import counted
from isoup.pipelines.monitor.text import ABSENT, TOO_FEW, count, duration, figure, headline, margin
from isoup.pipelines.monitor.uncertainty import FEWEST_ROWS

NAMES = {"f1_micro": "F1", "precision_micro": "Precision", "recall_micro": "Recall", "mae": "MAE"}


class Tile(NamedTuple):
    name: str
    value: str
    note: str = ""


def tiles(view: Summary) -> list[Tile]:
    main = headline(view["total"]["measures"])
    recent = [name for name in NAMES if name in view["recent"]["measures"]]
    found = [measured(view, "recent", name) for name in recent] + [measured(view, "total", main)]
    if (expected := view["expected"]) and expected["examples"] >= FEWEST_ROWS:
        parts = f"precision {figure(expected['precision'])}, recall {figure(expected['recall'])}"
        found.append(Tile("F1, expected", figure(expected["f1"]), f"by the scores: {parts}"))
    delay = view["label_delay_seconds"]
    return [
        *found,
        Tile("Lag", count(view["lag"]), lag_note(view)),
        rate(view),
        Tile("Awaiting labels", count(view["held"]), f"they take {duration(delay)}" if delay else ""),
    ]


def measured(view: Summary, span: str, name: str) -> Tile:
    title, rows = f"{NAMES[name]}, {span}", counted(view[span]["examples"], "row")
    value = shown(view[span], name)
    if value in (ABSENT, TOO_FEW):
        return Tile(title, value, rows)
    return Tile(title, value, f"{margin(view[span]['margins'][name])}, {rows}")


def shown(span: Summary, name: str) -> str:
    return TOO_FEW if 0 < span["examples"] < FEWEST_ROWS else figure(span["measures"][name])


def lag_note(view: Summary) -> str:
    """What waits in the user's topics has no partition of ours yet."""
    return f"and {count(view['unrouted'])} not yet routed" if view.get("unrouted") else "records waiting"


def rate(view: Summary) -> Tile:
    daily = view["history"] and view["history"][-1]["daily"]
    if daily and view["throughput"] < 1:
        return Tile("Examples", count(daily["predicted"]), "a day, lately")
    throughput = view["throughput"]
    return Tile("Examples", figure(throughput, 2) if throughput < 10 else count(throughput), "a second")
