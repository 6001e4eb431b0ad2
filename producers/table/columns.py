"""The role of each column of a table, by the field options."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from isoup.producers import label_columns
from isoup.producers.fields import Mapping, lacking
from isoup.producers.record import BadRecord, as_name, show
from isoup.producers.table.cells import AMOUNT
from isoup.producers.table.layout import fold


class Columns(NamedTuple):
    """The place of each column, by its role and then its name."""

    id: int | None
    texts: dict[str, int]
    features: dict[str, int]
    labels: dict[str, int]
    edits: dict[str, int]


def choose_columns(header: list[str], mapping: Mapping, labels: str | None, labelled: bool) -> Columns:
    """With no --text-field or --feature-field, every column that has no other role is among the features."""
    places = {as_name(name, "a column's name"): place for place, name in enumerate(header) if name}
    if not places:
        raise BadRecord("the file is empty")
    if all(map(AMOUNT.fullmatch, places)) and not mapping.labels:
        raise BadRecord("the first row must name the columns")
    counts = Counter(header)
    folded = {fold(name): place for name, place in places.items()}

    def locate(names: Iterable[str], option: str | None = None) -> dict[str, int]:
        """Those of `names` that the table has; with an `option`, it must have them all."""
        found = {}
        for name in names:
            if (place := places[name] if name in places else folded.get(fold(name))) is not None:
                if counts[header[place]] > 1:
                    raise BadRecord(f"two columns are named {show(name)}")
                found[name] = place
            elif option:
                raise lacking(places, [name], option, "the table")
        return found

    identity = locate([mapping.id], "--id-field") if mapping.id else locate(["id"])
    if labels:
        truth = locate(label_columns.choose(list(places), labels))
    else:
        truth = locate(
            mapping.labels or ["labels"], "--labels-field" if mapping.labels and labelled else None
        )
    edits = locate(mapping.edits, "--add-field, --remove-field and --reviewed-field" if labelled else None)
    if mapping.texts or mapping.features:
        texts, features = locate(mapping.texts, "--text-field"), locate(mapping.features, "--feature-field")
    else:
        texts = locate(["text"])
        taken = {*identity.values(), *truth.values(), *edits.values(), *texts.values()}
        features = locate(name for name, place in places.items() if place not in taken)
    if shown := set(truth.values()) & {*texts.values(), *features.values(), *identity.values()}:
        raise BadRecord(f"the column {show(header[min(shown)])} cannot hold the labels and have another role")
    if not texts and not features:
        raise BadRecord("no column is left to be text or a feature; is the separator one of , ; | and tab?")
    return Columns(min(identity.values(), default=None), texts, features, truth, edits)
