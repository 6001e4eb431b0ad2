"""Compiles functions with numba, and keeps the machine code on disk."""

import hashlib
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

ROOT = Path(__file__).parent.parent
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}

# Casts. numba widens every other sum to 64 bits, and tests every signed index for being negative.
single: Any = np.float32
signed: Any = np.intp
unsigned: Any = np.uintp


def compiled(function: Callable[..., Any], /, **options: Any) -> Any:
    """numba renews its cache when the function's own file changes; this one also when a callee's does."""
    dispatcher: Any = njit(cache=True, **OPTIONS, **options)(function)
    index = dispatcher._cache._cache_file
    index._source_stamp = index._source_stamp, _stamp(function.__module__.split(".")[1])
    return dispatcher


@cache
def _stamp(package: str) -> str:
    sources = (path.read_bytes() for path in sorted((ROOT / package).rglob("*.py")))
    kernels = filter(re.compile(rb"@(compiled|kernel|subroutine)").search, sources)
    return hashlib.sha256(b"".join(kernels)).hexdigest()


# A kernel allocates nothing, so it can do without reference counts, which cost more than the arithmetic.
_BARE: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}
_njit: Any = njit
kernel: Callable[[Any], Any] = partial(compiled, **_BARE)
subroutine: Callable[[Any], Any] = _njit(no_cpython_wrapper=True, **OPTIONS, **_BARE)  # for kernels alone
