"""A record gets the same answer from Python as from the commands, whichever of them taught the model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from isoup import Estimator
from tests.fixtures.kafka import produce, read

TICKETS = pd.DataFrame(
    {
        "ref": f"t{row}",
        "Subject": f"the {'tap drips' if row % 2 else 'lamp flickers'} in room {row % 150}",
        "zip": f"0213{row % 3}",
        "size": row % 7 + 0.5,
        "tags": ("water" if row % 2 else "power") + ";far" * (row % 3 == 0),
    }
    for row in range(240)
)


def scores_by_command(isoup, model, path, labels):
    answers = map(json.loads, isoup("predict", model, path).stdout.splitlines())
    return np.array([[answer["scores"].get(label, 0) for label in labels] for answer in answers])


@pytest.mark.parametrize("fields", ["", "--text-field Subject --feature-field zip --feature-field size"])
def test_a_model_of_a_file_takes_that_files_records(fields, isoup, tmp_path):
    TICKETS[:200].to_csv(tmp_path / "old.csv", index=False)
    (new := TICKETS[200:]).to_csv(tmp_path / "new.csv", index=False)
    options = f"--id-field ref --labels-field tags {fields}".split()
    isoup("evaluate", tmp_path / "old.csv", "--save", tmp_path / "model", *options)
    model = Estimator.load(tmp_path / "model")
    wanted = scores_by_command(isoup, tmp_path / "model", tmp_path / "new.csv", model.labels)
    assert wanted.std(axis=0).min() > 0.1
    for x in new, new.to_dict("records"), pd.read_csv(tmp_path / "new.csv"):
        np.testing.assert_allclose(model.predict_proba(x), wanted, atol=1e-3)


def test_a_model_of_a_frame_reads_a_file_with_no_options(isoup, tmp_path):
    x = TICKETS[["Subject", "zip", "size"]]
    model = Estimator().partial_fit(x[:200], TICKETS.tags[:200].str.split(";"))
    model.save(tmp_path / "model")
    TICKETS[200:].to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    scores = scores_by_command(isoup, tmp_path / "model", tmp_path / "new.jsonl", model.labels)
    np.testing.assert_allclose(scores, model.predict_proba(x[200:]), atol=1e-3)


@pytest.mark.kafka
def test_a_stream_of_ones_own_learner_exports_to_python(
    cluster, stream, start_worker, isoup, tmp_path, monkeypatch
):
    monkeypatch.chdir(Path(__file__).parents[2])
    own, tags = "examples.logistic:Logistic", TICKETS.tags.str.split(";")
    worker = start_worker("--learner", own, "--set", "rate=0.5").ready()
    produce(
        cluster,
        stream.examples,
        [{"text": text, "labels": y} for text, y in zip(TICKETS.Subject, tags, strict=True)],
    )
    read(cluster, stream.labelsets, len(TICKETS))
    place = "--stream", stream.name, "--brokers", cluster.brokers
    isoup("model", "export", *place, "--learner", own, "--set", "rate=0.5", "-o", tmp_path / "model")
    worker.terminate()
    assert Estimator.load(tmp_path / "model", own).predict_one("tap drips")["water"]
