"""A text file, compressed or not, read line by line; and errors that say where in it they arose."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from learners.errors import UserError
from producers.record import BadRecord

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
MAX_LINE = 16_000_000  # characters


def plain_name(path: Path) -> Path:
    """`path` without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSORS else path


def require_utf8(text: str) -> str:
    """`text`, unless it holds bytes that could not be decoded."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise BadRecord("the text is not UTF-8; save the file as UTF-8") from None
    return text


class TextFile:
    """`lines` goes through the file once. Undecodable bytes are kept for `require_utf8` to find."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 0
        self.progress = 0.0
        self.lines = self.read()

    def read(self) -> Iterator[str]:
        compressor = COMPRESSORS.get(self.path.suffix.lower())
        size = self.path.stat().st_size
        with self.path.open("rb") as raw:
            stream = compressor.open(raw) if compressor else raw
            with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
                try:
                    while line := text.readline(MAX_LINE + 1):
                        self.line += 1
                        if len(line) > MAX_LINE:
                            raise self.error(f"the line is longer than {MAX_LINE:,} characters")
                        if size and not self.line % 256:
                            self.progress = min(raw.tell() / size, 1.0)
                        yield line
                except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                    raise self.error(f"the file is damaged: {error}", self.line + 1) from None
        self.progress = 1.0

    def error(self, reason: str, line: int | None = None) -> UserError:
        """At `line`, which is by default the one read last; 0 is the file as a whole."""
        line = self.line if line is None else line
        return UserError(f"{self.path}, line {line}: {reason}" if line else f"{self.path}: {reason}")

    @contextmanager
    def blame(self, line: int | None = None) -> Iterator[None]:
        """Turn a `BadRecord` into an `error`."""
        try:
            yield
        except BadRecord as reason:
            raise self.error(str(reason), line) from None
