"""The declarations above @data."""

from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

from isoup.producers.arff.tokens import Cursor, unquote
from isoup.producers.record import BadRecord, as_name, show

MAX_ATTRIBUTES = 2_000_000


class Kind(Enum):
    NUMERIC = auto()
    NOMINAL = auto()
    STRING = auto()
    DATE = auto()
    HIERARCHICAL = auto()


TYPES = {"numeric": Kind.NUMERIC, "real": Kind.NUMERIC, "integer": Kind.NUMERIC, "string": Kind.STRING}


class Attribute(NamedTuple):
    name: str
    line: int
    kind: Kind
    values: tuple[str, ...] = ()  # nominal values, a hierarchy's classes, or a date's format


class Header(NamedTuple):
    relation: str
    relation_line: int
    attributes: list[Attribute]


def read_header(cursor: Cursor) -> Header:
    """Leaves `cursor` at the line after @data."""
    file, relation, relation_line = cursor.file, "", 0
    attributes: dict[str, Attribute] = {}
    check_width(cursor)
    with file.blame():
        while cursor.has_lines():
            if not (tokens := cursor.take_line()):
                continue
            keyword = tokens[0].lower()
            if keyword == "@attribute":
                attribute = read_attribute(tokens[1:], file.line)
                if attributes.setdefault(attribute.name, attribute) is not attribute:
                    raise BadRecord(f"the attribute {show(attribute.name)} is declared twice")
            elif keyword == "@relation":
                relation, relation_line = " ".join(map(unquote, tokens[1:])), file.line
            elif keyword == "@data":
                if not attributes or len(tokens) > 1:
                    raise BadRecord("@data must follow the attributes, on a line of its own")
                return Header(relation, relation_line, list(attributes.values()))
            else:
                raise BadRecord(f"expected @relation, @attribute or @data, found {show(tokens[0])}")
    raise file.error("the file has no @data line" if file.line else "the file is empty", 0)


def check_width(cursor: Cursor) -> None:
    """Counts the attributes ahead, which is far quicker than reading them."""
    ahead, count = [], 0
    for block in cursor.blocks:
        ahead.append(block)
        declared = block.lower().count(b"@attribute")
        if (count := count + declared) > MAX_ATTRIBUTES:
            raise cursor.file.error(f"it has more than {MAX_ATTRIBUTES:,} attributes, which is the limit", 0)
        if not declared or b"@data" in block.lower():
            break
    cursor.blocks = chain(ahead, cursor.blocks)


def read_attribute(tokens: list[str], line: int) -> Attribute:
    if len(tokens) < 2:
        raise BadRecord("an attribute needs a name and a type")
    name, declared, rest = as_name(unquote(tokens[0]), "an attribute's name"), tokens[1].lower(), tokens[2:]
    if declared in TYPES:  # a range or an attribute weight may follow
        return Attribute(name, line, TYPES[declared])
    if declared == "{":
        if "}" not in rest[1:] or rest[0] == "}":
            raise BadRecord(f"the values of {show(name)} must be listed between {{ and }}")
        return Attribute(name, line, Kind.NOMINAL, tuple(map(unquote, rest[: rest.index("}")])))
    if declared == "date":
        words = rest[: rest.index("{")] if "{" in rest else rest
        return Attribute(name, line, Kind.DATE, (" ".join(map(unquote, words)),) if words else ())
    if declared == "hierarchical":
        return Attribute(name, line, Kind.HIERARCHICAL, tuple(map(unquote, rest)))
    if declared == "relational":
        raise BadRecord("relational attributes are not supported")
    raise BadRecord(f"unknown attribute type {show(tokens[1])}; a name with spaces needs quotes")
