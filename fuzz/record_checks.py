"""Fuzzes the record checks: `python fuzz/record_checks.py CORPUS_DIR -max_total_time=60` (needs atheris).

With or without a field mapping, a value is refused briefly or gives a record that a second check keeps.
"""

import sys
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["isoup.producers"]):
    from isoup.learners.settings import Task
    from isoup.producers.fields import EmptyLabels, Mapping
    from isoup.producers.record import BadRecord, encode, parse

SEEDS = [
    b'{"id": 1, "features": {"a": 1e30, "b": "x", "c": null}, "text": "t", "labels": ["x", 2], "weight": 1}',
    b'{"id": "a", "labels": {"x": true, "y": 0}, "hold": true, "more": [[{}]]}',
    b'{"id": 1.5, "features": {}, "targets": {"x": 1.5, "y": null}}',
    b'{"schema": {"labels": ["x"], "features": ["a"]}}',
    b'{"flush": true}',
    b'{"a": {"b": [{"c": "x,y"}, {"c": [1]}]}, "b": "1", "c": 0, "t": ["u", 1], "f": {"g": [1, "2"]}}',
    b'["x", 7]',
]
MAPPINGS = [
    Mapping(),
    Mapping("@key", ("t",), ("f",), ("a.b.c",), ",", EmptyLabels.NONE),
    Mapping("a.b.0.c", ("a.b.c",), ("f.g",), ("b", "c")),
    Mapping("b", ("text",), ("features",), ("c",)),
]
READERS = [parse, *(partial(read, b"key") for each in MAPPINGS for read in (each.example, each.label))]


def try_value(value):
    for task in Task:
        for read in READERS:
            try:
                record = read(value, task)
            except BadRecord as reason:
                assert len(str(reason).encode()) < 10_000
            else:
                assert record is None or parse(encode(record), task) == record


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed{number}").write_bytes(seed)
    atheris.Setup(sys.argv, try_value)
    atheris.Fuzz()
