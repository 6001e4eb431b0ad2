"""Example records as an ARFF file that MEKA loads, with the XML file that Mulan needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from isoup.learners.errors import UserError
from isoup.learners.files import replacing
from isoup.learners.records import Record, Schema
from isoup.learners.settings import Task
from isoup.producers.textfile import COMPRESSORS, plain_name

NEEDS_QUOTES = re.compile(r"""[\s,{}%'"\\]|\A\??\Z""")
ESCAPED = str.maketrans({"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", "'": "\\'"})


def quote(text: str) -> str:
    return f"'{text.translate(ESCAPED)}'" if NEEDS_QUOTES.search(text) else text


def write(
    path: Path,
    schema: Schema,
    records: Iterable[Record],
    *,
    task: Task = Task.CLASSIFICATION,
    sparse: bool = True,
    text: bool = False,
    xml: bool = False,
) -> None:
    """Labels come first, and unknown ones are `?`. The suffix of `path` may ask for compression.

    A sequence of records is searched for nominal features, text and names that `schema` lacks.
    Any other iterable is streamed: its features must be numeric and declared, and `text` says if it has text.
    """
    labels = dict.fromkeys(schema.get("labels", []))
    features: dict[str, dict[str, None]] = {name: {} for name in schema.get("features", [])}
    if isinstance(records, Sequence):
        for record in records:
            text = text or "text" in record
            labels.update(dict.fromkeys(record.get("labels") or record.get("targets") or ()))
            for name, value in record.get("features", {}).items():
                values = features.setdefault(name, {})
                if isinstance(value, str):
                    values[value] = None
    layout = Layout(list(labels), {name: list(values) for name, values in features.items()}, text, task)
    compressor = COMPRESSORS.get(path.suffix.lower())
    with replacing(path) as raw, compressor.open(raw, "wb") if compressor else nullcontext(raw) as file:
        file.write("".join(layout.header(plain_name(path).stem.replace(":", ""))).encode())
        file.writelines(layout.line(record, sparse).encode() for record in records)
    if xml:
        write_xml(label_file(path), layout.labels)


def label_file(path: Path) -> Path:
    return plain_name(path).with_suffix(".xml")


class Layout:
    """`features` gives each one's nominal values, or none if it is numeric."""

    def __init__(self, labels: list[str], features: dict[str, list[str]], text: bool, task: Task) -> None:
        if shared := features.keys() & labels:
            raise UserError(f"ARFF cannot hold {min(shared)!r}, which names both a label and a feature")
        self.labels = labels
        self.types = dict.fromkeys(labels, "numeric" if task is Task.REGRESSION else "{0,1}")
        for name, values in features.items():
            self.types[name] = f"{{{','.join(map(quote, values))}}}" if values else "numeric"
        self.text = "text" if text else None
        while self.text in self.types:
            self.text += "_"
        if self.text:
            self.types[self.text] = "string"
        self.places = {name: place for place, name in enumerate(self.types)}
        self.never_zero = dict.fromkeys(name for name, values in features.items() if values)

    def header(self, name: str) -> Iterator[str]:
        yield f"@relation {quote(f'{name}: -C {len(self.labels)}')}\n\n"
        yield from (f"@attribute {quote(name)} {kind}\n" for name, kind in self.types.items())
        yield "\n@data\n"

    def line(self, record: Record, sparse: bool) -> str:
        truth = record.get("labels", record.get("targets", {}))
        cells: dict[str, Any] = (
            dict.fromkeys(truth, 1) if isinstance(truth, list) else dict.fromkeys(self.labels) | truth
        )
        cells |= self.never_zero
        cells |= record.get("features", {})
        if self.text:
            cells[self.text] = record.get("text")
        if sparse:
            entries = sorted((self.places[name], value) for name, value in cells.items() if value != 0)
            line = "{" + ",".join([f"{place} {spell(value)}" for place, value in entries]) + "}"
        else:
            line = ",".join([spell(cells.get(name, 0)) for name in self.places])
        return f"{line},{{{record['weight']}}}\n" if "weight" in record else f"{line}\n"


def spell(value: Any) -> str:
    if isinstance(value, str):
        return quote(value)
    return "?" if value is None else str(+value)  # the plus makes a boolean a number


def write_xml(path: Path, labels: list[str]) -> None:
    from xml.etree import ElementTree

    root = ElementTree.Element("labels", xmlns="http://mulan.sourceforge.net/labels")
    for label in labels:
        ElementTree.SubElement(root, "label", name=label)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
