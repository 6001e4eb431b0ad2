"""Whole commands, from the start of the process to its end."""

import os
import tempfile
from functools import partial

from benchmarks.common import isoup, parser, print_table, repeated, timed


def main() -> None:
    arguments = parser(__doc__).parse_args()
    data = ["--data-dir", arguments.data_dir] if arguments.data_dir else []
    commands = [["--help"], ["evaluate", "enron"], ["evaluate", "imdb"], ["run"], ["run", "20ng"]]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, _ = timed(partial(isoup, "run", env=environment))
        table = [["`isoup run`, nothing compiled", f"{cold.wall:.1f}", f"{cold.cpu:.1f}"]]
        for command in commands:
            work = partial(isoup, *command, *(data if command[1:] else []), env=environment)
            seconds, _ = repeated(arguments.repeats, work)
            table.append([f"`isoup {' '.join(command)}`", f"{seconds.wall:.2f}", f"{seconds.cpu:.2f}"])
    print_table("Whole commands", ["Command", "Wall seconds", "CPU seconds"], table)


if __name__ == "__main__":
    main()
