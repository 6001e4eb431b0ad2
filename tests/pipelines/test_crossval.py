import json
from pathlib import Path
from xml.etree import ElementTree

import arff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, hamming_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from isoup.learners.foreign import MAJORITY
from isoup.pipelines.experiments.protocol import Folds, Holdout
from isoup.pipelines.experiments.splits import splits
from tests.fixtures.batches import sample


def write(name, features, targets, kind="{0,1}"):
    header = [f"@relation 'rows: -C {targets.shape[1]}'"]
    header += [f"@attribute y{at} {kind}" for at in range(targets.shape[1])]
    header += [f"@attribute x{at} numeric" for at in range(features.shape[1])]
    np.savetxt(
        name, np.hstack([targets, features]), "%.17g", ",", header="\n".join([*header, "@data"]), comments=""
    )


@given(st.integers(5, 80), st.integers(0, 6), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_of_equal_size_and_test_each_row_once(rows, labels, folds, seed):
    parts = list(splits(Folds(folds), np.random.default_rng(seed).random((rows, labels)) < 0.3, seed))
    assert sorted(np.concatenate([part.test for part in parts])) == list(range(rows))
    assert np.ptp([len(part.test) for part in parts]) <= 1
    assert all(sorted([*part.training, *part.test]) == list(range(rows)) for part in parts)


def test_every_part_gets_its_share_of_each_label_even_a_rare_one():
    positives = np.random.default_rng(0).random((1000, 5)) < [0.005, 0.02, 0.1, 0.3, 0.6]
    holdouts = list(splits(Holdout(0.3, 3), positives, 0))
    assert len({tuple(part.test) for part in holdouts}) == 3
    for share, parts in ((0.2, splits(Folds(5), positives, 0)), (0.3, holdouts)):
        for part in parts:
            assert len(part.test) == 1000 * share
            assert abs(positives[part.test].sum(0) - share * positives.sum(0)).max() <= 1.5


def test_a_given_split_matches_scikit_learn_scaled_on_the_training_part(command):
    features, targets = sample(0, 400)
    features[-1, :3] *= 1e3  # would flatten three columns if test rows reached the scaling
    write("train.arff", features[:300], targets[:300])
    write("test.arff", features[300:], targets[300:])
    options = ["--learner", "brknn", "--set", "k=3", "--threshold", 0.5, "--json"]
    result = json.loads(command("crossval", "train.arff", "--test", "test.arff", *options).out)
    peer = make_pipeline(MinMaxScaler(), KNeighborsClassifier(3)).fit(features[:300], targets[:300])
    answers = peer.predict(features[300:])
    assert list(result) == ["learner", "examples", "measures", "seconds", "model_mb"]
    assert result["examples"] == 100
    assert result["measures"]["hamming_score"] == pytest.approx(1 - hamming_loss(targets[300:], answers))
    assert result["measures"]["f1_macro"] == pytest.approx(f1_score(targets[300:], answers, average="macro"))


@pytest.mark.parametrize("learner", ["brknn", "nbmlc", "examples.logistic:Logistic"])
def test_the_labels_of_test_rows_reach_neither_the_model_nor_its_threshold(command, learner):
    features, targets = sample(1, 400)
    write("train.arff", features[:200], targets[:200])
    scores = []
    for truth in (targets[200:], 1 - targets[200:]):
        write("test.arff", features[200:], truth)
        printed = command("crossval", "train.arff", "--test", "test.arff", "--learner", learner, "--json").out
        scores.append(json.loads(printed)["measures"]["hamming_score"])
    assert sum(scores) == pytest.approx(1)  # the same decisions both times


def test_the_auto_threshold_of_a_fitted_method_beats_a_half_on_rare_labels(command):
    features, targets = sample(2, 1200)
    write("rows.arff", features, targets * (np.random.default_rng(0).random(targets.shape) < 0.4))
    options = [
        "crossval",
        "rows.arff",
        "--holdout",
        0.25,
        "--trials",
        2,
        "--learner",
        "brknn",
        "--set",
        "k=25",
    ]
    auto, half = (json.loads(command(*options, "--json", "--threshold", rule).out) for rule in ("auto", 0.5))
    assert auto["examples"] == 600
    assert auto["measures"]["f1_micro"] > half["measures"]["f1_micro"] + 0.15


def test_a_vocabulary_past_the_budget_keeps_its_commonest_words(command):
    lines = [
        {
            "text": f"{'yes' if row % 2 else 'no'} " + " ".join(f"w{row}x{at}" for at in range(20)),
            "labels": [str(row % 2)],
        }
        for row in range(400)
    ]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, lines)))
    printed = command("crossval", "rows.jsonl", "--learner", "nbmlc", "--set", "max_mb=1", "--json").out
    assert json.loads(printed)["measures"]["f1_micro"] == 1


