import math
import tracemalloc

import pytest

from isoup.learners.contract import SCORE
from isoup.learners.evaluation.offline import evaluate
from isoup.learners.evaluation.prequential import Prequential
from isoup.learners.model import Model
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings
from isoup.learners.text import words
from isoup.learners.vocabulary import WORD_NAMES, Vocabulary, numeric_features
from isoup.pipelines.cli.source_options import SourceOptions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Printer JAM, again!\r\n(error_42)", ["printer", "jam", "again", "error_42"]),
        ("Straße ＡＢＣ cafe\u0301 soft\u00adware", ["strasse", "abc", "café", "software"]),
        ("Принтер не работает", ["принтер", "не", "работает"]),
        ("प्रिंटर काम नहीं", ["प्रिंटर", "काम", "नहीं"]),
        ("الطابعة لا تعمل؟", ["الطابعة", "لا", "تعمل"]),
        ("VPN接続。", ["vpn", "接", "続", "接続"]),
        ("late😡😡", ["late", "😡", "😡"]),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


def test_every_kind_of_value_becomes_a_number():
    record = {
        "features": {"size": 3.5, "pot": "clay", "code": "7", "dry": True, "age": None},
        "text": "Pot pot",
    }
    numbers = numeric_features(record)
    assert math.isnan(numbers.pop("age"))
    assert numbers == {"size": 3.5, "pot=clay": 1, "code=7": 1, "dry": 1, "text:pot": 1}


def test_20ng_as_raw_text_scores_like_its_arff_file(dataset):
    rows = list(SourceOptions().open(dataset("20NG-F.arff")).examples())
    texts = [{"id": row["id"], "text": " ".join(row["features"]), "labels": row["labels"]} for row in rows]
    arff, text = (
        evaluate(Prequential(Model(ModelSettings())), each)["total"]["measures"] for each in (rows, texts)
    )
    assert text["f1_micro"] == pytest.approx(arff["f1_micro"], abs=0.02)


def test_long_words_are_cut_and_the_names_of_endless_words_take_bounded_memory():
    assert numeric_features({"text": f"{'a' * 40}b {'a' * 50} b"}) == {f"text:{'a' * 40}": 1, "text:b": 1}
    assert len(numeric_features({"text": " ".join(map(str, range(120_000)))})) == 120_000
    assert len(WORD_NAMES) <= 50_000


def test_an_explicit_zero_is_an_absent_feature():
    model = Model(ModelSettings())
    batch, _ = model.next_batch([Row({"a": 0, "b": 2}, []), Row({"a": 0.0}, []), Row({"a": math.nan}, [])])
    assert (batch.indptr.tolist(), batch.indices.tolist()) == ([0, 1, 1, 2], [1, 0])


def test_eviction_keeps_the_used_names_and_what_was_learnt_about_them():
    model = Model(ModelSettings(max_mb=1))
    model.add_labels("xy")
    model.process([Row({f"once {n}": 1, "xy"[n % 2]: 1}, ["xy"[n % 2]]) for n in range(9000)])
    assert "once 0" not in model.vocabulary
    assert model.process([Row({"x": 1}, mode=SCORE), Row({"y": 1}, mode=SCORE)]).decisions.tolist() == [
        [True, False],
        [False, True],
    ]


def test_a_long_run_without_labels_keeps_the_learnt_names_that_still_occur():
    model = Model(ModelSettings(max_mb=1))
    model.add_labels("xy")
    model.process([Row({"xy"[n % 2]: 1}, ["xy"[n % 2]]) for n in range(200)])
    rows = [Row({f"once {n}": 0.01, "xy"[n % 2]: 1}, mode=SCORE) for n in range(30_000)]
    assert model.process(rows).decisions[-2:].tolist() == [[True, False], [False, True]]


def test_a_row_wider_than_the_budget_is_learnt_from_the_features_that_fit():
    model = Model(ModelSettings(max_mb=1))
    model.add_labels("x")
    assert model.process([Row(dict.fromkeys(map(str, range(50_000)), 1.0), ["x"])] * 2).scores.shape == (2, 1)
    assert 100 < len(model.vocabulary) < 50_000 and model.nbytes <= 1e6


def test_the_size_of_a_vocabulary_is_not_understated():
    tracemalloc.start()
    vocabulary = Vocabulary()
    vocabulary.room = 10**9
    columns = sum(vocabulary[f"text:word{n}"] == n for n in range(45_000))
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert columns == 45_000 and allocated <= vocabulary.nbytes < 2 * allocated
