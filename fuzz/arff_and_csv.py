"""Fuzzes the file readers: `python fuzz/arff_and_csv.py CORPUS_DIR -max_total_time=60` (needs atheris).

A file gives a UserError or records that a worker accepts. ARFF's kernels check their bounds here.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = (FOLDER := tempfile.TemporaryDirectory()).name

with atheris.instrument_imports(
    include=["isoup.producers"], exclude=["isoup.producers.arff.parser", "isoup.producers.arff.tokens"]
):
    from isoup.learners.errors import UserError
    from isoup.learners.settings import Task
    from isoup.producers.arff.reader import ArffReader  # noqa: F401 (to be instrumented)
    from isoup.producers.fields import Mapping
    from isoup.producers.reading import FileFormat, Reading
    from isoup.producers.record import encode, parse
    from isoup.producers.source import Source
    from isoup.producers.table.reader import CsvReader  # noqa: F401 (to be instrumented)

CASES = Path(__file__).parent.parent / "tests" / "producers" / "arff-cases"
TABLE = b'id;text;sown;size;labels;b\n1;"a ""b""";19.03.2031 8:15;1.234,5 %;x|y;0\n2;c;2031-03-09;(7);1;x\n'
FILE = Path(FOLDER.name) / "input"


def outcome(reading):
    try:
        records = list(Source([FILE], reading).records())
    except UserError as error:
        return str(error)
    for record in records:
        assert parse(encode(record), reading.task) == record
    return records


def try_file(data):
    FILE.write_bytes(data)
    for task in Task:
        if b"@" in data[:40]:
            outcome(Reading(task, format=FileFormat.ARFF))
        else:
            for other in (FileFormat.CSV, FileFormat.JSON, FileFormat.FASTTEXT, FileFormat.LIBSVM):
                outcome(Reading(task, format=other))
            outcome(Reading(task, Mapping(labels=("labels", "b")), format=FileFormat.CSV))


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for case in CASES.glob("*.arff"):
        shutil.copy(case, corpus)
    (corpus / "table.csv").write_bytes(TABLE)
    atheris.Setup(sys.argv, try_file)
    atheris.Fuzz()
