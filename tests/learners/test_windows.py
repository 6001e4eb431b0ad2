"""What a report holds for the monitor: windows by the day, confusions, reject reasons and drift times."""

from collections import Counter, defaultdict

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoup.learners.arrays import pack, unpack
from isoup.learners.evaluation import confusions
from isoup.learners.evaluation.answering import labelsets
from isoup.learners.evaluation.windows import Windows
from isoup.learners.join.steps import DRIFT
from isoup.learners.model import Model
from isoup.learners.prequential import Prequential
from isoup.learners.settings import ModelSettings
from tests.fixtures.reports import DAY, reports_of, tickets


def scored_of(records, times=None):
    prequential = Prequential(Model(ModelSettings("isoup-mt", threshold=0.3)))
    return list(
        prequential.process(zip(range(len(records)), times or [0.0] * len(records), records, strict=True))
    )


def reports(batches, size=1000):
    windows = Windows(size)
    return [*(report for scored in batches for report in windows.add(scored)), windows.preview()]


def sizes(reports):
    return [report["window"]["examples"] for report in reports]


def noisy(rows, seed=0):
    """Some labelsets are whole, and some leave labels unknown."""
    random = np.random.default_rng(seed)
    for row in range(rows):
        true = {name: bool(random.random() < 0.3) for name in "abcdef"}
        whole, some = [name for name in true if true[name]] or ["a"], {"a": False, "b": True, "c": true["c"]}
        features = {f"x{random.integers(5)}": 1}
        yield {"id": str(row), "features": features, "labels": whole if row % 4 else some}


@pytest.mark.parametrize(
    ("a_day", "expected"), [(50, [51, 51, 51, 47]), (5, [30] * 6 + [20]), (500, [200]), (10**6, [200])]
)
def test_a_slow_streams_windows_close_by_the_day_once_they_have_enough_rows(a_day, expected):
    assert sizes(reports_of(tickets(200, "ab"), start=1e9, gap=DAY / a_day)) == expected


@pytest.mark.parametrize("wrong", [0, 10, 40])
def test_one_wrong_clock_costs_at_most_one_short_window(wrong):
    times = [1e9 + row * DAY / 50 + 365 * DAY * (row == wrong) for row in range(200)]
    assert sizes(reports(scored_of(tickets(200, "ab"), times)))[1:3] == [51, 51]


def test_confusions_equal_a_plain_count():
    records, expected = list(noisy(600)), defaultdict(Counter)
    batches = scored_of(records)
    answers = [tags for scored in batches for tags in labelsets(scored.predicted())]
    for record, tags in zip(records, answers, strict=True):
        truth = record["labels"]
        truth = truth if isinstance(truth, dict) else {name: name in truth for name in "abcdef"}
        missed = [name for name in truth if truth[name] and name not in tags]
        wrong = [name for name in tags if truth.get(name) is False]
        for name in missed if wrong and max(len(missed), len(wrong)) <= confusions.MOST_ERRORS else ():
            expected[name].update(wrong)
    found = reports(batches, 100)[-1]["confusions"]
    assert found.keys() == expected.keys() == set("abcdef")
    for name, others in found.items():
        assert others.items() <= expected[name].items()
        assert list(others.values()) == [count for _, count in expected[name].most_common(3)]


def test_the_commonest_reject_reason_is_reported_until_another_takes_over():
    def reason(reasons):
        return reports(scored_of(reasons, list(map(float, range(len(reasons))))))[-1]["rejection"]

    assert reason(tickets(3, "a")) is None
    mixed = ["no text", "no text", "odd"] * 100
    assert reason(mixed) == {"reason": "no text", "time": 298, "offset": 298}
    assert reason([*mixed, *["too long"] * 60])["reason"] == "too long"
    assert reason([*mixed, *tickets(1100, "a"), "rare"])["reason"] == "rare"


def test_a_drift_has_the_time_of_its_record():
    batches = scored_of(tickets(20, "ab"), [100.0 + row for row in range(20)])
    batches[-1].flags[-2] |= DRIFT
    assert reports(batches)[-1]["drift"] == [{"offset": 18, "time": 118}]


@settings(max_examples=10)
@given(st.sets(st.integers(1, 299), max_size=8))
def test_cuts_and_restores_change_no_report(cuts):
    records = [f"reason {row % 3}" if row % 9 == 0 else record for row, record in enumerate(noisy(300))]
    batches = scored_of(records, [row * DAY / 50 for row in range(300)])
    windows, found = Windows(1000), []
    for scored in batches:
        scored.flags[scored.offsets % 70 == 1] |= DRIFT
        inside = np.flatnonzero(np.isin(scored.offsets[1:], list(cuts))) + 1
        for rows in np.split(np.arange(len(scored)), inside):
            found += windows.add(scored.take(rows))
            state, windows = unpack(pack(windows.state())), Windows(1000)
            windows.load(state)
    timeless = [
        [report | {"seconds": 0} for report in run] for run in ([*found, windows.preview()], reports(batches))
    ]
    assert timeless[0] == timeless[1]


@pytest.mark.parametrize(("labels", "letters"), [(50_000, 30), (5000, 36), (3000, 200)])
def test_a_report_of_any_number_of_labels_fits_a_kafka_message(labels, letters):
    """Nothing is learnt here: every label gets large counts, and is confused with the next."""
    windows = Windows(10**9)
    windows.add(*scored_of(tickets(1, "a")))
    windows.labels = {f"{number:0{letters}}": number for number in range(labels)}
    for tally in windows.tallies:
        tally.by_label = np.full((labels, 3), 10.0**7)
    pairs = np.arange(labels - 1) << 32 | np.arange(1, labels)
    windows.confusions.load({"pairs": pairs, "counts": np.full(labels - 1, 10**7)})
    windows.window.drift, windows.window.drift_times = [10**12] * 1000, [1767225600.123] * 1000
    report = windows.preview()
    assert len(orjson.dumps(report)) < 1_000_000
    assert len(report["confusions"]) > 100 and len(report["total"]["labels"]) > 900
    assert report["total"]["measures"]["f1_micro"] == 0.5
