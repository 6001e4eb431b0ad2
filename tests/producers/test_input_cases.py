import json
from pathlib import Path

import pytest

CASES = sorted(Path(__file__).with_name("input-cases").glob("*.expected.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.name.partition(".")[0])
def test_a_real_export_is_read_rightly_or_refused_with_its_cause(command, path):
    case = json.loads(path.read_text())
    (file,) = set(path.parent.glob(path.name.replace("expected.json", "*"))) - {path}
    if "error_mentions" in case:
        assert case["error_mentions"] in command("convert", file, *case["args"], status=2).err
        return
    records = [json.loads(line) for line in command("convert", file, *case["args"]).out.splitlines()[1:-1]]
    assert [record["id"] for record in records] == [record["id"] for record in case["records"]]
    for record, wanted in zip(records, case["records"], strict=True):
        assert record.get("labels") == wanted["labels"]
        assert wanted.get("text_contains", "") in record.get("text", "")
        assert not (wanted.get("text_absent") and "text" in record)
        assert wanted.get("features", {}).items() <= record.get("features", {}).items()
