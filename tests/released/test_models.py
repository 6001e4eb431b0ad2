"""Model files and scores as the release wrote them; see `write_fixtures.py`."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from isoup import Estimator

HERE = Path(__file__).parent


def stems(archive, suffix):
    return [file.stem for file in zipfile.Path(HERE / archive).iterdir() if file.suffix == suffix]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for name in "learners", "models", "scores":
        with zipfile.ZipFile(HERE / f"{name}.zip") as archive:
            archive.extractall(folder / name)
    return folder


@pytest.mark.parametrize("learner", stems("learners.zip", ".model"))
def test_each_learners_model_scores_as_it_did_and_learns_on(learner, files, tmp_path):
    """The release's own tests made these, from `make_multilabel_classification`."""
    x, y, scores = (np.load(files / "learners" / f"{name}.npy") for name in ("x", "y", learner))
    Estimator.load(files / "learners" / f"{learner}.model").save(tmp_path / "again.model")
    model = Estimator.load(tmp_path / "again.model")
    np.testing.assert_allclose(model.predict_proba(x), scores, atol=1e-4)

    model.partial_fit(np.tile(x, (30, 1)), np.tile(1 - y, (30, 1)))
    assert abs(model.predict_proba(x) - (1 - y)).mean() < abs(scores - (1 - y)).mean()


@pytest.mark.parametrize("name", stems("models.zip", ".model"))
def test_a_model_of_a_file_answers_as_it_did(name, files, isoup):
    folder = files / "models"
    case = json.loads((folder / "models.json").read_text())[name]
    arguments = folder / f"{name}.model", folder / case["file"], *case["options"].split()
    answers = map(json.loads, isoup("predict", *arguments, cwd=HERE.parents[1]).stdout.splitlines())
    for answer, released in zip(answers, case["answers"], strict=True):
        assert answer["id"] == released["id"]
        assert set(answer.get("labels", ())) == set(released.get("labels", ()))
        assert answer["scores"] == pytest.approx(released["scores"], abs=1e-3)


@pytest.mark.parametrize("case", stems("scores.zip", ".npy"))
def test_the_papers_learners_give_the_releases_scores(case, files):
    learner, task = case.split(".")
    model, scores = Estimator(learner, task=task), []
    for number, (x, y) in enumerate(json.loads((files / "scores" / "rows.json").read_text())):
        if number % 10 == 9 and task == "regression":
            scores.append(list(model.predict_one(x).values()))
        elif number % 10 == 9:
            scores.append([odds[True] for odds in model.predict_proba_one(x).values()])
        model.learn_one(x, y if task == "regression" else {key: value > 10.5 for key, value in y.items()})
    np.testing.assert_allclose(scores, np.load(files / "scores" / f"{case}.npy"), rtol=0, atol=1e-3)
