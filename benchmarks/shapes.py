"""Every learner on generated streams of many shapes, from records to metrics, as `isoup evaluate` runs it."""

import gc
import time
from collections.abc import Iterator

from benchmarks.common import as_text, parser, print_table, rate, timed
from isoup.learners.model import Model
from isoup.learners.offline import evaluate, warm_up
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.registry import LEARNERS
from isoup.learners.settings import ModelSettings
from isoup.producers.generate import GeneratedStream, Shape
from isoup.producers.source import delay_labels


def streams() -> Iterator[tuple[str, list[Record]]]:
    for name, shape in {
        "20,000 rows": Shape(rows=20_000),
        "200,000 rows": Shape(rows=200_000),
        "1,000 labels": Shape(rows=20_000, labels=1000),
        "200,000 features": Shape(rows=20_000, features=200_000),
        "Dense, 120 × 101": Shape(rows=20_000, features=120, labels=101, dense=True),
    }.items():
        yield name, list(GeneratedStream(shape).records())
    yield "Late labels", list(delay_labels(GeneratedStream(Shape(rows=20_000)).examples(), 1000))
    yield (
        "Long text",
        list(map(as_text, GeneratedStream(Shape(rows=4000, features=50_000, words=2000)).records())),
    )


def rows_a_second(learner: str, records: list[Record], seconds: float) -> str:
    """Over the whole stream, or over as much of it as takes about `seconds`, marked with a star."""
    deadline = time.perf_counter() + seconds
    timely = (record for record in records if time.perf_counter() < deadline)
    taken, report = timed(lambda: evaluate(Prequential(Model(ModelSettings(learner))), timely))
    return rate(report["total"]["examples"], taken.cpu) + "*" * (report["last_offset"] + 1 < len(records))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--learner", action="append", choices=LEARNERS, help="only this learner; repeatable")
    options.add_argument("--seconds", type=float, default=2, help="time for each learner on each stream")
    arguments = options.parse_args()
    table = {learner: [f"`{learner}`"] for learner in arguments.learner or LEARNERS}
    for learner in table:
        warm_up(ModelSettings(learner))
    header = ["Learner"]
    for name, records in streams():
        header.append(name)
        gc.freeze()  # a stream does not hold all its records, so the collector must not be timed on them
        for learner, row in table.items():
            row.append(rows_a_second(learner, records, arguments.seconds))
    print_table(
        "Rows per CPU-second by shape (* on the rows that fitted in the time)", header, table.values()
    )


if __name__ == "__main__":
    main()
