"""The file that `--known-labels` names: a label on each line, and after a tab its description."""

import csv
from pathlib import Path

from isoup.learners.errors import UserError
from isoup.producers.record import check_schema
from isoup.producers.textfile import TextFile, require_utf8


def read_known_labels(path: Path) -> dict[str, str]:
    file, known = TextFile(path), dict[str, str]()
    with file.blame():
        for line in map(require_utf8, file.lines):
            name, *description = (cell.strip() for cell in next(csv.reader([line], delimiter="\t")) or [""])
            if name:
                schema = check_schema({"descriptions": {name: " ".join(description).strip()}})
                known |= {schema["labels"][0]: ""} | schema["descriptions"]
    if not known:
        raise UserError(f"{path} lists no labels")
    return known
