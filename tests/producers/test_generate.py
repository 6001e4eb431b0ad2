from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

from isoup.learners.settings import Task
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers.generate import Drift, GeneratedStream, Shape

SMALL = Shape(rows=4000, features=150, labels=8)


def arrays(shape):
    stream = GeneratedStream(shape)
    rows = list(stream.examples())
    features = DictVectorizer(sparse=False).fit_transform(row["features"] for row in rows)
    return features, np.array([[label in row["labels"] for label in stream.labels] for row in rows])


def linear_f1(features, truth):
    half = len(truth) // 2
    scores = Ridge().fit(features[:half], truth[:half]).predict(features[half:])
    return f1_score(truth[half:], scores > 0.4, average="micro")


@pytest.mark.parametrize("dense", [False, True])
def test_a_linear_model_learns_the_stream_but_not_one_with_regions(dense):
    assert linear_f1(*arrays(replace(SMALL, dense=dense))) > 0.8
    features, truth = arrays(replace(SMALL, dense=dense, regions=3))
    region = features[:, -1] == 2
    assert linear_f1(features, truth) + 0.2 < linear_f1(features[region], truth[region])


@pytest.mark.parametrize(
    ("drift", "shares"),
    [
        (Drift.ABRUPT, [0, 0, 0, 0, 1, 1, 1, 1]),
        (Drift.GRADUAL, [0, 0, 0, 0.25, 0.75, 1, 1, 1]),
        (Drift.RECURRING, [0, 0, 1, 1, 0, 0, 1, 1]),
    ],
)
def test_drift_changes_the_labels_of_the_same_rows(drift, shares):
    (features, steady), (same, moved) = arrays(SMALL), arrays(replace(SMALL, drift=drift))
    assert (features == same).all()
    assert (steady != moved).any(axis=1).reshape(8, -1).mean(axis=1) == pytest.approx(shares, abs=0.06)


def test_the_vocabulary_grows_with_every_row():
    rows = GeneratedStream(replace(SMALL, new_words=2)).examples()
    assert len({word for row in rows for word in row["text"].split()}) == 2 * SMALL.rows


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"dense": True, "regions": 2},
        {"new_words": 1},
        {"task": Task.REGRESSION},
        {"features": 1, "labels": 1},
    ],
)
def test_the_file_holds_the_streams_records(tmp_path, changes):
    stream = GeneratedStream(replace(SMALL, rows=50, **changes))
    stream.write(tmp_path / "a.arff.gz")
    assert list(SourceOptions().open(tmp_path / "a.arff.gz", stream.shape.task).records()) == list(
        stream.records()
    )


def test_the_command_writes_the_same_file_for_the_same_seed(isoup, tmp_path):
    def generate(seed):
        isoup(
            "generate", tmp_path / "a.arff", "--rows", 20, "--labels", 3, "--drift", "abrupt", "--seed", seed
        )
        return (tmp_path / "a.arff").read_text()

    first = generate(1)
    assert first.startswith("@relation 'a: -C 3'")
    assert first == generate(1) != generate(2)
