"""What the monitor concludes from reports, and how the terminal and Prometheus give it."""

import time

import numpy as np
import pytest

from isoup.learners.evaluation.measures import rates
from isoup.learners.settings import Task
from isoup.pipelines.monitor.diagnosis import CODES
from isoup.pipelines.monitor.prometheus import exposition
from isoup.pipelines.monitor.status import without_history
from isoup.pipelines.monitor.uncertainty import margins
from tests.fixtures.reports import make_reports, reports_of, tickets
from tests.fixtures.statuses import RUNNING, in_terminal, status_of


@pytest.mark.parametrize(
    ("survey", "health", "words"),
    [
        ({}, "good", "support is working: on the last 100 labelled rows"),
        ({"lag": {"learn": [200], "route": [3000, 1800]}}, "good", "5,000 records are waiting"),
        ({"workers": RUNNING | {"predictions": 0}}, "warning", "A worker is missing for predictions"),
        ({"workers": RUNNING | {"learn": 0}}, "fault", "support has partly stopped"),
        ({"workers": {"learn": 0}, "stale": True}, "fault", "its last report was 10 min ago"),
        ({"lag": {"learn": [1]}, "stale": True}, "fault", "1 record is waiting. Check the workers' logs"),
        ({"problem": "no answer"}, "fault", "cannot follow support: no answer"),
    ],
)
def test_the_first_lines_say_whether_it_works_and_what_to_do(survey, health, words):
    status = status_of(make_reports(), age=600, **survey)
    assert status["health"] == health
    assert words in "\n".join(in_terminal(status, 200).splitlines()[1:3])


@pytest.mark.parametrize("code", CODES[:6])
def test_a_warning_of_one_partition_shows_everywhere(code):
    first, second = make_reports(0), make_reports(1)
    second[-1]["warnings"] = [{"code": code, "message": "Mend \x1b[2J[bold]it."}]
    status = status_of(first, second)
    assert status["health"] != "good"
    assert [(own["code"], own["partitions"]) for own in status["warnings"]] == [(code, [1])]
    assert r"Mend \x1b[2J[bold]it." in in_terminal(status)
    text = exposition(status).decode()
    for each in CODES:
        assert f'isoup_warning{{code="{each}",stream="support"}} {float(each == code)}' in text


def test_expected_measures_are_weighted_by_their_answers():
    first, second = make_reports(0), make_reports(1)
    first[-1]["expected"] = {"precision": 0.9, "recall": 0.5, "f1": 0.6, "examples": 300}
    second[-1]["expected"] = {"precision": 0.5, "recall": 0.5, "f1": 0.2, "examples": 100}
    status = status_of(first, second)
    assert "0.500  by the scores: precision 0.800, recall 0.500" in in_terminal(status, 120)
    assert b'isoup_expected{measure="f1",stream="support"} 0.5' in exposition(status)


def test_a_fall_of_f1_is_never_green():
    rows = tickets(3100, "abcd")
    for row in rows[3000:]:
        row["labels"] = [f"new-{row['id']}"]
    assert "worse" in [own["code"] for own in status_of(reports_of(rows, window=100))["warnings"]]
    assert status_of(reports_of(rows[:3000], window=100))["warnings"] == []


def test_the_terminal_has_digits_counts_clock_times_and_whole_names():
    rows = [{"id": str(row), "features": {"x": 1}, "targets": {"y": row % 2 / 5000}} for row in range(3000)]
    reports = reports_of(rows, task=Task.REGRESSION)
    reports[1]["drift"] = [{"offset": 1234, "time": 1_767_268_800}]
    text = in_terminal(status_of(reports))
    assert f"{reports[-1]['total']['measures']['mae']:.3g}" in text and "0.000 " not in text
    assert time.strftime("%Y-%m-%d %H:%M", time.localtime(1_767_268_800)) in text
    assert "too few  20 rows" in in_terminal(status_of(make_reports(rows=20)))
    names = [f"customer-service/billing/refunds/{end}" for end in ("approved", "denied")]
    assert all(name in in_terminal(status_of(reports_of(tickets(50, names))), 160) for name in names)


def test_reports_of_the_first_release_are_read():
    reports = make_reports()
    for report in reports:
        for key in ("warnings", "expected", "rejection", "confusions"):
            del report[key]
    reports[2] |= {"drift": [{"offset": 250}], "time": 1000.0}
    status = status_of(reports)
    assert (status["health"], status["merged"]["drift"][0]["time"]) == ("good", 1000)
    assert "high" in in_terminal(status) and b"isoup_expected" not in exposition(status)
    assert without_history(status)["merged"]["expected"] is None


@pytest.mark.parametrize(("rows", "labels", "right"), [(30, 1, 0.85), (200, 1, 0.5), (100, 5, 0.97)])
def test_the_margin_holds_the_truth_nineteen_times_in_twenty(rows, labels, right):
    """At worst, all labels of a row are right or wrong together."""
    held = 0
    for hits in labels * np.random.default_rng(0).binomial(rows, right, 2000):
        cells = {"tp": hits, "fp": rows * labels - hits, "fn": rows * labels - hits}
        measures = dict(zip(("precision_micro", "recall_micro", "f1_micro"), rates(**cells), strict=True))
        held += abs(measures["f1_micro"] - right) <= (margin := margins(rows, measures, cells)["f1_micro"])
        assert margin < 1.1 / rows**0.5
    assert held >= 0.94 * 2000