def test_folds_side_by_side_give_what_they_give_in_turn(command, monkeypatch):
    write("rows.arff", *sample(3, 300))
    results = []
    for cores in (1, 4):
        monkeypatch.setattr("isoup.pipelines.cli.comparison.cores", lambda cores=cores: cores)
        results.append(json.loads(command("crossval", "rows.arff", "--json").out)["measures"])
    assert results[0] == results[1]


def test_regression_is_split_at_random(command):
    features, _ = sample(3, 200)
    write("rows.arff", features, features[:, :2] / features[:, :2].std(axis=0), "numeric")
    printed = command("crossval", "rows.arff", "--task", "regression", "--learner", MAJORITY, "--json").out
    assert json.loads(printed)["measures"]["rmse"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", 3, "--holdout", 0.3], "either --folds or --holdout"),
        (["--holdout", 30], "between 0 and 1"),
        (["--holdout", 0.01], "too few"),
        (["--folds", 21], "too few"),
        (["--folds", 3, "--test", "rows.arff"], "--test gives the split"),
        (["--repeat", 2], "takes each row once"),
        (["--limit", 0], "no labelled rows"),
    ],
)
def test_an_impossible_protocol_is_explained(command, options, message):
    write("rows.arff", *sample(0, 20))
    assert message in command("crossval", "rows.arff", "--learner", "brknn", *options, status=2).err


def test_condense_writes_unchanged_rows_that_classify_all_the_rest(command):
    features, targets = sample(4, 300, labels=1)
    write("rows.arff", features, targets)
    assert "of 300 rows" in command("condense", "rows.arff", "-o", "kept.arff", "--learner", "mlcnn-h").out
    loaded = arff.loads(Path("kept.arff").read_text())
    kept = np.array(loaded["data"], float)
    assert loaded["relation"].endswith("-C 1")
    assert [label.get("name") for label in ElementTree.parse("kept.xml").getroot()] == ["y0"]
    assert 20 < len(kept) < 200
    assert {*map(tuple, kept)} < {*map(tuple, np.hstack([targets, features]))}
    scaler = MinMaxScaler().fit(features)
    peer = KNeighborsClassifier(1).fit(scaler.transform(kept[:, 1:]), kept[:, 0])
    assert (peer.predict(scaler.transform(features)) == targets[:, 0]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "rows.arff"], "would overwrite"),
        (["-o", "rows.arff.gz"], "would overwrite"),
        (["-o", "tags.arff", "--labels", "tags.xml"], "would overwrite"),
        (["-o", "kept.csv"], "must end in .arff"),
        (["-o", "nowhere/kept.arff"], "no folder"),
        (["-o", "kept.arff", "--learner", "brknn"], "selects no prototypes"),
    ],
)
def test_condense_refuses_before_it_writes(command, tmp_path, options, message):
    write("rows.arff", *sample(0, 20, labels=1))
    for name in ("rows.xml", "tags.xml"):
        Path(name).write_text(
            '<labels xmlns="http://mulan.sourceforge.net/labels"><label name="y0"/></labels>'
        )
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in command("condense", "rows.arff", *options, status=2).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
