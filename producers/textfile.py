"""A text file, compressed or not, read line by line; and errors that say where in it they arose."""

import bz2
import gzip
import io
import lzma
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isoup.learners.errors import UserError
from isoup.producers.record import BadRecord

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
MAX_LINE = 16_000_000  # characters
BLOCK = 1 << 16
TOO_LONG = f"the line is longer than {MAX_LINE:,} characters"
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8"


def plain_name(path: Path) -> Path:
    """`path` without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSORS else path


def require_utf8(text: str) -> str:
    """`text`, unless it holds bytes that could not be decoded."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise BadRecord(NOT_UTF8) from None
    return text


class File(ABC):
    """How far a file has been read."""

    unit = "line"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 0

    @property
    @abstractmethod
    def progress(self) -> float:
        """From 0 to 1; safe to read from another thread."""

    def error(self, reason: str, line: int | None = None) -> UserError:
        """At `line`, which is by default the one read last; 0 is the file as a whole."""
        line = self.line if line is None else line
        return UserError(f"{self.path}, {self.unit} {line}: {reason}" if line else f"{self.path}: {reason}")

    @contextmanager
    def blame(self, line: int | None = None) -> Iterator[None]:
        """Turn a `BadRecord` into an `error`."""
        try:
            yield
        except BadRecord as reason:
            raise self.error(str(reason), line) from None


class TextFile(File):
    """One of `lines`, `pieces` and `blocks` goes through it, once. Undecodable bytes are kept as they are."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._raw: io.BufferedReader | None = None
        self._size = 0  # 0 for a pipe
        self.lines = self.read()

    @property
    def progress(self) -> float:
        try:
            return min(self._raw.tell() / self._size, 1.0) if self._raw and self._size else 0.0
        except ValueError:  # it is closed
            return 1.0

    def read(self) -> Iterator[str]:
        with self._opened() as text:
            while line := text.readline(MAX_LINE + 1):
                self.line += 1
                if len(line) > MAX_LINE:
                    raise self.error(TOO_LONG)
                yield line

    def pieces(self) -> Iterator[str]:
        """The lines, long ones in parts. The caller counts them in `line`."""
        with self._opened() as text:
            while piece := text.readline(16 * BLOCK):
                yield piece

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, each with its line break. The caller counts them in `line`."""
        with self._opened() as text:
            while block := text.read(BLOCK):
                whole = block.rfind("\n") + 1
                block += text.readline(MAX_LINE + 1 - (len(block) - whole))
                if len(block) - whole > MAX_LINE:
                    raise self.error(TOO_LONG, self.line + block.count("\n", 0, whole) + 1)
                yield (block if block[-1] == "\n" else block + "\n").encode(errors="surrogateescape")

    @contextmanager
    def _opened(self) -> Iterator[io.TextIOWrapper]:
        compressor = COMPRESSORS.get(self.path.suffix.lower())
        with self.path.open("rb") as self._raw:
            self._size = self.path.stat().st_size
            stream = compressor.open(self._raw) if compressor else self._raw
            with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
                try:
                    yield text
                except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                    raise self.error(f"the file is damaged: {error}", self.line + 1) from None
