"""How long output pauses when workers join, stop and die, and how long a 100 MB model takes to restore."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import load, parser, print_table, timed
from benchmarks.latency import Stopwatch
from benchmarks.rig import Rig, local_rig
from isoup.learners.records import Record
from tests.fixtures.driver import tickets
from tests.fixtures.guarantee import Probe
from tests.fixtures.kafka import produce
from tests.fixtures.workers import UNCOMPRESSED, write_large_model

PARTITIONS = 4
RATE = 500


def longest_wait(watch: Stopwatch, event: Callable[[], object], seconds: float) -> float:
    """The longest that a record waited for its labelset while `event` happened."""
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(watch.send, RATE, seconds)
        time.sleep(0.5)
        event()
        return max(watch.answered[number] - watch.sent[number] for number in sending.result())


def pauses(rig: Rig, records: list[Record]) -> Iterator[tuple[str, float]]:
    stream = rig.stream(PARTITIONS)
    workers = [rig.worker(stream).ready()]
    watch = Stopwatch(rig, stream, stream.examples, PARTITIONS, records)
    watch.send(RATE, 2)
    yield "Pause: a worker joins", longest_wait(watch, lambda: workers.append(rig.worker(stream).ready()), 8)
    yield "Pause: one of two gets SIGTERM", longest_wait(watch, workers[0].terminate, 3)
    workers.append(rig.worker(stream).ready())
    yield "Pause: one of two gets kill -9", longest_wait(watch, workers[1].stop, 12)
    watch.close()
    workers[2].stop()


def large_model(rig: Rig) -> Iterator[tuple[str, float]]:
    stream = rig.stream(1)
    worker = rig.worker(
        stream, "--warm-start", write_large_model(rig.folder / "model"), patch=UNCOMPRESSED
    ).ready()
    produce(rig.cluster, stream.examples, tickets(100))
    Probe(rig.cluster, stream).catch_up()
    yield "100 MB model: SIGTERM to exit, with a snapshot", timed(worker.terminate)[0].wall
    yield "100 MB model: restore", float(rig.worker(stream).logged(r"learn\[0\] restored .* in (\S+) s")[1])


def main() -> None:
    _, records = load("20ng", parser(__doc__).parse_args().data_dir)
    with local_rig() as rig:
        rows = [(name, f"{seconds:.2f}") for name, seconds in (*pauses(rig, records), *large_model(rig))]
    print_table(f"Recovery ({PARTITIONS} partitions, {RATE} records a second)", ["", "seconds"], rows)


if __name__ == "__main__":
    main()
