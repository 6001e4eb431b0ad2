"""The default learner on text, through a model: against a batch SVM, and on what streams do to it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse as scipy_sparse
from scipy.optimize import minimize

from isoup.learners import sparse
from isoup.learners.arrays import pack
from isoup.learners.conformance import reloaded, run
from isoup.learners.contract import FOLLOWS, LEARN, REPLACES, SCORE
from isoup.learners.decision import TAGGED
from isoup.learners.default.sparse import svm, terms, weights
from isoup.learners.model import Model
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings

SETTINGS = ModelSettings()
LETTERS = np.array([*"abcdefghijklmnopqrstuvwxyz"])


def names(count):
    return [f"q{number}" for number in range(count)]


def texts(rows, labels=8, seed=0, shift=0):
    """Each has two of its topic's four words, and three of noise. `shift` gives the topics other labels."""
    words = ["".join(word) for word in np.random.default_rng(1).choice(LETTERS, (4 * labels + 200, 6))]
    random, result = np.random.default_rng(seed), []
    for number, topic in enumerate(random.integers(labels, size=rows).tolist()):
        places = [*(4 * topic + random.choice(4, 2, replace=False)), *random.integers(-200, 0, 3)]
        text = " ".join(words[place] for place in places)
        result.append(Row({}, [f"q{(topic + shift) % labels}"], text=text, key=number + 1, time=number))
    return result


def taught(rows, labels=8, settings=SETTINGS):
    model = Model(settings)
    model.add_labels(names(labels))
    model.process(rows)
    return model


def questions(rows):
    return [Row(row.features, mode=SCORE, text=row.text) for row in rows]


def tags(model, rows):
    answers = model.process(questions(rows))
    tagged = sparse.keep(answers.scores, answers.decisions & TAGGED > 0)
    return [
        {model.labels.names[label] for label in row} for row in np.split(tagged.labels, tagged.indptr[1:-1])
    ]


def f1(model, rows):
    pairs = [*zip(tags(model, rows), (set(row.truth) for row in rows), strict=True)]
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def test_rehearsal_reaches_the_batch_solution():
    """The primal problem is solved by scipy, on the rows at the scales that the book has noted."""
    model = taught(texts(60), settings=replace(SETTINGS, parameters={"rehearsals": 1000}))
    learner, tables = model.learner, model.learner.sparse.tables
    (indptr, columns, counts, kinds), truth = learner.book.lessons()[:2]
    lessons, words = learner.book.tables["lessons"], learner.book.tables["words"].view("f4")
    scales = words[(lessons["start"] + lessons["margin"])[:, None] + np.arange(terms.GROUPS)]
    idfs = learner.sparse._idfs()
    values = (1 + np.log(counts)) * idfs[columns] * scales[sparse.row_numbers(indptr), kinds[columns] - 1]
    x = scipy_sparse.csr_array((values, columns, indptr), (60, len(kinds)))
    x, y = np.c_[x.toarray(), np.full(60, svm.BIAS)], np.where(truth.labels == 3, 1, -1)

    def loss(w):
        lack = np.maximum(1 - y * (x @ w - 1), 0)
        return w @ w / 2 + svm.COST * lack @ lack, w - 2 * svm.COST * (y * lack) @ x

    expected = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x[:-1]
    places, labels, sizes = weights.listed_weights(tables["runs"], tables["cells"])
    found = np.bincount(places[labels == 3], sizes[labels == 3], len(kinds)) * idfs
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize(("labels", "max_mb"), [(8, 1.0), (3000, 4.0)])
def test_at_the_budget_cuts_reloads_and_questions_change_nothing(monkeypatch, labels, max_mb):
    monkeypatch.setattr("isoup.learners.default.sparse.learner.SAMPLED_CELLS", 5000)
    settings, rows = replace(SETTINGS, max_mb=max_mb), texts(3000, labels)
    whole, model, parts = taught([], labels, settings), taught([], labels, settings), []
    for start in range(0, len(rows), 500):
        apart = [
            row._replace(mode=mode | FOLLOWS) for row in rows[start : start + 500] for mode in (SCORE, LEARN)
        ]
        parts.append(run(model, apart, [3, 77]))
        assert model.nbytes <= settings.max_bytes
        model, before = reloaded(model, settings), pack(model.state())
        run(model, questions(texts(20, labels, seed=start)))
        assert pack(model.state()) == before
    assert_array_equal(np.concatenate(parts), run(whole, rows))
    assert 0 < model.learner.book.held < model.learner.book.learnt == len(rows)


