"""A help desk that labels as people do: after 500 complete rows, what does each kind of feedback do?

`python -m benchmarks.feedback --data-dir DIR` takes about a minute. True F1 is over the later half.
"""

import argparse
import random
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.common import print_table, text_set
from isoup.learners.evaluation.answering import labelsets
from isoup.learners.evaluation.windows import Windows
from isoup.learners.model import Model
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.settings import ModelSettings

SETS = {"banking": 2071, "reuters": 5000, "goemotions": 6000, "cooking": 6000}
HISTORY, STEP, DELAY = 500, 25, 2  # rows; and steps after which their feedback comes

# From the labels that were shown, the true ones and a random number, to a record's fields.
Staff = Callable[[set[str], set[str], float], dict | None]
STAFF: dict[str, Staff] = {
    "none": lambda shown, true, draw: None,
    "complete": lambda shown, true, draw: {"labels": sorted(true)},
    "adding only": lambda shown, true, draw: {"add": sorted(true - shown)} if true - shown else None,
    "removing only": lambda shown, true, draw: {"remove": sorted(shown - true)} if shown - true else None,
    "both": lambda shown, true, draw: (
        {"add": sorted(true - shown), "remove": sorted(shown - true)} if shown != true else None
    ),
    "only true": lambda shown, true, draw: (
        {"labels": dict.fromkeys(sorted(true - shown), True)} if true - shown else None
    ),
    "echoes": lambda shown, true, draw: {"labels": sorted(shown if draw < 0.9 else true)},
}


class Desk:
    """A stream of one partition, with a second for each record."""

    def __init__(self, **settings) -> None:
        self.prequential, self.windows, self.offset = (
            Prequential(Model(ModelSettings(**settings))),
            Windows(),
            0,
        )
        self.warned: set[str] = set()

    def send(self, records: list[Record]) -> list[set[str]]:
        events = [(at, float(at), record) for at, record in enumerate(records, self.offset)]
        self.offset += len(events)
        answers = []
        for scored in self.prequential.process(events):
            self.windows.add(scored)
            answers += map(set, labelsets(scored.predicted()))
        self.warned.update(warning["code"] for warning in self.report["warnings"])
        return answers

    @property
    def report(self) -> dict:
        return self.windows.preview()

    def ask(self, rows: list[Record]) -> list[set[str]]:
        return self.send([{"id": row["id"], "text": row["text"]} for row in rows])

    def serve(self, rows: list[Record], staff: Staff) -> list[set[str]]:
        answers, due, chance = [], deque([[]] * DELAY), random.Random(0)
        for start in range(0, len(rows), STEP):
            some = rows[start : start + STEP]
            answers += (shown := self.ask(some))
            said = [
                staff(labels, set(row["labels"]), chance.random())
                for row, labels in zip(some, shown, strict=True)
            ]
            due.append([{"id": row["id"]} | fields for row, fields in zip(some, said, strict=True) if fields])
            self.send(due.popleft())
        return answers


def rates(answers: list[set[str]], rows: list[Record]) -> tuple[float, float]:
    """Precision and F1."""
    hits = sum(len(shown.intersection(row["labels"])) for shown, row in zip(answers, rows, strict=True))
    tags = sum(map(len, answers))
    return hits / max(tags, 1), 2 * hits / (tags + sum(len(row["labels"]) for row in rows))


def true_f1(rows: list[Record], staff: Staff, **settings) -> tuple[float, Desk]:
    desk, half = Desk(**settings), (len(rows) - HISTORY) // 2
    desk.send(rows[:HISTORY])
    return rates(desk.serve(rows[HISTORY:], staff)[-half:], rows[-half:])[1], desk


def calibration(rows: list[Record]) -> Iterator[float]:
    """Expected and true F1 on the last 800 rows; true precision under `precision=0.9` after the history."""
    desk, sure = Desk(), Desk(threshold="precision=0.9")
    f1 = rates(desk.send(rows)[-800:], rows[-800:])[1]
    yield from (desk.report["expected"]["f1"], f1, rates(sure.send(rows)[HISTORY:], rows[HISTORY:])[0])


def undo(rows: list[Record]) -> Iterator[float]:
    """F1 on unseen rows: before 1,500 are relabelled by mistake, after, and once that is undone."""
    desk, learnt, unseen = Desk(), rows[:-500], rows[-500:]
    desk.send([row | {"hold": True} for row in learnt])
    yield rates(desk.ask(unseen), unseen)[1]
    since = desk.offset
    desk.send([{"id": row["id"], "labels": rows[0]["labels"]} for row in learnt[-1500:]])
    yield rates(desk.ask(unseen), unseen)[1]
    desk.send([{"amend": {"undo_from": since}}])
    yield rates(desk.ask(unseen), unseen)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=[*SETS])
    arguments = parser.parse_args()
    sets = [text_set(arguments.data_dir / "text", name, SETS[name]) for name in arguments.sets]
    table = []
    for name, staff in STAFF.items():
        results = [true_f1(rows, staff) for rows in sets]
        warned = sorted(set.union(*(desk.warned for _, desk in results)))
        table.append([name, *(f"{f1:.3f}" for f1, _ in results), ", ".join(warned)])
    print_table("True F1 by feedback", ["Feedback", *arguments.sets, "Warnings"], table)
    names = [
        "Expected F1",
        "True F1",
        "Precision under precision=0.9",
        "F1 before a mistake",
        "after it",
        "undone",
    ]
    columns = [[f"{figure:.3f}" for figure in (*calibration(rows), *undo(rows))] for rows in sets]
    print_table(
        "Calibration and undo", ["", *arguments.sets], [*map(list, zip(names, *columns, strict=True))]
    )


if __name__ == "__main__":
    main()
