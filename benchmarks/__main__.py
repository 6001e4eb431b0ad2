"""Every speed benchmark, one after another, each in a process of its own. Prints Markdown."""

import subprocess
import sys

from benchmarks.common import parser

options = parser(__doc__)
options.add_argument("--peer-python", help="a Python that has Quix Streams, Vowpal Wabbit and orjson")
arguments = options.parse_args()
shared = ["--repeats", str(arguments.repeats)] + (
    ["--data-dir", arguments.data_dir] if arguments.data_dir else []
)
own = {
    "learning": [],
    "reading": [],
    "commands": [],
    "methods": [],
    "worker": ["--peer-python", arguments.peer_python] if arguments.peer_python else [],
    "scaling": [],
    "inputs": [],
    "latency": [],
    "recovery": [],
    "shapes": [],
    "papers": ["--part", "condensing", "--part", "neighbours", "--part", "fitting"],
}
for name, more in own.items():
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *shared, *more], check=True)
