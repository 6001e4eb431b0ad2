"""Generated tickets: an input that no default was chosen on."""

import csv
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import orjson
import pandas as pd

from isoup.learners.records import Record

SIZES = {"small": (500, 20), "large": (50_000, 300)}  # rows, labels
VOCABULARY, WORDS, CUES = 50_000, 40, 8


def tickets(rows: int, labels: int) -> list[Record]:
    """Words and labels are as uneven as in real text. Each label brings two of its own cue words."""
    random = np.random.default_rng(0)
    letters = np.array([*ascii_lowercase])
    words = np.array(["".join(random.choice(letters, size)) for size in random.integers(3, 10, VOCABULARY)])
    cues = random.choice(words[1000:], (labels, CUES))

    def uneven(count: int, shape: tuple[int, int]) -> np.ndarray:
        shares = 1 / np.arange(1, count + 1)
        return random.choice(count, shape, p=shares / shares.sum())

    records: list[Record] = []
    for row, (filler, tags) in enumerate(
        zip(uneven(VOCABULARY, (rows, WORDS)), uneven(labels, (rows, 3)), strict=True)
    ):
        tags = np.unique(tags[: 1 + row % 3])
        said = random.permutation([*words[filler], *cues[tags][:, random.integers(0, CUES, 2)].flat])
        records.append({"id": f"t{row}", "text": " ".join(said), "labels": [f"tag{tag}" for tag in tags]})
    return records


def write_files(records: list[Record], folder: Path) -> None:
    """As `tickets.jsonl`, `.csv` and `.parquet`."""
    (folder / "tickets.jsonl").write_bytes(b"\n".join(map(orjson.dumps, records)))
    pd.DataFrame(records).to_parquet(folder / "tickets.parquet")
    with (folder / "tickets.csv").open("w", newline="") as file:
        rows = ((row["id"], row["text"], ";".join(row["labels"])) for row in records)
        csv.writer(file).writerows([("id", "text", "labels"), *rows])
