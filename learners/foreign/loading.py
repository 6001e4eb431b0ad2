"""Imports and makes the learner that `--learner package.module:Class` names."""

import inspect
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import orjson

from isoup.learners.contract import Foreign
from isoup.learners.errors import UserError
from isoup.learners.foreign import MAJORITY
from isoup.learners.foreign.majority import Majority
from isoup.learners.foreign.plain import PlainLearner
from isoup.learners.foreign.river import RiverLearner
from isoup.learners.settings import ModelSettings

RIVER_CLASS = re.compile(r"river(\.\w+)+:[A-Z]\w*")


def adapt(settings: ModelSettings) -> Foreign:
    """The class, or function, that the settings name is called with their parameters."""
    name, keywords = settings.learner, {key: argument(value) for key, value in settings.parameters.items()}
    if name == MAJORITY:
        return Majority(settings)
    # Parameters may come from a stored model, so they name classes only for River's, which are never stored.
    if RIVER_CLASS.fullmatch(name):
        parts = {key: value for key, value in keywords.items() if RIVER_CLASS.fullmatch(str(value))}
        keywords |= {key: construct(part, {}, settings.seed) for key, part in parts.items()}
    made = construct(name, keywords, settings.seed)
    if hasattr(made, "learn_one"):
        return RiverLearner(made, settings)
    if not (hasattr(made, "score") and hasattr(made, "learn")):
        raise UserError(f"{name} is no learner: it needs the methods score and learn")
    return PlainLearner(made, settings)


def construct(name: str, keywords: dict[str, Any], seed: int) -> Any:
    try:
        if not find_spec(re.split("[.:]", name)[0]):
            sys.path.append(str(Path.cwd()))
        maker: Callable[..., Any] = resolve_name(name)
        signature = inspect.signature(maker)
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"cannot import {name}: {error}") from None
    if "seed" in signature.parameters:
        keywords = {"seed": seed} | keywords
    try:
        signature.bind(**keywords)
    except TypeError as error:
        raise UserError(
            f"{name}: {error}; --set takes {', '.join(signature.parameters) or 'nothing'}"
        ) from None
    return maker(**keywords)


def argument(value: Any) -> Any:
    """From `--set`: JSON if it is that, or else the text."""
    if not isinstance(value, str):
        return value
    try:
        return orjson.loads(value.lower() if value in ("True", "False") else value)
    except orjson.JSONDecodeError:
        return value
