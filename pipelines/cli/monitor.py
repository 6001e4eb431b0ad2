"""`isoup monitor`."""

import json
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import Annotated, Any

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions, StreamName
from isoup.pipelines.cli.signals import unwinding_on_signals
from isoup.pipelines.cli.terminal import say

Show = Callable[[dict[str, Any]], None]


def monitor(
    name: StreamName,
    kafka: ClusterOptions,
    as_json: Annotated[bool, typer.Option("--json", help="Print each status as a line of JSON.")] = False,
    once: Annotated[bool, typer.Option("--once", help="Show the present status and exit.")] = False,
    web: Annotated[
        bool, typer.Option("--web", help="Serve a page of charts, and /metrics for Prometheus.")
    ] = False,
    host: Annotated[
        str, typer.Option(metavar="HOST", help="The address of --web, which asks for no password.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="The port of --web; 0 takes a free one.")
    ] = 8050,
    interval: Annotated[
        float, typer.Option(min=0.1, max=30, metavar="SECONDS", help="Time between updates.")
    ] = 1.0,
) -> None:
    """Show whether a stream works, how well, and what to do about it, until Ctrl-C."""
    from isoup.pipelines.monitor.status import without_history
    from isoup.pipelines.monitor.watch import Watch
    from isoup.pipelines.runtime.kafka.topics import Stream

    if web and once:
        raise UserError("--web serves until it is stopped, so it cannot go with --once")
    with suppress(KeyboardInterrupt), unwinding_on_signals(), ExitStack() as stack:
        watch = stack.enter_context(closing(Watch(kafka.cluster(), Stream(name))))
        views: list[Show] = [web_view(stack, host, port)] if web else []
        if as_json:
            views.append(lambda status: print(json.dumps(without_history(status)), flush=True))
        views = views or [terminal_view(stack, once)]
        for status in islice(watch.statuses(interval), 1 if once else None):
            for show in views:
                show(status)


def web_view(stack: ExitStack, host: str, port: int) -> Show:
    from isoup.pipelines.monitor.web import serve

    server = stack.enter_context(serve(host, port))
    say(f"The monitor is at {server.url}")
    return lambda status: setattr(server, "status", status)


def terminal_view(stack: ExitStack, once: bool) -> Show:
    from rich.console import Console
    from rich.live import Live

    from isoup.pipelines.monitor.terminal import render

    console = Console()
    if once or not console.is_terminal:
        return lambda status: console.print(render(status, console.width), "")
    live = stack.enter_context(Live(console=console, auto_refresh=False))
    return lambda status: live.update(render(status, console.width), refresh=True)
