"""Compiles functions with numba, and keeps the machine code on disk."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}

_sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_STAMP = hashlib.sha256(b"".join(filter(re.compile(rb"@(compiled|kernel|subroutine)").search, _sources)))


def compiled(function: Callable[..., Any], /, **options: Any) -> Any:
    """numba renews its cache only when the function's own file changes; this one, when any kernel's does."""
    dispatcher: Any = njit(cache=True, **OPTIONS, **options)(function)
    dispatcher._cache._cache_file._source_stamp = _STAMP.hexdigest()
    return dispatcher
