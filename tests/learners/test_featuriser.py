import math
import re
import string
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoup.learners.arrays import pack, unpack
from isoup.learners.conformance import run
from isoup.learners.contract import GRAM, LEARN, PAIR, SCORE, WORD
from isoup.learners.featuriser import Featuriser
from isoup.learners.model import Model
from isoup.learners.offline import evaluate
from isoup.learners.prequential import Prequential
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.source_options import SourceOptions


def named(text="", features=None, terms=False):
    rows, names = Featuriser(terms).named([features or {}], [text])
    found = zip(map(names.__getitem__, rows.indices), rows.values.tolist(), strict=True)
    return {name.removeprefix("text:"): value for name, value in found if name}


def roomy():
    featuriser = Featuriser(terms=True)
    featuriser.vocabulary.limit(10**9, 0, 0)
    return featuriser


def one_row(featuriser, text, mode):
    return featuriser.rows([{}], [text], np.full(1, mode, np.uint8))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Printer JAM, again!\r\n(error_42)", "printer jam again error_42"),
        ("Straße ＡＢＣ cafe\u0301 soft\u00adware", "strasse abc café software"),
        ("Принтер не работает", "принтер не работает"),
        ("प्रिंटर काम नहीं", "प्रिंटर काम नहीं"),
        ("الطابعة لا تعمل؟", "الطابعة لا تعمل"),
        ("VPN接続。", "vpn 接 続 接続"),
        ("late😡😡 a\0b", "late 😡 a b"),
        (f"{'é' * 40}b {'é' * 50} b", f"{'é' * 40} b"),
    ],
)
def test_words(text, expected):
    assert named(text) == dict.fromkeys(expected.split(), 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C, C++, C# and c++17; a+b", "c c++ c# and 17 a b"),
        ("fine :-) not :( see http://x.org/a?b re:do", "fine :-) not :( see http x org a ? b re do"),
        ("İNDİRİM ışık ISIK", "indirim isik"),
        ("Café Ærø Łódź ёж", "cafe aero lodz еж"),
        ("الحِساب الحاسـوب أمس ٣؟", "الحساب الحاسوب امس 3 ?"),
        ("שָׁלוֹם", "שלום"),
        ("प्रिंटर がか", "प्रिंटर が か がか"),
        ('<P class="x">Geb&uuml;hr<br/>&lt;b&gt; List<String> R&D 5€</P>', "gebuhr b list string r d 5 €"),
    ],
)
def test_terms_see_through_spelling_but_keep_signs(text, expected):
    assert [*named(text, terms=True)] == expected.split()


@given(st.text("abжჯ .", max_size=40))
def test_terms_are_those_of_a_naive_twin(text):
    words = re.findall(r"\w+", text)
    grams = [f" {word} "[at : at + 4] for word in words for at in range(max(len(word) - 1, 1))]
    rows = one_row(roomy(), text, LEARN)
    for kind, terms in {WORD: words, PAIR: pairwise(words), GRAM: grams}.items():
        assert rows.values[rows.kinds[rows.indices] == kind].tolist() == [*Counter(terms).values()]


def test_a_question_has_the_known_terms_and_adds_none():
    featuriser = roomy()
    lesson = one_row(featuriser, "paper jam", LEARN)
    before = pack(featuriser.state())
    assert one_row(featuriser, "Paper JAM xyzzy", SCORE).indices.tolist() == lesson.indices.tolist()
    assert pack(featuriser.state()) == before
    (restored := roomy()).load(unpack(before))
    assert one_row(restored, "paper jam", SCORE).indices.tolist() == lesson.indices.tolist()


def test_no_field_has_the_column_of_a_word():
    names = [first + second for first in string.ascii_lowercase + string.digits for second in ("", "a", "1")]
    rows, _ = Featuriser(terms=False).named([dict.fromkeys(names, 1.0)], [" ".join(names)])
    assert len(set(rows.indices.tolist())) == 2 * len(names)


def test_every_kind_of_value_becomes_a_number_and_a_zero_is_absent():
    numbers = named("Pot pot", {"size": 3.5, "pot": "clay", "dry": True, "age": None, "": 0, "a\0": 2})
    assert math.isnan(numbers.pop("age"))
    assert numbers == {"size": 3.5, "pot=clay": 1, "dry": 1, "a\1": 2, "pot": 1}


def test_20ng_as_raw_text_scores_like_its_arff_file(dataset):
    rows = list(SourceOptions().open(dataset("20NG-F.arff")).examples())
    texts = [{"id": row["id"], "text": " ".join(row["features"]), "labels": row["labels"]} for row in rows]
    arff, text = (
        evaluate(Prequential(Model(ModelSettings())), each)["total"]["measures"] for each in (rows, texts)
    )
    assert text["f1_micro"] == pytest.approx(arff["f1_micro"], abs=0.02)


def test_eviction_keeps_the_used_names_and_what_was_learnt_about_them():
    model = Model(ModelSettings(max_mb=1))
    model.add_labels("xy")
    model.process([Row({f"once {n}": 1, "xy"[n % 2]: 1}, ["xy"[n % 2]]) for n in range(9000)])
    assert "once 0" not in model.featuriser.vocabulary and "x" in model.featuriser.vocabulary
    assert run(model, [Row({name: 1}, mode=SCORE) for name in "xy"]).round().tolist() == [[1, 0], [0, 1]]


def test_a_long_run_of_unseen_words_leaves_an_answer_as_it_was():
    model, probe = Model(ModelSettings(max_mb=1)), Row({}, mode=SCORE, text="x")
    model.add_labels("xy")
    model.process([Row({}, ["xy"[n % 2]], text="xy"[n % 2]) for n in range(200)])
    scores = run(model, [probe, *(Row({}, mode=SCORE, text=f"w{n}") for n in range(30_000)), probe])
    assert scores[0].tolist() == scores[-1].tolist() and scores[0, 0] > 0.9


def test_a_row_wider_than_the_budget_is_learnt_from_the_features_that_fit():
    model = Model(ModelSettings(max_mb=1))
    model.add_labels("x")
    assert run(model, [Row(dict.fromkeys(map(str, range(50_000)), 1.0), ["x"])] * 2).shape == (2, 1)
    assert 100 < len(model.featuriser.vocabulary) < 50_000 and model.nbytes <= 1e6


def test_the_size_of_a_vocabulary_is_not_understated():
    featuriser = roomy()
    one_row(featuriser, " ".join(map(str, range(45_000))), LEARN)
    featuriser.load(featuriser.state())  # which leaves no spare capacity
    vocabulary = featuriser.vocabulary
    allocated = sum(array.nbytes for array in (*vocabulary.columns, vocabulary.pinned))
    assert len(vocabulary) > 45_000 and allocated <= vocabulary.nbytes < 2 * allocated
