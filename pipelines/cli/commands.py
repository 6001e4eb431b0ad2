"""Turns a function into a command with shared option groups, `ISOUP_*` variables and `--config`."""

import inspect
import os
import tomllib
from collections.abc import Callable
from copy import copy
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.models import OptionInfo

from isoup.learners.errors import UserError
from isoup.pipelines.cli.help_pages import placeholder

KEYWORD = inspect.Parameter.KEYWORD_ONLY
known_options: set[str] = set()


class ReaderLeftError(Exception):
    """Carries a broken pipe past Typer, which would make it the status of an internal fault."""


def command(function: Callable[..., Any]) -> Callable[..., Any]:
    """Offer each field of a dataclass parameter as an option of its own."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters.extend(inspect.signature(groups[parameter.name]).parameters.values())
        else:
            parameters.append(parameter)

    @wraps(function)
    def invoke(config: Path | None, **values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{key: values.pop(key) for key in inspect.signature(group).parameters})
        try:
            return function(**values)
        except BrokenPipeError:
            raise ReaderLeftError from None

    config = inspect.Parameter("config", KEYWORD, default=None, annotation=Config)
    parameters = [with_variable(parameter) for parameter in (*parameters, config)]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def with_variable(parameter: inspect.Parameter) -> inspect.Parameter:
    """Let `--some-option` also come from `ISOUP_SOME_OPTION`."""
    kind, option = get_args(parameter.annotation)
    if isinstance(option, OptionInfo):
        names = map(str, (option.default, *(option.param_decls or ())))
        declared = [name for name in names if name.startswith("--")]
        name = declared[0].split("/")[0][2:].replace("-", "_") if declared else parameter.name
        known_options.add(name)
        option = copy(option)
        option.envvar, option.metavar = f"ISOUP_{name.upper()}", option.metavar or placeholder(kind)
    return parameter.replace(kind=KEYWORD, annotation=Annotated[kind, option])


def forget_service_links() -> None:
    """For a Service named isoup, Kubernetes sets ISOUP_PORT=tcp://..., which is not meant for `--port`."""
    for name, value in list(os.environ.items()):
        if name.startswith("ISOUP_") and name.endswith("_PORT") and value.startswith("tcp://"):
            del os.environ[name]


def read_config(context: typer.Context, path: Path | None) -> None:
    """Take defaults from a TOML file. One file serves every command, so others' options are passed over."""
    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    options = {flag: option for option in context.command.params for flag in option.opts}
    context.default_map = {}
    for key, value in table.items():
        if key.replace("-", "_") not in known_options:
            raise UserError(f"{path}: {key!r} is not an option")
        if option := options.get(f"--{key.replace('_', '-')}"):
            if isinstance(value, dict):
                value = [f"{name}={item}" for name, item in value.items()]
            values = [str(item) for item in value] if isinstance(value, list) else [str(value)]
            if not option.multiple and len(values) != 1:
                raise UserError(f"{path}: {key!r} takes one value")
            context.default_map[option.name or key] = values if option.multiple else values[0]


Config = Annotated[
    Path | None,
    typer.Option(
        callback=read_config, is_eager=True, help="TOML file of options. ISOUP_* variables also set them."
    ),
]
