"""However a model was taught, one record gets one answer from it, whichever way it comes."""

import csv
import json
import random
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoup import Estimator
from isoup.learners.contract import SCORE
from isoup.learners.model_file import read_model
from isoup.learners.rows import Row
from isoup.learners.settings import Task
from isoup.pipelines.cli.evaluate import evaluate
from isoup.pipelines.cli.model_options import HoldOptions, ModelOptions
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers.saved_fields import mapping_for

TASK = Task.CLASSIFICATION
# For each field, the values that go with the labels a and b: as a table has them, and as JSON may too.
VALUES = {
    "zip": [("02139",), ("94110", 94110)],
    "price": [("$5.50",), ("1249.5", 1249.5)],
    "paid": [("true", True), ("false", False)],
    "due": [("2026-03-01",), ("2027-11-20T08:00:00Z",)],
    "sent": [("25/03/2026",), ("01/02/2027",)],
    "region": [("NA",), ("EU",)],
    "grade": [("1", 1), ("two",)],
    "seats": [("", None), ("0", 0)],
}
SUBJECTS = ["the printer jams again", "my password has expired"]
NAMED = {"id_field": "no", "text_field": ["subject"], "feature_field": [*VALUES], "labels_field": ["tags"]}


def write(path, rows):
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def history():
    chance = random.Random(0)
    for number in range(300):
        tag = chance.randrange(2)
        values = {name: options[tag ^ (chance.random() < 0.2)][0] for name, options in VALUES.items()}
        yield {
            "no": number,
            "subject": f"{SUBJECTS[tag ^ (chance.random() < 0.3)]} w{number}",
            **values,
            "tags": "ab"[tag],
        }


@pytest.fixture(scope="module", params=["named columns", "guessed columns", "the user's JSON", "our records"])
def saved(request, tmp_path_factory):
    folder, rows, options = tmp_path_factory.mktemp("model"), list(history()), NAMED
    if request.param == "guessed columns":
        options = {"id_field": "no", "labels_field": ["tags"]}
    if ours := request.param == "our records":
        features = [{name: row[name] for name in VALUES} for row in rows]
        rows = [
            {"text": row["subject"], "features": own, "labels": [row["tags"]]}
            for row, own in zip(rows, features, strict=True)
        ]
    file = write(folder / ("old.csv" if "columns" in request.param else "old.jsonl"), rows)
    evaluate(
        str(file), SourceOptions(**{} if ours else options), ModelOptions(), HoldOptions(), save=folder / "m"
    )
    return folder, read_model(folder / "m"), "text" if ours else "subject"


@cache
def estimator_in(folder):
    return Estimator.load(folder / "m")


def scores(model, record):
    row = Row(record.get("features", {}), mode=SCORE, text=record.get("text", ""))
    return model.process([row]).scores.values


@given(
    st.fixed_dictionaries(
        {name: st.sampled_from([*options, ("", None)]) for name, options in VALUES.items()}
    ),
    st.sampled_from([*SUBJECTS, ' Printer,\n "password" ']),
    st.randoms(),
)
def test_a_record_gets_one_answer_from_csv_json_a_topic_and_python(saved, values, subject, chance):
    folder, model, text = saved
    cells = {"no": 1, text: subject, "notes": "never seen by it"} | {
        name: forms[0] for name, forms in values.items()
    }
    document = cells | {
        name: chance.choice(forms) for name, forms in values.items() if forms[0] or name != "seats"
    }
    files = write(folder / "new.csv", [cells]), write(folder / "new.jsonl", [document])
    records = [next(SourceOptions().open(file, labelled=False, model=model).examples()) for file in files]
    records.append(
        mapping_for(model.featuriser, topic=True).example(None, json.dumps(document).encode(), TASK)
    )
    records.append(mapping_for(model.featuriser).question(document, TASK))
    records.append({"text": subject, "features": {name: document[name] for name in VALUES}})
    for record in records[1:]:
        np.testing.assert_allclose(
            scores(model, record), scores(model, records[0]), atol=1e-6, err_msg=str(record)
        )
    from_python = [chances[True] for chances in estimator_in(folder).predict_proba_one(document).values()]
    np.testing.assert_allclose(from_python, scores(model, records[0]), atol=1e-6)


@pytest.mark.parametrize("name", sorted(VALUES.keys() - {"seats"}))
def test_each_field_reaches_the_model_as_it_was_learnt(saved, name):
    _, model, _ = saved
    first, second = (scores(model, {"features": {name: forms[0]}}) for forms in VALUES[name])
    assert not np.allclose(first, second)


def test_predict_and_warm_start_need_no_field_options_and_given_ones_override(command, tmp_path):
    rows = list(history())
    named = [
        "--id-field",
        "no",
        "--text-field",
        "subject",
        "--feature-field",
        "zip",
        "--labels-field",
        "tags",
    ]
    command("evaluate", write(tmp_path / "all.csv", rows), *named, "--save", "all")
    command("evaluate", write(tmp_path / "first.csv", rows[:150]), *named, "--save", "first")
    command("evaluate", write(tmp_path / "rest.jsonl", rows[150:]), "--warm-start", "first", "--save", "both")
    answers = command("predict", "all", "all.csv", "--limit", 5).out
    assert [json.loads(line)["id"] for line in answers.splitlines()] == [*"01234"]
    assert (
        read_model(tmp_path / "both").featuriser.fields["options"]
        == read_model(tmp_path / "all").featuriser.fields["options"]
    )
    assert read_model(tmp_path / "both").featuriser.field_names() == ["zip"]
    assert command("predict", "all", "all.csv", "--limit", 5, *named).out == answers

    renamed = write(
        tmp_path / "renamed.csv", [{"Title": row["subject"], "ZIP": row["zip"]} for row in rows[:5]]
    )
    assert command("predict", "all", renamed, "--text-field", "title").out == answers
    other = write(tmp_path / "other.csv", [{"body": "t", "size": 1}])
    assert "no 'subject' or 'zip'" in command("predict", "all", other, status=2).err
    (tmp_path / "ours.jsonl").write_text(command("convert", "all.csv", "--limit", 5, *named).out)
    assert command("predict", "all", "ours.jsonl").out == answers
    assert '"fields":{"region":' in command("predict", "all", "rest.jsonl", "--keep-field", "region").out
