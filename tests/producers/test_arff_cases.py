import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from isoup.learners.errors import UserError
from isoup.producers.arff.reader import ArffReader

CASES = sorted((Path(__file__).parent / "arff-cases").glob("*.arff"))


def cases(bad):
    chosen = [path for path in CASES if path.name.startswith("bad_") == bad]
    assert chosen
    return pytest.mark.parametrize("path", chosen, ids=lambda path: path.stem)


def expectation(path):
    return json.loads(path.with_suffix(".expected.json").read_bytes())


def as_record(row, labels):
    """In the cases, `note` is the string attribute, `sown` the date, and `pot` may be {0,1}."""
    features = {name: 1 if value == "1" else value for name, value in row["x"].items() if value != "0"}
    record = {"features": features}
    if (text := features.pop("note", None)) is not None:
        record["text"] = text
    if features.get("sown"):
        features["sown"] = datetime.fromisoformat(features["sown"]).replace(tzinfo=UTC).timestamp()
    if "unknown" not in row:
        record["labels"] = row["y"]
    elif row["unknown"] != labels:
        record["labels"] = {label: label in row["y"] for label in labels if label not in row["unknown"]}
    return record | ({"weight": row["weight"]} if "weight" in row else {})


@cases(bad=False)
def test_a_valid_file_gives_its_rows(path):
    expected = expectation(path)
    reader = ArffReader(path)
    features = [name for name in expected["features"] if name != "note"]
    assert reader.schema == {"labels": expected["labels"], "features": features}
    assert list(reader) == [as_record(row, expected["labels"]) for row in expected["rows"]]


@cases(bad=True)
def test_a_bad_file_is_refused_with_its_name_and_line(path):
    line = expectation(path)["error"]["line"]
    with pytest.raises(UserError) as error:
        list(ArffReader(path))
    assert str(error.value).startswith(f"{path}, line {line}: " if line else f"{path}: ")
