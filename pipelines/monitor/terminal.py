"""The terminal view. Every cell is a `Text`, so that no name is read as markup."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from rich.console import Group, RenderableType
from rich.styled import Styled
from rich.table import Table
from rich.text import Text

from isoup.pipelines.monitor.diagnosis import Status, badge, is_old
from isoup.pipelines.monitor.text import ABSENT, count, duration, figure, headline, sparkline
from isoup.pipelines.monitor.tiles import shown, tiles
from isoup.pipelines.printing import printable

COLOURS = {"good": "green", "warning": "yellow", "fault": "red"}
CHARTED = (
    *("f1_micro", "f1_macro", "precision_micro", "recall_micro", "ranking_loss"),
    *("mae", "rmse", "relative_mae"),
)
LABELS = 5
Cell = str | Text


def render(status: Status, width: int) -> RenderableType:
    merged = status["merged"]
    parts: list[RenderableType] = [title(status)]
    if merged:
        parts += [
            figures(merged),
            counters(merged),
            trends(merged, max(width - 42, 10)),
            labels(merged, width),
        ]
        parts += [partitions(status)]
        if is_old(status):
            parts[1:] = [Styled(Group(*parts[1:]), "dim")]
    return Group(*parts)


def title(status: Status) -> Text:
    merged, colour = status["merged"], COLOURS[status["health"]]
    line = Text.assemble((status["stream"], "bold"), "  ", (f"● {badge(status)}", colour))
    if merged:
        age = f"{clock(merged['reported'])}, {duration(status['time'] - merged['reported'])} ago"
        line.append(f"  {printable(merged['learner'])}, last report {age}", "dim")
    line.append(f"\n{printable(status['summary'])}", "bold" if colour == "green" else f"bold {colour}")
    for warning in status["warnings"]:
        line.append(f"\n! {printable(warning['message'])}", colour)
    return line


def clock(seconds: float) -> str:
    """In local time, with the date unless it is today's."""
    try:
        moment = time.localtime(seconds)
    except (OverflowError, OSError):  # a record's time can be anything
        return ABSENT
    return time.strftime("%H:%M:%S" if moment[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", moment)


def figures(merged: Status) -> Table:
    rows: list[Sequence[Cell]] = [
        [name, Text(value, "bold"), Text(note, "dim")] for name, value, note in tiles(merged)
    ]
    if drift := merged["drift"]:
        place = f"partition {drift[-1]['partition']}, offset {drift[-1]['offset']:,}"
        rows.append(["Last drift", clock(drift[-1]["time"]), Text(place, "dim")])
    result = table(["", "", ""], rows, words=[0, 2])
    result.show_header = False
    return result


def counters(merged: Status) -> Text:
    line = Text("\n")
    for name, value in merged["total"]["counts"].items():
        if value or name in ("predicted", "labelled", "rejected"):
            line.append(count(value), "bold red" if value and name == "rejected" else "bold")
            line.append(f"\N{NO-BREAK SPACE}{name}   ", "dim")
    if rejection := merged["rejection"]:
        line.append(
            f"\nCommonest reject, last at {clock(rejection['time'])}: {printable(rejection['reason'])}", "dim"
        )
    return line


def trends(merged: Status, room: int) -> Table:
    history, samples = merged["history"][-room:], merged["samples"][-room:]
    rows: list[list[Cell]] = [
        [
            name,
            shown(merged["recent"], name),
            shown(merged["total"], name),
            Text(sparkline([point["measures"][name] for point in history]), "cyan"),
        ]
        for name in CHARTED
        if name in merged["total"]["measures"]
    ]
    if merged["drift"]:
        rows.append(
            ["drift", "", "", Text("".join("▲" if point["drift"] else " " for point in history), "red")]
        )
    for name, label in (("throughput", "examples/s"), ("lag", "lag")):
        line = Text(sparkline([sample[name] for sample in samples], low=0), "green")
        rows.append([label, count(merged[name]), "", line])
    return table(["", "recent", "total", "over time"], rows, words=[0, 3])


def partitions(status: Status) -> Table:
    measure = headline(status["merged"]["total"]["measures"])
    views = [status["merged"]] * (len(status["partitions"]) > 1) + status["partitions"]
    rows = [
        [
            str(view.get("partition", "all")),
            count(view["throughput"]),
            count(view["lag"]),
            shown(view["recent"], measure),
            count(view["recent"]["examples"]),
            figure(view["threshold"]),
            count(view["held"]),
            count(view["total"]["counts"]["rejected"]),
            f"{view['model_mb']:.1f}",
        ]
        for view in views
    ]
    return table(["part.", "ex./s", "lag", measure, "rows", "thresh.", "held", "rejects", "MB"], rows)


def labels(merged: Status, width: int) -> RenderableType:
    """Those that go wrong most. A narrow terminal leaves out what follows from the other columns."""
    found = merged["labels"].select(limit=LABELS, most=1)
    hidden = ("precision", "recall", "errors") if width < 120 else ()
    places = [place for place, name in enumerate(found["columns"]) if name not in hidden]
    headings = [found["columns"][place] for place in places]
    rows = [[printable(row[place]) for place in places] for row in found["rows"]]
    words = [place for place, name in enumerate(headings) if name in ("label", "confused with")]
    return table(headings, rows, words) if rows else Text()


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]], words: Sequence[int] = (0,)) -> Table:
    """Columns of `words` are folded if they must be, never cut."""
    result = Table(box=None, header_style="bold dim", padding=(0, 1), pad_edge=False, title=" ")
    for index, heading in enumerate(headings):
        side: Literal["left", "right"] = "left" if index in words else "right"
        result.add_column(Text(heading), justify=side, no_wrap=index not in words, overflow="fold")
    for row in rows:
        result.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    return result
