"""Whatever people pass to an `Estimator` is read as they mean it, or refused with the reason."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix, csc_array, csr_array
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import f1_score

from isoup import Estimator

X, Y = make_multilabel_classification(1500, 30, n_classes=4, random_state=0)
TEXTS = [f"the {'tap drips' if row % 2 else 'lamp flickers'} in room {row}" for row in range(200)]
TAGS = [["water"] if row % 2 else ["power", "urgent"] for row in range(200)]


def objects(matrix):
    return np.asarray(matrix, object)


def nullable(matrix):
    return pd.DataFrame(matrix).convert_dtypes()


@pytest.fixture(scope="module")
def scores():
    model = Estimator().partial_fit(X[:1200], Y[:1200])
    assert f1_score(Y[1200:], model.predict(X[1200:]), average="micro") > 0.75
    return model.predict_proba(X[1200:])


@pytest.mark.parametrize(
    "kind",
    [csr_array, csc_array, coo_matrix, pd.DataFrame, np.ndarray.tolist, np.int8, objects, nullable, iter],
)
def test_every_kind_of_matrix_gives_the_same_model(kind, scores):
    model = Estimator().partial_fit(kind(X[:1200]), kind(Y[:1200]))
    np.testing.assert_array_equal(model.predict_proba(kind(X[1200:])), scores)


def test_a_sparse_matrix_may_list_a_cell_twice():
    twice = csr_array(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 30))
    model = Estimator().partial_fit(X[:200], Y[:200])
    np.testing.assert_array_equal(model.predict_proba(twice), model.predict_proba(twice.toarray()))
    assert len(twice.data) == 2


@pytest.mark.parametrize(
    "kind",
    [
        list,
        np.array,
        pd.Series,
        lambda texts: (text for text in texts),
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1), dtype="category"),
        lambda texts: [{"text": text} for text in texts],
        lambda texts: pd.DataFrame({"text": texts}),
        lambda texts: pd.DataFrame({"subject": texts}),
        lambda texts: np.array(texts)[:, None],
    ],
)
def test_texts_are_read_as_words_in_every_container(kind):
    asked = ["tap drips", "lamp"]
    model = Estimator().partial_fit(kind(TEXTS), TAGS)
    assert model.labels == ["power", "urgent", "water"]
    assert model.predict(kind(asked)).tolist() == [[0, 0, 1], [1, 1, 0]]
    plain = Estimator().partial_fit(TEXTS, TAGS).predict_proba(asked)
    np.testing.assert_array_equal(model.predict_proba(kind(asked)), plain)


def test_a_frames_text_columns_are_saved_with_the_model(tmp_path):
    frame = pd.DataFrame(
        {"subject": TEXTS, "queue": ["first line", "other"] * 100, "opened": pd.Timestamp(2030, 1, 1)}
    )
    Estimator().partial_fit(frame, TAGS).save(tmp_path / "model")
    model = Estimator.load(tmp_path / "model")
    assert {"text:drips", "queue=first line", "opened"} <= set(model.model.featuriser.vocabulary.names())
    assert model.predict(pd.DataFrame({"subject": ["drips"]})).tolist() == [[0, 0, 1]]
    assert model.predict_one({"subject": "drips"})["water"]
    np.testing.assert_array_equal(model.predict_proba(frame.to_numpy()), model.predict_proba(frame))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@pytest.mark.parametrize("kind", [list, pd.Series, lambda texts: pd.DataFrame({"text": texts})])
def test_a_missing_text_is_empty(kind, missing):
    model, empty = (Estimator().partial_fit(kind([first, *TEXTS[1:]]), TAGS) for first in (missing, ""))
    np.testing.assert_array_equal(
        model.predict_proba(kind([missing, "tap"])), empty.predict_proba(["", "tap"])
    )


def test_values_of_other_types_are_numbers_or_missing():
    odd = {"a": Decimal("1.5"), "b": np.True_, "c": date(1970, 1, 2), "d": pd.NaT, "e": pd.Timedelta(3, "s")}
    plain = {"a": 1.5, "b": 1, "c": 86400, "d": None, "e": 3}
    one, other = Estimator("brknn"), Estimator("brknn")
    one.learn_one(odd, ["x"])
    other.learn_one(plain, ["x"])
    np.testing.assert_equal(one.model.state(), other.model.state())


@pytest.fixture(scope="module")
def people():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=["height", "width", "age"])
    return x, pd.DataFrame({"tall": x.height > 0, "wide": x.width > 0})


def test_a_frames_columns_are_matched_by_name_and_an_arrays_by_place(people):
    x, y = people
    model = Estimator().partial_fit(x[:300], y[:300]).partial_fit(x[300:].to_numpy(), y[300:].to_numpy())
    assert model.labels == ["tall", "wide"]
    assert (model.predict(x.to_numpy()) == y.to_numpy()).mean() > 0.9
    np.testing.assert_allclose(
        model.predict_proba(x[["age", "width", "height"]]), model.predict_proba(x), atol=1e-4
    )
    assert (Estimator().partial_fit(x.to_numpy(), y).predict(x) == y.to_numpy()).mean() > 0.9
    with pytest.raises(ValueError, match="X has 2 columns, and the model learnt from 3"):
        model.predict(x.to_numpy()[:, :2])
    with pytest.raises(ValueError, match="none of the columns"):
        model.predict(x.rename(columns=str.upper))


def test_an_array_is_refused_by_a_model_that_learnt_from_dicts(people):
    model = Estimator().partial_fit(people[0].to_dict("records"), people[1])
    with pytest.raises(ValueError, match="knows its features by name"):
        model.predict(people[0].to_numpy())


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        ([["b"], ["a", "c"]], "bac"),
        ([["b", "a"], ["a", "c"]], "abc"),
        ([{"b"}, ()], "b"),
        (pd.Series([np.array(["b"]), None]), "b"),
        (pd.DataFrame({"tags": [["b"], ["a", "c"]]}), "bac"),
        (["b", "a"], "ba"),
        ([{"b": True}, {"a": 0, "b": None}], "ba"),
        ([[3], [0, 1]], "301"),
        ([[3, 0], [7, 1]], "0317"),
        ([[1, 0, 1], [0, np.nan, 0]], "012"),
        ([[], []], ""),
    ],
)
def test_labels_come_as_names_numbers_or_a_matrix(y, labels):
    assert Estimator().partial_fit(["tap drips", "lamp sparks"], y).labels == list(labels)


@pytest.mark.parametrize(
    ("y", "labels"),
    [([1, 0, 1, 0], "0123"), (np.array([False, True]), "01"), ([1], "1"), ({0, 1}, "01"), ("ab", ["ab"])],
)
def test_one_rows_labels_come_so_too(y, labels):
    model = Estimator()
    model.learn_one("the kettle leaks", y)
    assert model.labels == list(labels)


def test_a_row_of_0_and_1_follows_the_labels_that_the_model_has():
    model = Estimator(known_labels=["water", "power"])
    for row, text in enumerate(TEXTS):
        model.learn_one(text, [row % 2, 1 - row % 2])
    assert model.predict_one("tap drips") == {"water": True, "power": False}


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("learn_one", ({"a": np.inf}, ["x"]), "infinite"),
        ("learn_one", ({"a": 10**400}, ["x"]), "beyond"),
        ("learn_one", ({"a": [1]}, ["x"]), "'a' is a list"),
        ("learn_one", (7, ["x"]), "must be a text"),
        ("learn_one", ({"a": 1}, {"x": 3}), "0/1"),
        ("learn_one", ({"a": 1}, [0, 1]), "two labels or a 0/1 row"),
        ("learn_one", ({"a": 1}, [""]), "empty"),
        ("learn_one", ({"a": 1}, ["x"], -1), "weight"),
        ("partial_fit", (["a", "b"], [["x"]]), "X has 2 rows"),
        ("partial_fit", (["a", "b"], [0.3, 1.7]), "task='regression'"),
        ("partial_fit", (["a", "b"], np.array([[0, 2], [1, 0]])), "0/1"),
        ("partial_fit", (["a", "b"], ["x", "y"], [1, np.nan]), "weight"),
        ("partial_fit", ([[1.0], [np.inf]], ["x", "y"]), "infinite"),
        ("partial_fit", (pd.DataFrame([[1, 2]], columns=["a", "a"]), ["x"]), "same name"),
        ("predict", ("the tap drips",), "end in _one"),
        ("predict", ({"a": 1},), "end in _one"),
        ("predict", (np.ones(3),), "reshape"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_model_untouched(method, arguments, message):
    model = Estimator()
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(model, method)(*arguments)
    np.testing.assert_equal(model.model.state(), Estimator().model.state())


@pytest.mark.parametrize("nothing", [[], np.zeros((0, 30)), pd.DataFrame(X[:0])])
def test_no_rows_get_no_answers(nothing):
    assert Estimator().partial_fit(X[:9], Y[:9]).predict(nothing).shape == (0, 4)
