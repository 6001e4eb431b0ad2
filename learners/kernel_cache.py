"""Keeps kernels' machine code on disk for as long as the sources that it was made from are unchanged."""

import hashlib
import inspect
import logging
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

ROOT = Path(__file__).parents[2]  # the folder that holds `isoup`
# A tenth of the time that `ast` would take at every start. A test holds it against the real import graph.
IMPORT = re.compile(r"^ *(?:from (isoup[\w.]*) import (\([^)]*|.*)|import (isoup[\w.]*))", re.MULTILINE)


def open_cache(function: Callable[..., Any]) -> Any:
    try:
        return DiskCache(function)
    except RuntimeError:  # numba found no folder that it can write to
        return NoCache()


class DiskCache(FunctionCache):
    """numba watches a kernel's own file, but callees, constants and options come from what that imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        version = numba.__version__, stamp(Path(inspect.getfile(function)))
        self._cache_file = Entries(self._cache_path, self._impl.filename_base, version)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile; machine code needs only its allocator."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:  # such as a full disk
            _warn()


class Entries(IndexDataCacheFile):
    """A whole file for each signature. With numba's index, processes that start together can mix them up."""

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError), self.path(key).open("rb") as file:
            # The stamp comes first, since the rest of a stale file may name classes that are gone.
            if pickle.load(file) == self._source_stamp and pickle.load(file) == key:
                return pickle.load(file)
        return None

    def save(self, key: Any, data: Any) -> None:
        with self._open_for_write(self.path(key)) as file:
            file.writelines(map(self._dump, (self._source_stamp, key, data)))

    def path(self, key: Any) -> Path:
        signature, machine, _ = key
        kind = list(map(str, signature)), machine, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        return Path(self._data_path(self._data_name(zlib.crc32(repr(kind).encode()))))


class NoCache(NullCache):
    def save_overload(self, sig: Any, cres: Any) -> None:
        _warn()


@cache
def _warn() -> None:
    logging.getLogger(__name__).warning(
        "isoup: compiled code cannot be kept, so every start compiles it again; "
        "set NUMBA_CACHE_DIR to a writable folder to spare the wait"
    )


@cache
def stamp(path: Path) -> str:
    return hashlib.sha256(b"".join(sorted(_read(source)[0] for source in sources(path)))).hexdigest()


def sources(path: Path) -> set[Path]:
    """The file, and every file of isoup that it imports, directly or not."""
    found, waiting = set(), {path}
    while waiting:
        found |= waiting
        waiting = {imported for source in waiting for imported in _read(source)[1]} - found
    return found


@cache
def _read(path: Path) -> tuple[bytes, set[Path]]:
    """A file's digest, and the files that it imports."""
    if not path.is_file():  # a kernel typed at a prompt
        return b"", set()
    content = path.read_bytes()
    imported = set()
    for home, names, module in IMPORT.findall(content.decode()):
        for name in re.findall(r"(\w+)(?: as \w+)?", re.sub("#.*", "", names)) or [""]:
            imported.add(_file(module or f"{home}.{name}"))
    return hashlib.sha256(content).digest(), imported


@cache
def _file(name: str) -> Path:
    """The file of a module, or of a name in one."""
    parent = name.rpartition(".")[0]
    if parent and (home := _file(parent)).name != "__init__.py":
        return home
    path = ROOT.joinpath(*name.split("."))
    return next(filter(Path.is_file, [path.with_suffix(".py"), path / "__init__.py"]), None) or _file(parent)
