"""`isoup serve` on one core, and a worker on the same tickets in JSON, Avro and Protobuf."""

import asyncio
import re
import sys
import threading
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import orjson

from benchmarks.common import parser, print_table, rate
from benchmarks.rig import Rig, cpu_seconds, local_rig, output_of
from benchmarks.worker import follow
from isoup.learners.model import Model
from isoup.learners.model_file import write_model
from isoup.learners.offline import evaluate
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.pipelines.runtime.kafka.local.process import Child
from tests.fixtures.guarantee import Probe
from tests.fixtures.kafka import create_topic, produce, wait_until
from tests.fixtures.registry import TICKET_FIELDS, StandInRegistry, ticket_writers

REQUESTS = 4_000


async def client(port: int, bodies: list[bytes]) -> list[float]:
    """The seconds of each request, one after another on one connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seconds = []
    for body in bodies:
        started = time.perf_counter()
        writer.write(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
        seconds.append(time.perf_counter() - started)
    writer.close()
    return seconds


async def load(port: int, bodies: list[bytes], clients: int) -> list[float]:
    parts = await asyncio.gather(*(client(port, bodies[first::clients]) for first in range(clients)))
    return [seconds for part in parts for seconds in part]


def serving(rig: Rig, rows: list[Record]) -> list[tuple[object, ...]]:
    prequential, path = Prequential(Model(ModelSettings())), rig.folder / "served.model"
    evaluate(prequential, rows)
    write_model(prequential.model, path)
    server = Child([sys.executable, "-m", "isoup", "serve", path, "--port", "0"], rig.log())
    rig.stack.callback(server.stop)
    port = int(wait_until(lambda: re.search(r":(\d+)/predict", output_of(server)), 300)[1])
    bodies = [orjson.dumps({"text": rows[number % len(rows)]["text"]}) for number in range(REQUESTS)]
    table = []
    for clients in (1, 8):
        cpu, wall = cpu_seconds(server), time.perf_counter()
        seconds = asyncio.run(load(port, bodies, clients))
        rates = rate(REQUESTS, cpu_seconds(server) - cpu), rate(REQUESTS, time.perf_counter() - wall)
        table.append(
            (clients, f"{median(seconds) * 1e3:.2f}", f"{quantiles(seconds, n=100)[-1] * 1e3:.2f}", *rates)
        )
    server.stop()
    return table


def formats(rig: Rig, rows: list[Record], repeats: int) -> list[tuple[object, ...]]:
    registry = rig.stack.enter_context(StandInRegistry())
    threading.Thread(target=registry.serve_forever, daemon=True).start()
    rig.stack.callback(registry.shutdown)
    tickets = [
        {"no": at, "body": row["text"], "seats": at % 5, "tags": row["labels"]} for at, row in enumerate(rows)
    ]
    walls = {}
    for name, write in {"json": orjson.dumps, **ticket_writers(registry)}.items():
        create_topic(rig.cluster, topic := f"tickets-{len(walls)}")
        produce(rig.cluster, topic, map(write, tickets))
        runs = []
        for _ in range(repeats):
            stream = rig.stream(1)
            worker = rig.worker(
                stream, *TICKET_FIELDS, "--schema-registry", registry.url, "--input-topic", topic
            )
            done = partial(Probe(rig.cluster, stream).caught_up, route=topic)
            runs.append(follow([worker], "has partitions", done)[0])
        walls[name] = median(run.cpu for run in runs), median(run.wall for run in runs)
    return [
        (name, rate(len(rows), cpu), rate(len(rows), wall), f"{walls['json'][1] / wall:.2f}")
        for name, (cpu, wall) in walls.items()
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--dataset", default="cooking", help="a file or a name, with raw text")
    options.add_argument("--part", choices=["serve", "formats"], action="append")
    arguments = options.parse_args()
    rows = list(SourceOptions(data_dir=arguments.data_dir).open(arguments.dataset).examples())
    name = Path(arguments.dataset).name
    with local_rig() as rig:
        if "serve" in (parts := arguments.part or ["serve", "formats"]):
            columns = ["clients", "median ms", "99% ms", "answers per CPU-second", "answers per second"]
            print_table(f"`isoup serve`: {name}, one record a request", columns, serving(rig, rows))
        if "formats" in parts:
            columns = ["", "rows per CPU-second", "rows per second", "against JSON"]
            print_table(
                f"A worker on {name}, {len(rows):,} rows", columns, formats(rig, rows, arguments.repeats)
            )


if __name__ == "__main__":
    main()
