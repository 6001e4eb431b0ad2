"""What a comparison's report says, from outcomes made to order."""

import numpy as np
import pytest

from isoup.pipelines.experiments import report
from isoup.pipelines.experiments.protocol import Folds, Holdout, InOrder
from isoup.pipelines.experiments.tables import Tables
from isoup.pipelines.experiments.verdict import verdict
from isoup.pipelines.figures import significant

CANNOT_TELL = "The data cannot tell which learner is best"


def tables(scores, measure="f1_micro", noise=0.01, parts=10):
    """`scores` has each learner's figure on each dataset; its parts vary around that by `noise`."""
    outcomes, random = {}, np.random.default_rng(0)
    for learner, figures in scores.items():
        for at, figure in enumerate(figures):
            wobble = noise * random.standard_normal(parts)
            values = [{measure: value} for value in figure + wobble - wobble.mean()]
            outcomes[f"set{at}", learner] = {
                "examples": 200 * parts,
                "seconds": 1.0,
                "model_mb": 1.0,
                "labels": {},
                "measures": {measure: figure},
                "parts": values,
                "curve": [(200 * place, value) for place, value in enumerate(values, 1)],
            }
    return Tables(outcomes)


def write(folder, tables, measure="f1_micro"):
    report.write(folder, tables, InOrder(), measure, [verdict(tables, measure, InOrder())])
    return (folder / "report.md").read_text()


@pytest.mark.parametrize(
    ("scores", "noise", "opening"),
    [
        ({"a": [0.5] * 6, "b": [0.6] * 6}, 1, "b wins: it is best on 6 of 6 datasets"),
        ({"a": [0.5] * 5, "b": [0.6] * 5}, 1, CANNOT_TELL),
        ({"a": [0.5] * 5, "b": [0.6] * 5}, 0.01, "b wins on each of the 5 datasets"),
        ({"a": [0.5], "b": [0.6]}, 0.01, "b wins on set0, with f1_micro of 0.6000 against 0.5000 for a."),
        ({"a": [0.599], "b": [0.6]}, 0.01, f"{CANNOT_TELL}: b leads on set0"),
        ({"a": [0.1], "b": [0.6], "c": [0.599]}, 0.01, CANNOT_TELL),
        ({"a": [0.5, 0.5, 0.7], "b": [0.6] * 3}, 0.01, CANNOT_TELL),
        ({"a": [0.5] * 6, "b": [0.5] * 6}, 0, f"{CANNOT_TELL}: a and b tie"),
        ({"a": [0.5], "majority": [0.1]}, 0, "a has f1_micro of 0.5000 on set0, and no other learner"),
    ],
)
def test_a_winner_is_named_only_if_it_beats_every_other(scores, noise, opening):
    assert verdict(tables(scores, noise=noise), "f1_micro", InOrder()).startswith(opening)


def test_one_split_tells_nothing_and_overlapping_splits_less_than_windows():
    assert CANNOT_TELL in verdict(tables({"a": [0.1], "b": [0.9]}, parts=1), "f1_micro", Holdout(0.3, 1))
    close = tables({"a": [0.59], "b": [0.6]}, parts=40)
    assert verdict(close, "f1_micro", InOrder()).startswith("b wins")
    assert verdict(close, "f1_micro", Folds(2, 20)).startswith(CANNOT_TELL)


def test_a_winner_that_the_baseline_matches_is_said_to():
    scores = tables({"a": [0.3, 0.3], "b": [0.4, 0.4], "majority": [0.1, 0.475]})
    assert "On set1, the majority baseline" in verdict(scores, "f1_micro", InOrder())


def test_small_errors_keep_their_digits_and_the_lowest_wins(tmp_path):
    text = write(tmp_path, tables({"a": [0.00004], "b": [0.00001234]}, "mae", noise=1e-6), "mae")
    assert "b wins on set0, with mae of 0.00001234" in text.splitlines()[2]
    assert "0.00004000 |" in text


def test_three_learners_on_three_sets_are_not_said_to_differ(tmp_path):
    text = write(tmp_path, tables({"a": [0.9, 0.9, 0.9], "b": [0.5, 0.5, 0.1], "c": [0.1, 0.1, 0.5]}))
    assert "p = 0.194, so no difference is shown" in text


def test_too_few_datasets_are_said_to_be_and_leave_no_earlier_diagram(tmp_path):
    assert "the learners differ" in write(tmp_path, tables({"a": [0.5] * 6, "b": [0.6] * 6}))
    assert (tmp_path / "pictures/f1_micro.svg").exists()
    text = write(tmp_path, tables({"a": [0.5] * 5, "b": [0.6] * 5}))
    assert "5 datasets are too few" in text and "p = " not in text
    assert not (tmp_path / "pictures/f1_micro.svg").exists()


def test_the_page_opens_with_the_verdict_and_no_picture_is_shrunk_past_reading(page, tmp_path):
    names = ["isoup", "ca-wnb:density=gaussian,top=10,combine=vote", "brknn:k=5,window=2000"]
    write(tmp_path, tables({name: np.linspace(0.5, 0.8, 6) - at / 10 for at, name in enumerate(names)}))
    page.goto((tmp_path / "report.html").as_uri())
    opening = page.locator("p").first
    assert opening.text_content().startswith("isoup wins")
    assert opening.bounding_box()["y"] < 100
    scales = page.locator("img:visible").evaluate_all("all => all.map(img => img.width / img.naturalWidth)")
    assert len(scales) == 2 and min(scales) > 0.75
    page.locator(".wide").first.evaluate("box => box.scrollLeft = 1000")
    assert page.locator("td").first.bounding_box()["x"] >= 0


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *[(0.85, "0.850"), (0.0001, "0.000100"), (0.99996, "1.00"), (-0.05, "-0.0500"), (0.0, "0")],
        *[(12345.6, "12,346"), (3e-9, "3.00e-09"), (2e12, "2.00e+12"), (None, "-"), (np.nan, "-")],
    ],
)
def test_significant_digits(value, text):
    assert significant(value) == text
