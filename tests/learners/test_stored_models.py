"""Model files as a release wrote them, which every later release must open.

Run this file to add the archive of a new format. An archive never changes once its format is released.
"""

import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification

from isoup.learners.adapters import Estimator
from isoup.learners.model import FORMAT
from isoup.learners.registry import LEARNERS

ARCHIVES = Path(__file__).with_name("stored-models")
CURRENT = ARCHIVES / f"format-{FORMAT}.zip"


def stored_learners(path):
    return [file.stem for file in zipfile.Path(path).iterdir() if file.suffix == ".model"]


def test_the_current_format_has_an_archive():
    assert stored_learners(CURRENT)


@pytest.mark.parametrize(
    ("path", "learner"),
    [
        pytest.param(path, learner, id=f"{path.stem}-{learner}")
        for path in sorted(ARCHIVES.glob("*.zip"))
        for learner in stored_learners(path)
    ],
)
def test_a_stored_model_scores_as_it_did_and_learns_on(path, learner, tmp_path):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path)
    x, y, scores = (np.load(tmp_path / f"{name}.npy") for name in ("x", "y", learner))
    model = Estimator.load(tmp_path / f"{learner}.model")
    np.testing.assert_allclose(model.predict_proba(x), scores, atol=1e-4)

    model.partial_fit(np.tile(x, (30, 1)), np.tile(1 - y, (30, 1)))
    assert abs(model.predict_proba(x) - (1 - y)).mean() < abs(scores - (1 - y)).mean()


def write_archive():
    x, y = make_multilabel_classification(640, 6, n_classes=3, length=8, random_state=0)
    x[:, 0] = x[:, 0] > 1  # a column like a word's
    x[:, 1] += 10 * y[:, 0]  # one that makes the trees split
    x[::7, 2] = np.nan
    with TemporaryDirectory() as name, zipfile.ZipFile(CURRENT, "x", zipfile.ZIP_LZMA) as archive:
        folder = Path(name)
        np.save(folder / "x", x[600:])
        np.save(folder / "y", y[600:])
        for learner in LEARNERS:
            model = Estimator(learner).partial_fit(x[:600], y[:600])
            model.save(folder / f"{learner}.model")
            np.save(folder / learner, model.predict_proba(x[600:]))
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)


if __name__ == "__main__":
    write_archive()