def dense_weights(model):
    tables = model.learner.sparse.tables
    columns, labels, sizes = weights.listed_weights(tables["runs"], tables["cells"])
    return scipy_sparse.coo_array((sizes, (columns, labels)), (len(tables["runs"]), 64)).toarray()


@pytest.mark.parametrize("sampled", [30, 2000, 10**9])
def test_pruning_keeps_the_strongest_weights_within_their_room_whatever_the_sample(monkeypatch, sampled):
    monkeypatch.setattr("isoup.learners.default.sparse.learner.SAMPLED_CELLS", sampled)
    model = taught(texts(300, 40), 40)
    models, before = model.learner.sparse, dense_weights(model)
    models.fit(room := models.tables.sizes["cells"])
    after, strengths = dense_weights(model), abs(before) * models._idfs()[:, None]
    assert 0 < 4 * models.tables.sizes["cells"] <= 0.6 * room
    assert_array_equal(after[after != 0], before[after != 0])
    listed = (after != 0) & (models.tables["runs"]["width"] == 0)[:, None]  # a full row keeps weak ones too
    assert strengths[after == 0].max() <= strengths[listed].min() * 1.0001


def test_a_new_label_does_not_prune_the_weights_of_a_model_at_its_budget():
    model = taught(texts(400, 40), 40, replace(SETTINGS, max_mb=4))
    models, before = model.learner.sparse, dense_weights(model)
    cells, limit = models.tables.arrays["cells"], models.tables["pool"]["limit"][0]
    models.fit(models.room - 400)
    assert models.tables["pool"]["limit"][0] < limit
    assert models.tables.arrays["cells"] is cells
    assert_array_equal(dense_weights(model), before)


