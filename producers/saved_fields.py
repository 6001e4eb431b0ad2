"""A model's field options: saving them with it, and reading the user's records by them again."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import orjson

from isoup.learners.errors import UserError
from isoup.producers.fields import EmptyLabels, Mapping
from isoup.producers.label_values import LabelValues
from isoup.producers.record import EXAMPLE_FIELDS

if TYPE_CHECKING:
    from isoup.learners.featuriser import Featuriser

OPTIONS = {option.name: option.default for option in fields(Mapping) if option.compare}
CHOICES = {"empty_labels": EmptyLabels, "label_values": LabelValues}
JUDGED = "separator", "label_values"  # from the first rows, where no option gave them
MAX_LIST_BYTES = 100_000  # more features than that are found by the names that the model knows


def options_of(mapping: Mapping) -> dict[str, Any]:
    """Those that were given."""
    return {name: value for name, default in OPTIONS.items() if (value := getattr(mapping, name)) != default}


def fields_of(mapping: Mapping, spelling: dict[str, Any] | None = None) -> dict[str, Any]:
    """What a model keeps of how its examples were read."""
    options = {name: value for name, value in options_of(mapping).items() if fits(value)}
    kept = {
        name: value
        for name, value in (spelling or {}).items()
        if value and value != LabelValues.NAMES and fits(value)
    }
    return orjson.loads(orjson.dumps(kept | ({"options": options} if options else {})))


def adopt(featuriser: "Featuriser", mapping: Mapping | None) -> None:
    """Make a stream's model stand alone. `mapping` is the stream's, if it reads the user's topics."""
    if mapping:
        featuriser.fields = featuriser.fields | {"options": {}} | fields_of(mapping)
    featuriser.settle_types()


def fits(value: Any) -> bool:
    return len(orjson.dumps(value)) <= MAX_LIST_BYTES


def mapping_for(featuriser: "Featuriser", given: Mapping | None = None, topic: bool = False) -> Mapping:
    """The model's field options, under those that are `given`. From now on the model types its own values.

    A file shows how it writes labels, but a `topic` is taken to write them as the model's file did.
    """
    given, kept = given or Mapping(), featuriser.fields
    # A topic's model is another copy, which has only the types that were saved.
    verbatim = not topic or bool(kept.get("types")) or ("types" in kept and kept.get("decimal") == ",")
    featuriser.settle_types()
    saved = restored(kept.get("options", {}))
    if topic and not given.labels:
        saved = restored({name: kept[name] for name in JUDGED if name in kept}) | saved
    mapping = replace(Mapping(**saved), **options_of(given))
    known: set[str] = set()
    if not given.contents and not mapping.features:
        known = {part for name in featuriser.field_names() for part in (name, *stems(name))}
    inherited = frozenset(mapping.paths) - frozenset(given.paths)
    taken = {*mapping.paths, *EXAMPLE_FIELDS} - {"weight"}
    return replace(mapping, inherited=inherited, columns=frozenset(known - taken), verbatim=verbatim)


def stems(name: str) -> tuple[str, str]:
    """The fields that the feature `name` may come from, as a category's value or an object's member."""
    field = name.partition("=")[0]
    return field, field.partition(".")[0]


def restored(options: Any) -> dict[str, Any]:
    try:
        saved = {name: CHOICES.get(name, type_of(OPTIONS[name]))(value) for name, value in options.items()}
        if all(isinstance(path, str) for path in Mapping(**saved).paths):
            return saved
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise UserError("the model's field options are damaged")


def type_of(default: Any) -> type:
    return tuple if default == () else str
