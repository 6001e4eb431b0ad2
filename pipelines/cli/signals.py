"""Stopping a command by a signal, so that it cleans up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let SIGTERM and a closed terminal run `finally` blocks, as Ctrl-C does."""
    stops: list[BaseException] = []

    def stop(number: int, _: object) -> None:
        stops.append(KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number))
        raise stops[-1]

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, stop)
    try:
        yield
    except Exception:
        if stops:  # it struck inside a C library, which raised an error of its own instead
            raise stops[0] from None
        raise
