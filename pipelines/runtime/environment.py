"""Environment variables that are meant for other programs, and that a library would act on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase


@contextmanager
def hiding(*patterns: str) -> Iterator[None]:
    names = [name for name in os.environ if any(fnmatchcase(name, pattern) for pattern in patterns)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
