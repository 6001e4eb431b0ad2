"""A file of JSON objects: one a line, in arrays, spread over lines, or listed in an API's answer."""

import re
from collections.abc import Iterator
from itertools import chain
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import orjson

from isoup.producers.document_reader import DocumentReader
from isoup.producers.documents import LENIENT, TOO_DEEP
from isoup.producers.fields import Mapping
from isoup.producers.reading import Reading
from isoup.producers.record import BadRecord
from isoup.producers.textfile import BLOCK, MAX_LINE, TextFile, require_utf8

BETWEEN = re.compile(r"[\s\ufeff\x1e\[\],]*")  # joined files have byte-order marks within


class JsonReader(DocumentReader):
    def __init__(self, path: Path, reading: Reading) -> None:
        file = TextFile(path)
        super().__init__(file, rows_in(file, reading.mapping), reading)


def rows_in(file: TextFile, mapping: Mapping) -> Iterator[Any]:
    """A first object that has none of the wanted fields, but one list of objects, is a page of rows."""
    with file.blame():
        values = values_in(file)
        for first in values:
            member = listing(first, mapping)
            for value in chain([first], values):
                page = value.get(member) if member and isinstance(value, dict) else None
                yield from page if isinstance(page, list) else [value]


def listing(value: Any, mapping: Mapping) -> str | None:
    if not isinstance(value, dict) or not isinstance(row := mapping.opened(value), dict):
        return None
    if (texts := row.get((mapping.texts or ["text"])[0])) and isinstance(texts, dict) and "0" in texts:
        raise BadRecord('it holds a column in each member; save it with to_json(orient="records")')
    if mapping.found(row, (*mapping.paths, "id", "text", "features", "labels", "schema")):
        return None
    lists = [
        name for name, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict)
    ]
    return lists[0] if len(lists) == 1 else None


def values_in(file: TextFile) -> Iterator[Any]:
    """Line by line, which is quicker, for as long as each holds one object."""
    pieces = file.pieces()
    for line, piece in enumerate(pieces, 1):
        file.line = line
        try:
            value = orjson.loads(piece) if piece.strip() else ()
        except orjson.JSONDecodeError:
            value = None
        if isinstance(value, dict):
            yield value
        elif value != ():
            yield from spread_values(file, chain([piece], pieces), line)


def spread_values(file: TextFile, pieces: Iterator[str], line: int) -> Iterator[Any]:
    """The values in any layout, holding little more than one of them. `pieces` starts at `line`."""
    text, at, depth = "", 0, 0
    while True:
        start = BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        depth += text.count("[", at, start) - text.count("]", at, start)
        file.line = line = line + text.count("\n", at, start)
        try:
            value, at = LENIENT.raw_decode(text, start)
        except JSONDecodeError as error:
            cut = len(text) - error.pos < 16 or error.msg.startswith("Unterminated")
            if cut and len(text) - start > MAX_LINE:
                raise BadRecord(f"an object is longer than {MAX_LINE:,} characters") from None
            if cut and (more := take(pieces, max(len(text) - start, BLOCK))):
                text, at = text[start:] + more, 0
                continue
            if start < len(text):
                place = f"line {line + text.count(chr(10), start, error.pos)}"
                raise BadRecord(f"not valid JSON: {error.msg.removesuffix(' at')} at {place}") from None
            if depth > 0:
                raise BadRecord("not valid JSON: the file ends inside an array") from None
            return
        except RecursionError:
            raise BadRecord(TOO_DEEP) from None
        except ValueError:
            raise BadRecord("a number has too many digits") from None
        require_utf8(text[start:at])
        yield value
        line += text.count("\n", start, at)


def take(pieces: Iterator[str], size: int) -> str:
    taken = []
    for piece in pieces:
        taken.append(piece)
        if (size := size - len(piece)) <= 0:
            break
    return "".join(taken)
