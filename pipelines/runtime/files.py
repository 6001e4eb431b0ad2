"""The limit on open files, which each task's producer counts against."""

import resource
from contextlib import suppress

from isoup.learners.errors import UserError

MOST = 1 << 20  # asked for where there is no hard limit
MACOS_MOST = 10_240  # OPEN_MAX, which macOS may hold a process to whatever its hard limit says


def raise_limit() -> int:
    """Raise the soft limit as far as the system allows, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (MOST if hard == resource.RLIM_INFINITY else hard, MACOS_MOST):
        if soft != resource.RLIM_INFINITY and wanted > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
    return MOST if soft == resource.RLIM_INFINITY else soft


def check_limit(limit: int, tasks: int, brokers: int) -> None:
    """librdkafka has a pipe for each broker, and sockets to the coordinator and to the leaders in use."""
    needed = 150 + 40 * brokers + tasks * (5 + 2 * brokers + min(brokers, 3))
    if needed > limit:
        raise UserError(
            f"this worker's {tasks} tasks need about {needed:,} open files, and the limit is {limit:,}; "
            "raise it with `ulimit -n`, or share the agents among workers with --agents"
        )
