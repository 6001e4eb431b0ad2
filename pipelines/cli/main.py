"""The list of commands, and how errors reach the terminal."""

import gc
import os
import sys
from pkgutil import resolve_name

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.commands import ReaderLeftError, command, forget_service_links
from isoup.pipelines.cli.help_pages import Command, Group
from isoup.pipelines.cli.terminal import printable

COMMANDS = {
    "Streams": [
        "run:run",
        "broker:broker",
        "replay:replay",
        "worker:worker",
        "monitor:monitor",
        "admin:topics",
        "admin:reset",
    ],
    "Files": ["evaluate:evaluate", "files:convert", "files:generate", "files:datasets"],
    "Experiments": ["experiments:crossval", "experiments:condense", "experiments:compare"],
    "Models": ["amend:amend", "models:predict", "serve:serve"],
}


def build() -> typer.Typer:
    app = typer.Typer(
        name="isoup",
        help="Multi-label classification on Kafka streams.",
        cls=Group,
        rich_markup_mode=None,
        context_settings={"max_content_width": 110},
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel, names in COMMANDS.items():
        for name in names:
            add(app, name, panel)
    models = typer.Typer(cls=Group, help="Take a model out of a stream, or read one.")
    for name in ("models:export", "models:show"):
        add(models, name)
    app.add_typer(models, name="model", rich_help_panel="Models")
    return app


def add(app: typer.Typer, name: str, panel: str | None = None) -> None:
    app.command(cls=Command, rich_help_panel=panel)(command(resolve_name(f"isoup.pipelines.cli.{name}")))


def main() -> None:
    gc.set_threshold(50_000)  # reference counts free records and models, so most searches find nothing
    forget_service_links()
    try:
        status = build()(sys.argv[1:] or ["--help"], prog_name="isoup", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        status = fail(error.format_message())
    except UserError as error:
        status = fail(str(error))
    except (BrokenPipeError, ReaderLeftError):  # as in `isoup convert FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except OSError as error:
        status = fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    gc.freeze()  # spares the exit a search through numba's objects
    sys.exit(status)


def fail(message: str) -> int:
    print(f"isoup: {printable(message)}", file=sys.stderr)
    return 2
