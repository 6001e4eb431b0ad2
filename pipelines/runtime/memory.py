"""The C library's allocator, which by default is made for threads that all run at once."""

import ctypes

M_ARENA_MAX = -8  # glibc's


def share_one_heap() -> None:
    """Or each group of threads keeps the most memory that it ever used. It must precede the first thread."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
