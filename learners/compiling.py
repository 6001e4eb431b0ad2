"""Compiles functions with numba, and keeps the machine code on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from isoup.learners.kernel_cache import open_cache

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}

# Casts. numba widens every other sum to 64 bits, and tests every signed index for being negative.
single: Any = np.float32
signed: Any = np.intp
unsigned: Any = np.uintp


def compiled(function: Callable[..., Any], /, **options: Any) -> Any:
    dispatcher: Any = njit(**OPTIONS, **options)(function)
    dispatcher._cache = open_cache(function)
    return dispatcher


# A kernel allocates nothing, so it can do without reference counts, which cost more than the arithmetic.
_BARE: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "forceinline": True}
_njit: Any = njit
kernel: Callable[[Any], Any] = partial(compiled, **_BARE)
subroutine: Callable[[Any], Any] = _njit(no_cpython_wrapper=True, **OPTIONS, **_BARE)  # for kernels alone
