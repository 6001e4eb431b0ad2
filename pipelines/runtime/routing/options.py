"""How a stream reads the user's topics. It keeps that, since a forgotten option would end the learning."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import orjson
from pydantic import TypeAdapter

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.runtime.agents import RouteAgent
from isoup.pipelines.runtime.kafka.topics import ROUTE, ROUTES, Stream
from isoup.pipelines.runtime.log import Reader
from isoup.pipelines.runtime.progress import last_routing
from isoup.producers.fields import EmptyLabels, Mapping

Options = dict[str, Any]

FIELDS = [field for field in fields(Mapping) if field.compare]
NAMES = {field.name: field.metadata.get("option", f"--{field.name.replace('_', '-')}") for field in FIELDS}
NAMES |= {"id": "--id-field", "texts": "--text-field", "features": "--feature-field"}
NAMES |= {"labels": "--labels-field", "separator": "--label-separator", "task": "--task", **ROUTES}
SPELT_OUT = {"empty_labels": EmptyLabels.UNLABELLED}  # values that mean what the default does


def as_stored(mapping: Mapping, task: Task, topics: dict[str, str]) -> Options:
    values = {field.name: getattr(mapping, field.name) for field in FIELDS}
    return orjson.loads(orjson.dumps(values | {"task": task} | topics))


def options_of(agent: RouteAgent) -> Options:
    return as_stored(agent.settings.mapping, agent.settings.task, dict(agent.topics))


def differences(stored: Options, agent: RouteAgent) -> Iterator[str]:
    """An option that is not stored had its default. To read a further topic is no difference."""
    defaults = as_stored(Mapping(), Task.CLASSIFICATION, {})
    then, now = defaults | stored, options_of(agent)
    for key, value in then.items():
        same = (defaults.get(key), SPELT_OUT.get(key, defaults.get(key)))
        if value != now.get(key) and not (value in same and now.get(key) in same):
            name = NAMES.get(key, key)
            yield f"the stream has {spell(name, value)}, and this worker {spell(name, now.get(key))}"


def spell(name: str, value: Any) -> str:
    if not value:
        return f"no {name}"
    if value is True:
        return name
    return " ".join(f"{name} {item}" for item in (value if isinstance(value, list) else [value]))


def check_options(stored: Options, agent: RouteAgent) -> None:
    if (found := list(differences(stored, agent))) and not agent.change_fields:
        raise UserError(
            f"{'; '.join(found)}; restart with the stream's own options, or once with --change-fields"
        )


def stored_options(reader: Reader, stream: Stream) -> Options | None:
    topic = stream.state(ROUTE)
    found = last_routing(reader, topic) if reader.existing([topic]) else None
    return found.options if found else None


def mapping_of(stored: Options) -> Mapping:
    return TypeAdapter(Mapping).validate_python(stored)
