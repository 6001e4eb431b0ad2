"""What commands show in a terminal. Results go to stdout and all else to stderr."""

import json
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isoup.learners.settings import ModelSettings
from isoup.pipelines.figures import significant
from isoup.pipelines.printing import printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from isoup.producers.source import Source

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def compile_kernels(settings: ModelSettings) -> None:
    """Get the kernels ready, and say so if they turn out not to be cached."""
    from numba.core import event

    from isoup.learners.offline import warm_up

    class Announcer(event.Listener):
        once = threading.Lock()

        def on_start(self, event: Any) -> None:
            if self.once.acquire(blocking=False):
                say(f"Compiling the kernels of {settings.learner}; later runs use the cache.")

        def on_end(self, event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        warm_up(settings)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on stderr that is drawn only in a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        yield progress


@contextmanager
def following(source: "Source") -> Iterator[None]:
    """In a terminal, a bar that shows how far `source` has been read."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    with progress_bar() as bar:
        task = bar.add_task(printable(source.name), total=1)

        def follow() -> None:
            while not done.wait(0.1):
                bar.update(task, completed=source.progress)

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def result_of(reports: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The result of a run, from the last metrics report of each partition. Says what it leaves out."""
    from isoup.learners.evaluation.measures import merge

    reports = list(reports)
    total = merge(report["total"] for report in reports)
    if expired := total["counts"]["expired"]:
        say(f"{expired:,} examples or labels were dropped while they waited for each other; raise --hold-mb.")
    return {
        "learner": reports[0]["learner"],
        "examples": total["examples"],
        "measures": total["measures"],
        "seconds": sum(report["seconds"] for report in reports),
        "model_mb": sum(report["model_mb"] for report in reports),
    }


def show_result(result: dict[str, Any], as_json: bool) -> None:
    """Print `learner`, `examples`, `measures`, `seconds`, `model_mb` and any further figures."""
    if not result["examples"]:
        say("No row has labels, so there is nothing to measure; check --labels-field.")
    if as_json:
        print(json.dumps(result))
        return
    print(f"{printable(result['learner'])} on {result['examples']:,} examples")
    costs = {name: value for name, value in result.items() if name not in ("learner", "examples", "measures")}
    for figures in (result["measures"], costs):
        print()
        for name, value in figures.items():
            print(f"  {name:<18}{significant(value, 4):>12}")
