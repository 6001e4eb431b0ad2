import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_multilabel_classification, make_regression
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from isoup.sklearn import EXPECTED_FAILED_CHECKS, Classifier, Regressor

X, Y = make_multilabel_classification(900, 30, n_classes=4, random_state=0)
TEXTS = [f"the {'tap drips' if row % 2 else 'lamp flickers'} in room {row}" for row in range(120)]
TAGS = [["water"] if row % 2 else ["power", "urgent"] for row in range(120)]
MATRIX = MultiLabelBinarizer().fit_transform(TAGS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [Classifier(), Regressor()])
def test_scikit_learns_checks_pass_but_for_those_listed(estimator):
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILED_CHECKS, on_skip=None)
    assert {each["check_name"] for each in results if each["status"] == "xfail"} == set(
        EXPECTED_FAILED_CHECKS
    )
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.parametrize("estimator", [Classifier(), Regressor()])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("scoring", ["f1_micro", "roc_auc", "average_precision"])
def test_cross_validation_in_a_pipeline_is_as_good_as_a_batch_model(scoring):
    ours, theirs = (
        cross_val_score(make_pipeline(StandardScaler(), model), X, Y, cv=3, scoring=scoring).mean()
        for model in (Classifier(), OneVsRestClassifier(LogisticRegression()))
    )
    assert ours > theirs - 0.03


def test_a_grid_search_sets_the_learner_and_its_parameters():
    grid = [{"threshold": ["auto", 0.999]}, {"learner": ["brknn"], "parameters": [{"k": np.int64(9)}]}]
    search = GridSearchCV(Classifier(), grid, scoring="f1_micro", cv=2, error_score="raise").fit(X, Y)
    auto, strict, neighbours = search.cv_results_["mean_test_score"]
    assert strict < 0.6 < min(auto, neighbours)


@pytest.mark.parametrize(
    ("steps", "x"),
    [
        ([], TEXTS),
        ([], pd.DataFrame({"body": TEXTS, "size": 3.0, "queue": "first"})),
        ([TfidfVectorizer()], TEXTS),
        (
            [make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough")],
            pd.DataFrame({"body": TEXTS, "size": range(120)}),
        ),
    ],
)
def test_texts_are_cross_validated_raw_or_transformed(steps, x):
    scores = cross_val_predict(make_pipeline(*steps, Classifier()), x, MATRIX, cv=2, method="predict_proba")
    assert ((scores > 0.5) == MATRIX).mean() > 0.95


@pytest.mark.parametrize("kind", [list, pd.Series, lambda tags: [*map(set, tags)]])
def test_lists_of_labels_are_answered_with_lists(kind):
    model = Classifier().fit(TEXTS, kind(TAGS))
    assert model.classes_.tolist() == ["power", "urgent", "water"]
    assert model.predict(["tap drips", "lamp flickers"]).tolist() == [["water"], ["power", "urgent"]]
    assert model.predict_proba(["tap drips"]).argmax() == 2
    assert cross_val_score(Classifier(), TEXTS, kind(TAGS), cv=KFold(2)).min() > 0.95


@pytest.mark.parametrize("kind", [csr_array, pd.DataFrame, np.ndarray.tolist, np.bool_])
def test_every_kind_of_label_matrix_gives_the_same_answers(kind):
    assert (Classifier().fit(TEXTS, kind(MATRIX)).predict(TEXTS) == MATRIX).all()


def test_rows_that_are_sorted_by_class_are_learnt_well():
    assert cross_val_score(Classifier(), *load_iris(return_X_y=True)).mean() > 0.85


def test_partial_fit_takes_new_labels_and_keeps_the_classes_in_order():
    model = Classifier().partial_fit(TEXTS[1:2], TAGS[1:2], classes=["gas"]).partial_fit(TEXTS, TAGS)
    assert model.classes_.tolist() == ["gas", "power", "urgent", "water"]
    assert (model.predict_proba(["tap drips"]) > 0.5).tolist() == [[False, False, False, True]]
    with pytest.raises(ValueError, match="another form"):
        model.partial_fit(TEXTS, MATRIX)
    assert model.fit(TEXTS, MATRIX).classes_.tolist() == [0, 1, 2]


def test_several_targets_are_regressed():
    x, y = make_regression(2000, 5, n_targets=2, noise=5, random_state=0)
    assert cross_val_score(Regressor(), x, y, cv=2).min() > 0.9


def test_joblib_stores_a_model_and_runs_it_in_other_processes(tmp_path):
    model = Classifier(seed=3).fit(X, Y)
    joblib.dump(model, tmp_path / "model")
    np.testing.assert_array_equal(joblib.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    assert not hasattr(clone(model), "estimator_")
    np.testing.assert_array_equal(*(cross_val_score(model, X, Y, cv=2, n_jobs=jobs) for jobs in (1, 2)))
