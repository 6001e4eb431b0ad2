"""The terminal view. Every cell is a `Text`, so that no name is read as markup."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from isoup.pipelines.monitor.text import count, duration, figure, headline, sparkline
from isoup.pipelines.monitor.watch import Status
from isoup.pipelines.printing import printable

COLOURS = {"live": "green", "waiting": "yellow", "stale": "yellow", "unreachable": "red"}
CHARTED = (
    *("f1_micro", "f1_macro", "precision_micro", "recall_micro", "ranking_loss"),
    *("mae", "rmse", "relative_mae"),
)
NOTABLE_LAG = 100
Cell = str | Text


def render(status: Status, width: int) -> RenderableType:
    merged = status["merged"]
    parts: list[RenderableType] = [title(status)]
    if merged:
        parts += [counters(merged), trends(status, max(width - 42, 10)), weakest(merged), partitions(status)]
    else:
        waiting = f"; {count(status['lag']['learn'])} records are waiting" if "learn" in status["lag"] else ""
        parts.append(Text(f"No metrics yet{waiting}.", "dim"))
    return Group(*parts)


def title(status: Status) -> Text:
    state, merged = status["state"], status["merged"]
    line = Text.assemble((status["stream"], "bold"), "  ", (f"● {state}", COLOURS[state]))
    if merged:
        age = duration(status["time"] - merged["reported"])
        line.append(f"  {printable(merged['learner'])}, last report {age} ago", "dim")
    for agent, lag in status["lag"].items():
        if agent != "learn" and lag >= NOTABLE_LAG:
            line.append(f"  {agent} is {count(lag)} behind", "yellow")
    if status["problem"]:
        line.append(f"\n{printable(status['problem'])}", "red")
    return line


def counters(merged: Status) -> Text:
    line = Text()
    for name, value in merged["total"]["counts"].items():
        if value or name in ("predicted", "labelled", "rejected"):
            line.append(count(value), "bold red" if value and name in ("rejected", "expired") else "bold")
            line.append(f"\N{NO-BREAK SPACE}{name}   ", "dim")
    return line


def trends(status: Status, room: int) -> Table:
    merged, samples = status["merged"], status["samples"][-room:]
    history = merged["history"][-room:]
    rows: list[list[Cell]] = [
        [
            name,
            figure(merged["recent"]["measures"][name]),
            figure(merged["total"]["measures"][name]),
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
    result = table(["", "recent", "total", "over time"], rows)
    result.columns[-1].justify = "left"
    return result


def partitions(status: Status) -> Table:
    measure = headline(status["merged"]["total"]["measures"])
    views = [status["merged"]] * (len(status["partitions"]) > 1) + status["partitions"]
    rows = [
        [
            str(view.get("partition", "all")),
            count(view["throughput"]),
            count(view["lag"]),
            figure(view["recent"]["measures"][measure]),
            figure(view["threshold"]),
            count(view["held"]),
            duration(view["label_delay_seconds"]),
            count(view["total"]["counts"]["rejected"]),
            count(view["drift"][-1]["offset"] if view["drift"] and "partition" in view else None),
            f"{view['model_mb']:.1f}",
        ]
        for view in views
    ]
    return table(
        ["part.", "ex./s", "lag", measure, "thresh.", "held", "delay", "rejects", "drift at", "MB"], rows
    )


def weakest(merged: Status) -> RenderableType:
    if not merged["weakest"]:
        return Text()
    names = [name for name in merged["weakest"][0] if name not in ("label", "support")]
    rows = [
        [printable(row["label"])[:30], *(figure(row[name]) for name in names), count(row["support"])]
        for row in merged["weakest"][:5]
    ]
    return table(["weakest lately", *names, "support"], rows)


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    result = Table(box=None, header_style="bold dim", padding=(0, 1), pad_edge=False, title=" ")
    for index, heading in enumerate(headings):
        result.add_column(Text(printable(heading)), justify="right" if index else "left", no_wrap=True)
    for row in rows:
        result.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    return result
