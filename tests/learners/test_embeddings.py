"""With the real encoder, which the first run downloads."""

import shutil

import numpy as np
import pytest

from isoup.learners.conformance import run
from isoup.learners.contract import SCORE
from isoup.learners.errors import UserError
from isoup.learners.featuriser.embeddings import encoder_files
from isoup.learners.model import Model
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings

NAME = "Xenova/all-MiniLM-L6-v2"
LESSONS = {"my cat is ill": "pets", "the engine will not start": "cars", "boil the pasta": "food"}
QUESTIONS = [
    Row({}, mode=SCORE, text=text) for text in ("puppy vaccine", "flat tyre on a truck", "soup recipe", "")
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    try:
        files = encoder_files(NAME)
    except UserError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("encoder")
    for file in files:
        shutil.copy(file, folder)
    return folder


def taught(embeddings):
    model = Model(ModelSettings(embeddings=str(embeddings)))
    model.add_labels(LESSONS.values())
    model.process([Row({}, [label], text=text) for text, label in LESSONS.items()] * 3)
    return model


def test_texts_with_no_known_word_are_tagged_by_meaning_alone_or_in_a_batch_and_after_loading(folder):
    model = taught(folder)
    scores = run(model, QUESTIONS)
    assert scores[:3].argmax(1).tolist() == [0, 1, 2]
    np.testing.assert_array_equal(run(Model.restore(model.state()), QUESTIONS, cuts=[1, 2, 3]), scores)


def test_a_model_takes_its_own_encoder_by_any_name_and_no_other(folder, tmp_path):
    state = taught(folder).state()
    Model.restore(state, ModelSettings(embeddings=NAME))
    other = shutil.copytree(folder, tmp_path / "other")
    with (other / "tokenizer.json").open("a") as file:
        file.write("\n")
    with pytest.raises(UserError, match="not the one that the model learnt with"):
        Model.restore(state, ModelSettings(embeddings=str(other)))
    with pytest.raises(UserError, match="made with --learner isoup, not"):
        Model.restore(Model(ModelSettings()).state(), ModelSettings(embeddings=NAME))


def test_a_folder_that_is_no_encoder_is_refused_in_one_line(tmp_path):
    for name, reason in ((tmp_path / "absent", "no such folder"), (tmp_path, "needs tokenizer.json")):
        with pytest.raises(UserError, match=reason):
            taught(name)
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match="not a sentence encoder"):
        taught(tmp_path)
