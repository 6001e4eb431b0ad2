"""The role of each column of a table, by the field options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from isoup.producers import label_columns
from isoup.producers.documents import fold
from isoup.producers.fields import Mapping, lacking
from isoup.producers.reading import Reading
from isoup.producers.record import BadRecord, as_name, show

MAX_COLUMNS = 200_000  # more than a record may have features, since zeros are left out

Places = dict[str, list[int]]  # by name; text and labels may have several columns of one name


@dataclass
class Columns:
    id: Places
    texts: Places
    features: Places
    labels: Places
    edits: Places
    keep: Places
    guessed: bool  # whether the features are just the other columns, some of which may be text

    def by_name(self) -> Places:
        return self.id | self.texts | self.features | self.labels | self.edits | self.keep

    def mapping(self, given: Mapping) -> Mapping:
        """The options that would name these columns."""
        return replace(
            given,
            id=next(iter(self.id), None) if given.id else None,
            texts=tuple(self.texts),
            features=tuple(self.features),
            labels=tuple(self.labels),
        )


class Header:
    def __init__(self, names: list[str], optional: frozenset[str]) -> None:
        self.names, self.optional = names, optional
        self.places: Places = {}
        for place, name in enumerate(names):
            if name:
                self.places.setdefault(as_name(name, "a column's name"), []).append(place)
        self.folded = {fold(name): places for name, places in self.places.items()}

    def find(self, name: str) -> list[int]:
        return self.places.get(name) or self.folded.get(fold(name), [])

    def locate(self, names: Iterable[str], option: str | None = None, several: bool = False) -> Places:
        """Those of `names` that the table has; with an `option`, it must have all but the optional ones."""
        found = {}
        for name in names:
            places = self.find(name) or self.holder(name)
            if len(places) > 1 and not several:
                raise BadRecord(f"two columns are named {show(name)}; only text and labels may have several")
            if places:
                found[name] = places
            elif option and name not in self.optional:
                raise lacking(self.places, [name], option, "the first row")
        return found

    def holder(self, path: str) -> list[int]:
        """The column whose cells the rest of `path` leads into."""
        return self.find(path.partition(".")[0]) if "." in path else []

    def with_copies(self, name: str) -> list[int]:
        """pandas renames the repeats of a column `name.1`, `name.2` and so on."""
        places = self.find(name) or self.holder(name)
        copy = re.compile(rf"{re.escape(fold(name))}\.\d+")
        return places + [
            place for other, group in self.folded.items() if copy.fullmatch(other) for place in group
        ]

    def members(self, path: str) -> list[str]:
        """The columns that an object at `path` was flattened to, or else `path`."""
        inside = [] if self.find(path) else [name for name in self.places if name.startswith(f"{path}.")]
        return inside or [path]


def nested(path: str, column: str) -> str:
    """The name under which a document must hold `column`, for `path` to find its value."""
    return path if fold(path) == fold(column) else path.partition(".")[0]


def choose_columns(names: list[str], reading: Reading) -> Columns:
    """With no --text-field or --feature-field, every column that has no other role is among the features."""
    mapping, header = reading.mapping, Header(names, reading.mapping.inherited)
    if not header.places:
        raise BadRecord("the file is empty")
    identity = header.locate(filter(None, [mapping.id]), "--id-field") or header.locate(["id"])
    if reading.labels:
        truth = header.locate(label_columns.choose(list(header.places), reading.labels))
    else:
        truth = header.locate(mapping.labels, "--labels-field" * reading.labelled, several=True)
        if not truth and mapping.inherited.issuperset(mapping.labels):
            truth = header.locate(["labels"], several=True)
        if len(truth) == 1:
            truth = {name: header.with_copies(name) for name in truth}
        elif not truth and mapping.labels and reading.labelled:
            raise lacking(header.places, mapping.labels, "--labels-field", "the first row")
    edits = header.locate(
        mapping.edits, "--add-field, --remove-field and --reviewed-field" * reading.labelled
    )
    texts = header.locate(mapping.texts, "--text-field", several=True)
    features = header.locate(
        [name for path in mapping.features for name in header.members(path)], "--feature-field"
    )
    guessed = not texts and not features
    texts = header.locate(["text"], several=True) if guessed else texts
    taken = {
        place for role in (identity, truth, edits, texts) for places in role.values() for place in places
    }
    others = [name for name, places in header.places.items() if places[0] not in taken]
    guessed = guessed and not (texts and reading.saved.get("named_text"))
    if guessed and (texts or not mapping.contents):
        features = header.locate(others)
    elif guessed:
        raise lacking(header.places, mapping.contents, "--text-field or --feature-field", "the first row")
    elif not features:
        features = header.locate(name for name in others if name in mapping.columns)
    shown = {place for role in (identity, texts, features) for places in role.values() for place in places}
    for name, places in (truth | edits).items():
        if shown.intersection(places) and header.find(name):
            raise BadRecord(
                f"the column {show(names[places[0]])} cannot hold the labels and have another role"
            )
    if not texts and not features:
        raise BadRecord("no column is left to be text or a feature; is the separator one of , ; | and tab?")
    return Columns(
        identity, texts, features, truth, edits, header.locate(mapping.keep, "--keep-field"), guessed
    )