def test_the_book_gives_back_what_was_learnt_less_the_columns_that_went():
    model = taught([])
    rows = [row._replace(features={"size": 1.7e9 + at / 7, "gap": None}) for at, row in enumerate(texts(30))]
    given = model.batch(rows)
    model.learner.process(given)
    lessons = model.learner.book.lessons()
    for found, expected in zip(
        [*lessons.features, *lessons.truth], [*given.features, *given.truth], strict=True
    ):
        assert_array_equal(found, expected)
    assert_array_equal([lessons.keys, lessons.times], [given.keys, given.times])

    kept = np.arange(0, len(given.features.kinds), 2, dtype=np.int32)
    model.learner.keep_columns(kept)
    features, even = model.learner.book.lessons().features, given.features.indices % 2 == 0
    assert_array_equal(features.indices, given.features.indices[even] // 2)
    assert_array_equal(features.values, given.features.values[even])


def test_a_model_without_its_book_answers_the_same_and_goes_on_learning():
    model, test = taught(texts(100)), texts(200, seed=1)
    before = run(model, questions(test))
    model.learner.forget_book()
    model = reloaded(model, SETTINGS)
    assert_array_equal(run(model, questions(test)), before)
    model.process(texts(300, seed=2))
    assert f1(model, test) > 0.97


def test_a_correction_takes_the_earlier_lesson_out():
    wrong = Row({}, ["q1"], text="xylophone quartz", key=999)
    model = taught([*texts(100), wrong, wrong._replace(truth=["q2"], mode=LEARN | REPLACES)])
    scores = run(model, questions([wrong]))[0]
    assert scores[2] > 10 * scores[1]


def test_names_and_descriptions_tag_before_the_first_lesson_and_after_empty_ones():
    model = Model(SETTINGS)
    model.add_labels(["card_lost", "refund", "t7"], {"t7": "the password or login is refused"})
    asked = [Row({}, text=text) for text in ("I lost my card", "refunds please", "login password?", "hello")]
    expected = [{"card_lost"}, {"refund"}, {"t7"}, set()]
    assert tags(reloaded(model, SETTINGS), asked) == expected
    model.process([Row({}, [], text=text) for text in ("", "good morning", "thanks")])
    assert tags(model, asked) == expected


@pytest.mark.parametrize("as_fields", [False, True])
@pytest.mark.parametrize("strays", [1, 1000])
def test_stray_labels_do_no_harm(as_fields, strays):
    def shaped(rows):
        return (
            [row._replace(features=dict.fromkeys(row.text.split(), 1), text="") for row in rows]
            if as_fields
            else rows
        )

    model, test, odd = (
        taught(shaped(texts(300))),
        shaped(texts(300, seed=1)),
        [f"z{n}" for n in range(strays)],
    )
    model.add_labels(odd)
    (record,) = shaped(texts(1, seed=2))
    model.process([record._replace(truth=odd)])
    unrelated = [row for row in test if row.truth != record.truth]
    assert np.mean([bool(found & set(odd)) for found in tags(model, unrelated)]) <= 0.01
    model.process(shaped(texts(100, seed=3)))
    assert f1(model, test) > 0.97


def test_a_file_sorted_by_label_gives_a_good_saved_model():
    model = taught(sorted(texts(800), key=lambda row: row.truth))
    assert f1(reloaded(model, SETTINGS), texts(200, seed=1)) > 0.95


def test_rehearsal_does_not_bring_back_a_concept_that_has_drifted_away():
    model = taught(texts(2000))
    assert model.process(texts(200, seed=1, shift=1)).drift.any()
    assert model.learner.sparse.tables["progress"]["since"][0] == pytest.approx(2000, abs=10)
    assert f1(model, texts(200, seed=2, shift=1)) > 0.9


def test_thousands_of_labels_are_learnt_and_few_are_scored():
    model, test = taught(texts(12_000, 3000), 3000), texts(200, 3000, seed=1)
    scores = model.process(questions(test)).scores
    assert np.diff(scores.indptr).max() < 200
    assert (
        np.mean(
            [
                f"q{best}" in row.truth
                for best, row in zip(sparse.to_matrix(scores, 3000).argmax(1), test, strict=True)
            ]
        )
        > 0.85
    )


def test_missing_and_wild_fields_beside_a_text_leave_the_model_sound():
    values = [None, 1e30, -3.0, 1e-30]
    rows = [row._replace(features={"a": values[at % 4], "b": None}) for at, row in enumerate(texts(300))]
    assert f1(reloaded(taught(rows), SETTINGS), texts(100, seed=1)) > 0.95


def test_scores_are_probabilities():
    random = np.random.default_rng(0)
    noisy = [row._replace(truth=row.truth if random.random() < 0.7 else []) for row in texts(4000)]
    scores = run(taught(noisy[:3000]), questions(noisy[3000:]))
    assert_allclose([scores.max(1).mean(), scores.sum(1).mean()], 0.7, atol=0.05)


def test_the_words_of_label_names_take_no_room_from_fields():
    """With 320 labels a field costs 6 kB: 400 of them fit in 4 MB, but not 320 words besides."""
    rows = [Row({f"f{number}": 1}, ["q0"]) for number in range(400)]
    vocabulary = taught(rows, 320, replace(SETTINGS, max_mb=8.0)).featuriser.vocabulary
    assert all(f"f{number}" in vocabulary for number in range(400))
