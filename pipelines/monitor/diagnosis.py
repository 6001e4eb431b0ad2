"""Says in words whether a stream works, how well, and what to do about it."""

from difflib import get_close_matches
from typing import Any

from isoup.pipelines.figures import counted
from isoup.pipelines.monitor.text import duration, figure
from isoup.pipelines.monitor.uncertainty import FEWEST_ROWS
from isoup.pipelines.runtime.kafka.topics import ROUTE, ROUTES

Status = dict[str, Any]

FAULT = "mostly_rejected"
CODES = (
    *("echoes", "one_sided", "labels_stopped", "expiring", "labels_jumped", FAULT),  # from the reports
    *("no_worker", "worse"),
)
REPORTING = (ROUTE, "learn", "metrics")  # the agents that a record passes on its way into a report
NOTABLE_LAG = 1000
MOST_STREAMS = 10
WORSE = 0.9  # of the total


def diagnose(status: Status) -> Status:
    """`summary`, `warnings`, and `health`: good, warning or fault."""
    name, state, merged = status["stream"], status["state"], status["merged"]
    warnings = [*missing_workers(status), *reported(status), *falling(merged)] if merged else []
    if state == "unreachable":
        health, summary = "fault", f"The monitor cannot follow {name}: {status['problem']}."
    elif state == "waiting":
        health, summary = "warning", before_reports(status)
    elif has_stopped(status):
        health, summary = "fault", stopped(status)
    elif state == "failing":
        health, summary = "fault", f"{name} is not working: most of its input is rejected."
    elif warnings:
        health, summary = "warning", f"{name} is running, but needs attention."
    else:
        behind = f" {waiting(status)}." if (merged["lag"] or 0) >= NOTABLE_LAG else ""
        health, summary = "good", f"{name} is working{quality(merged['recent'])}.{behind}"
    return {"health": health, "summary": summary, "warnings": warnings}


def has_stopped(status: Status) -> bool:
    """The state allows workers half a minute to come back; a reader is told at once."""
    return bool(status["merged"]) and (
        status["state"] == "stale" or bool({*absent_agents(status)} & {*REPORTING})
    )


def badge(status: Status) -> str:
    state = status["state"]
    if state != "stale" and has_stopped(status):
        return "stopped"
    return "live, with warnings" if state == "live" and status["warnings"] else state


def is_old(status: Status) -> bool:
    """Whether the figures may no longer hold."""
    return status["state"] == "unreachable" or has_stopped(status)


def before_reports(status: Status) -> str:
    name, others = status["stream"], status["streams"]
    start = f"`isoup worker --stream {name}`"
    if others is not None:
        others = get_close_matches(name, others, MOST_STREAMS, cutoff=0) if others else []
        known = f"Its streams: {', '.join(others)}. Check --stream, or" if others else "It has none yet:"
        return f"The cluster has no stream named {name}. {known} start {start}."
    backlog = f" {waiting(status)}." if input_lag(status["lag"]) else ""
    if not any(status["workers"].values()):
        return f"No worker is running for {name}: start {start}.{backlog}"
    if idle := absent_agents(status):
        return f"{name} has no worker yet for {', '.join(idle)}; if that lasts, check --agents.{backlog}"
    if backlog:
        return f"A worker is running for {name}, and has yet to report.{backlog}"
    return f"A worker is ready for {name}, and no input has come yet: send it records."


def stopped(status: Status) -> str:
    name, backlog = status["stream"], f" {waiting(status)}." * bool(input_lag(status["lag"]))
    # One partition may have stopped while the others report.
    age = status["time"] - min(view["reported"] for view in status["partitions"])
    if not absent_agents(status):
        return (
            f"{name} is stuck: its workers run, but a partition has not reported for {duration(age)}."
            f"{backlog} Check the workers' logs."
        )
    if any(status["workers"].values()):
        return f"{name} has partly stopped: not every agent has a worker.{backlog}"
    age = status["time"] - status["merged"]["reported"]
    return f"{name} has stopped: no worker is running, and its last report was {duration(age)} ago.{backlog}"


def absent_agents(status: Status) -> list[str]:
    return [agent for agent, count in status["workers"].items() if not count]


def missing_workers(status: Status) -> list[Status]:
    if not (agents := absent_agents(status)):
        return []
    which = f"A worker is missing for {', '.join(agents)}. " * any(status["workers"].values())
    remedy = f"Check the workers' logs, and start `isoup worker --stream {status['stream']}`."
    return [{"code": "no_worker", "message": which + remedy}]


def reported(status: Status) -> list[Status]:
    """The reports' warnings. That of rejects gains their reason and the remedy."""
    merged, cause = status["merged"], ""
    if merged["rejection"]:
        cause = f" The commonest reason: {merged['rejection']['reason']}."
    if status["lag"].keys() & ROUTES:
        remedy = "`isoup worker --help` lists the field options"
    else:
        remedy = "For records in your own JSON, pass --input-topic and the field options"
    advice = f"{cause} {remedy}, and {status['stream']}.rejected has the records."
    return [own | {"message": own["message"] + advice * (own["code"] == FAULT)} for own in merged["warnings"]]


def falling(view: Status) -> list[Status]:
    recent, total = view["recent"], view["total"]["measures"].get("f1_micro")
    if not total or recent["examples"] < FEWEST_ROWS:
        return []
    if (f1 := recent["measures"]["f1_micro"]) + recent["margins"]["f1_micro"] >= WORSE * total:
        return []
    message = (
        f"F1 has fallen to {figure(f1)}, from {figure(total)} in total. See which labels are falling; "
        "if wrong labels were sent, `isoup amend --undo-from` takes them back."
    )
    return [{"code": "worse", "message": message}]


def quality(recent: Status) -> str:
    rows, measures = recent["examples"], recent["measures"]
    if not rows:
        return ", but has no labels to learn from or be measured by"
    if rows < FEWEST_ROWS:
        return f"; with {counted(rows, 'labelled row')}, it is too early to tell how well"
    if "mae" in measures:
        return f": its mean error on the last {rows:,} rows is {figure(measures['mae'])}"
    return (
        f": on the last {rows:,} labelled rows, {measures['precision_micro']:.0%} of its tags were right,"
        f" and it found {measures['recall_micro']:.0%} of the true ones"
    )


def input_lag(lag: dict[str, int]) -> int:
    """Records that wait in the user's topics or in `NAME.examples`. The other agents count batches."""
    return sum(count for agent, count in lag.items() if agent == "learn" or agent in ROUTES)


def waiting(status: Status) -> str:
    lag = input_lag(status["lag"])
    return f"{counted(lag, 'record')} {'is' if lag == 1 else 'are'} waiting"
