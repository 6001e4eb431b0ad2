"""`--help` as plain text, by topic. typer's own shows a type for every flag, and ranges that nobody meets."""

from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from typer.core import TyperCommand, TyperGroup

PLACEHOLDERS = {int: "N", float: "NUMBER", str: "NAME", Path: "FILE"}


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (param.metavar for param in self.params if param.param_type_name == "argument")
        return ["[OPTIONS]", *map(str, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        write_sections(formatter, map(entry, self.params))


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands: Any = self.commands
        entries = ((one.rich_help_panel or "Commands", name, one.help) for name, one in commands.items())
        write_sections(formatter, entries)
        formatter.write(f"\n`{ctx.command_path} COMMAND --help` lists a command's options.\n")


def placeholder(kind: Any) -> str | None:
    """What stands for an option's value."""
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    if get_args(kind):
        return placeholder(get_args(kind)[0])
    return "|".join(item.value for item in kind) if issubclass(kind, Enum) else PLACEHOLDERS.get(kind)


def entry(param: Any) -> tuple[str, str, str]:
    """A parameter's topic, spelling and explanation."""
    default = param.show_default if isinstance(param.show_default, str) else param.default
    text = param.help if default is None or default is False else f"{param.help} Default: {default}."
    if param.param_type_name == "argument":
        return "Arguments", param.metavar, text
    spelling = f"{', '.join(sorted(param.opts, key=len))} {param.metavar or ''}".strip()
    return param.rich_help_panel or "Options", spelling, text + " Required." * param.required


def write_sections(formatter: Any, entries: Iterable[tuple[str, str, str]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
    for topic, term, text in entries:
        sections.setdefault(topic, []).append((term, text))
    for topic, rows in sections.items():
        if rows:
            with formatter.section(topic):
                formatter.write_dl(rows, col_max=26)
