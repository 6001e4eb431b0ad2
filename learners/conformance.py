"""What every learner must do. `check_learner("package.module:Class")` asserts it all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.arrays import pack, unpack
from isoup.learners.contract import FOLLOWS, LEARN, SCORE
from isoup.learners.model import Model
from isoup.learners.records import MAX_MAGNITUDE, MAX_WEIGHT
from isoup.learners.rows import Row
from isoup.learners.settings import ModelSettings, Task

LABELS = ["a", "b", "c", "d"]
ROWS = 1300

Check = Callable[[ModelSettings], None]


def sample(settings: ModelSettings, rows: int = ROWS, seed: int = 0) -> list[Row]:
    """Learnable rows, with missing values, weights, unknown labels and features that appear late."""
    random = np.random.default_rng(seed)
    result = []
    for index in range(rows):
        present = random.random(len(LABELS)) < 0.35
        features = {
            "size": 100 * (2 * present[0] + random.normal()),
            "tilt": present[1] + random.normal() / 3,
        }
        features |= {f"word {label}": 1.0 for label in np.flatnonzero(present) if random.random() < 0.9}
        features[f"noise {random.integers(2 + index // 200)}"] = 1.0
        if index % 23 == 5:
            features["tilt"] = np.nan
        values = present * 5.0 + 10 if settings.task is Task.REGRESSION else present
        truth = dict(zip(LABELS, values.tolist(), strict=True))
        if index % 17 == 3:
            del truth["c"]
        result.append(Row(features, truth, 2.0 if index % 11 == 7 else 1.0))
    return result


def fresh(settings: ModelSettings, labels: Iterable[str] = LABELS) -> Model:
    model = Model(settings)
    model.add_labels(labels)
    return model


def run(model: Model, rows: Sequence[Row], cuts: Iterable[int] = ()) -> NDArray[np.float32]:
    """The scores of the rows that ask for them, in batches cut at `cuts`."""
    parts = [model.process(rows[start:stop]).scores for start, stop in pairwise([0, *cuts, len(rows)])]
    scores = sparse.to_matrix(sparse.concatenate(parts), len(model.labels))[
        [bool(row.mode & SCORE) for row in rows]
    ]
    assert np.isfinite(scores).all(), "a score is not finite"
    if model.settings.task is Task.CLASSIFICATION:
        assert ((scores >= 0) & (scores <= 1)).all(), "a score is outside [0, 1]"
    return scores


def reloaded(model: Model, settings: ModelSettings) -> Model:
    return Model.restore(unpack(pack(model.state())), settings)


def predicts_before_it_has_learnt(settings: ModelSettings) -> None:
    rows = [Row({"x": 1.0}, mode=SCORE), Row({}, mode=SCORE), Row({"x": np.nan}, mode=SCORE)]
    assert run(fresh(settings), rows).shape == (3, len(LABELS))


def learns_an_easy_stream(settings: ModelSettings) -> None:
    """Which also shows that the other checks compare scores that mean something."""
    rows = sample(settings, 4000)
    scores = run(fresh(settings), rows)[-500:]
    truth = np.array([[dict(row.truth or {}).get(label, np.nan) for label in LABELS] for row in rows[-500:]])  # type: ignore[arg-type]
    error, baseline = np.nanmean(abs(scores - truth)), np.nanmean(abs(np.nanmean(truth, 0) - truth))
    assert error < 0.9 * baseline, f"its error is {error:.3f}, and the mean's is {baseline:.3f}"


def predicting_changes_nothing(settings: ModelSettings) -> None:
    rows = sample(settings)
    probed = [step for row in rows for step in (Row({"size": 1e6, "tilt": -9.0}, mode=SCORE), row)]
    assert_array_equal(run(fresh(settings), probed)[1::2], run(fresh(settings), rows))


def predicting_changes_no_byte(settings: ModelSettings) -> None:
    """Also when the vocabulary is full, and the questions are full of new names."""
    model = fresh(replace(settings, max_mb=2.0))
    run(model, with_rare_names(sample(settings, 2500), "rare"))
    assert "rare 0 0" not in model.featuriser.vocabulary, "the budget was never reached"
    before = pack(model.state())
    for mode in (SCORE, SCORE | FOLLOWS):
        questions = with_rare_names(sample(settings, seed=1), "new")
        run(model, [Row(row.features, mode=mode, text=f"word{at} again") for at, row in enumerate(questions)])
    assert pack(model.state()) == before, "predicting changed the saved model"


def with_rare_names(rows: list[Row], prefix: str) -> list[Row]:
    return [
        row._replace(features=row.features | {f"{prefix} {index} {word}": 1.0 for word in range(12)})
        for index, row in enumerate(rows)
    ]


def own_labels_never_reach_a_score(settings: ModelSettings) -> None:
    rows, model = sample(settings), fresh(settings)
    blind = []
    for row in rows:
        blind += [Row(row.features, mode=SCORE | FOLLOWS), row._replace(mode=LEARN | FOLLOWS)]
    assert_array_equal(run(model, blind), run(fresh(settings), rows))


def any_batches_give_the_same_scores(settings: ModelSettings) -> None:
    rows, whole, cut = sample(settings), fresh(settings), fresh(settings)
    cuts = sorted({1, 2, 199, 200, *np.random.default_rng(1).integers(1, ROWS, 60).tolist()})
    assert_array_equal(run(cut, rows, cuts), run(whole, rows))
    assert cut.nbytes == whole.nbytes, "the size depends on where batches were cut"


def saving_and_loading_changes_nothing(settings: ModelSettings) -> None:
    rows, whole, model = sample(settings), fresh(settings), fresh(settings)
    parts = []
    for start, stop in pairwise([0, 1, 450, 1100, ROWS]):
        model = reloaded(model, settings)
        parts.append(run(model, rows[start:stop]))
    assert_array_equal(np.concatenate(parts), run(whole, rows))
    assert model.nbytes == whole.nbytes, "the size changes on loading"


def takes_new_labels_and_features(settings: ModelSettings) -> None:
    model = fresh(settings)
    run(model, sample(settings, 600))
    model.add_labels(["new"])
    rows = [
        Row(
            {"mark": 1.0} if index % 2 else {"blank": 1.0},
            dict.fromkeys(LABELS, 0.0) | {"a": 1 - index % 2, "new": index % 2},
        )
        for index in range(4000)
    ]
    scores = run(model, rows)[-200:, -1]
    assert scores[1::2].mean() > scores[::2].mean() + 0.1, "the new label was not learnt from the new feature"


def takes_extreme_rows(settings: ModelSettings) -> None:
    rows = sample(settings)
    for index, features in enumerate([{"size": 1e30}, {"size": -1e30, "tilt": 1e-30}, {}, {"size": np.nan}]):
        rows[100 * index] = rows[100 * index]._replace(features=features)
    rows[500] = rows[500]._replace(weight=1e6)
    rows[501] = rows[501]._replace(weight=0.0)
    rows[502] = rows[502]._replace(mode=LEARN)  # as a late label comes
    rows[503] = rows[503]._replace(mode=0)  # as a label that is not believed
    model = fresh(settings)
    assert len(run(model, rows)) == ROWS - 2
    if settings.task is Task.REGRESSION:
        huge = [dict.fromkeys(LABELS, sign * MAX_MAGNITUDE) for sign in (1, 1, -1)] * 200
        run(model, [row._replace(truth=y, weight=MAX_WEIGHT) for row, y in zip(rows, huge, strict=False)])
    run(reloaded(model, settings), rows[:10])  # loading must not take what it has learnt for damage


def stays_under_budget(settings: ModelSettings) -> None:
    """On an ever-growing vocabulary, with the same scores however it is cut, and when the budget falls."""
    settings = replace(settings, max_mb=2.0)
    rows = with_rare_names(sample(settings, 2500), "rare")
    model, parts = fresh(settings), []
    for start in range(0, len(rows), 250):
        parts.append(run(model, rows[start : start + 250]))
        assert model.nbytes <= settings.max_bytes, f"{model.nbytes} bytes after {start + 250} rows"
        model = reloaded(model, settings)
    assert "rare 0 0" not in model.featuriser.vocabulary, "the budget was never reached"
    assert_array_equal(np.concatenate(parts), run(fresh(settings), rows))

    model = reloaded(model, replace(settings, max_mb=1.0))
    run(model, rows[:250])
    assert model.nbytes <= 1e6, f"{model.nbytes} bytes after the budget fell"


CHECKS: list[Check] = [
    predicts_before_it_has_learnt,
    learns_an_easy_stream,
    predicting_changes_nothing,
    predicting_changes_no_byte,
    own_labels_never_reach_a_score,
    any_batches_give_the_same_scores,
    saving_and_loading_changes_nothing,
    takes_new_labels_and_features,
    takes_extreme_rows,
    stays_under_budget,
]


def check_learner(learner: str, task: Task = Task.CLASSIFICATION, **parameters: object) -> None:
    for check in CHECKS:
        check(ModelSettings(learner, parameters, task))
