from itertools import pairwise

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.learners.evaluation.answering import labelsets, score_objects
from isoup.learners.join.held import CLOCK_EXAMPLES
from isoup.learners.label_table import MAX_LABELS
from isoup.learners.prequential import Prequential
from isoup.learners.settings import HoldSettings, ModelSettings
from tests.fixtures.streams import DAY, SCHEMA, Stream, tags, ticket


def test_a_new_label_is_absent_from_its_own_prediction_and_counts_as_missed():
    stream = Stream().send(ticket("1", "x"), ticket("2", "x", "y"), ticket("3", "y"))
    assert [list(scores) for _, scores, _ in stream.answers] == [[], ["x"], ["x", "y"]]
    assert stream.total["labels"]["y"]["fn"] >= 1
    assert stream.counts == {"predicted": 3, "labelled": 3}


@pytest.mark.parametrize("label", [tags("1", "x"), ticket("1", "x")], ids=["alone", "whole ticket again"])
def test_a_late_label_is_learnt_as_if_it_had_come_with_its_example(label):
    stream = Stream().send(SCHEMA, ticket("1"))
    assert stream.windows.preview()["held"] == 1
    stream.restart()
    stream.send(label, time=90)
    assert stream.learnt == Stream().send(SCHEMA, ticket("1", "x")).learnt
    assert stream.counts == {"predicted": 1, "labelled": 1, "late": 1}
    assert (stream.windows.preview()["held"], stream.windows.preview()["label_delay_seconds"]) == (0, 90)


def test_a_late_label_is_scored_against_what_was_emitted():
    stream = Stream(threshold=0.5).send(*[ticket(f"a{n}", "x") for n in range(30)], ticket("late"))
    stream.send(*[ticket(f"b{n}", "y") for n in range(300)], {"flush": True}, tags("late", "y"))
    assert stream.answers[30][2] == ["x"] and stream.answers[-1][2] == ["y"]
    window = stream.windows.preview()["window"]
    assert window["labels"] == {"x": {"tp": 0, "fp": 1, "fn": 0}, "y": {"tp": 0, "fp": 0, "fn": 1}}


def test_a_correction_is_learnt_but_not_scored_and_a_repeat_changes_nothing():
    stream = Stream().send(SCHEMA, ticket("1"), tags("1", "x", "y"))
    learnt, measures = stream.learnt, stream.total["measures"]
    stream.send(tags("1", "y", "x"), ticket("1", "x", "y"))
    assert stream.learnt == learnt
    stream.send(tags("1", "y"))
    assert stream.learnt != learnt and stream.total["measures"] == measures
    assert stream.counts == {"predicted": 1, "labelled": 1, "late": 1, "repeated": 2, "corrected": 1}


def test_an_early_label_waits_and_does_not_reach_the_prediction():
    stream = Stream().send(SCHEMA, tags("1", "x", "new"), ticket("1"), tags("1", "x", "new"))
    plain = Stream().send(SCHEMA, ticket("1", "x", "new"))
    assert (stream.answers, stream.learnt) == (plain.answers, plain.learnt)
    assert stream.counts == {"predicted": 1, "labelled": 1, "early": 1, "repeated": 1}


def test_a_labelled_example_is_kept_for_corrections_only_on_request():
    assert Stream().send(ticket("1", "x"), ticket("1", "x")).counts == {"predicted": 2, "labelled": 2}
    stream = Stream().send(ticket("1", "x", hold=True), ticket("1", "x", hold=True), tags("1", "y"))
    assert stream.counts == {"predicted": 1, "labelled": 1, "repeated": 1, "corrected": 1}


def test_an_edited_example_is_answered_again_but_scored_once():
    stream = Stream().send(SCHEMA, ticket("1"), ticket("1", text="scanner"), tags("1", "x"))
    assert stream.learnt == Stream().send(SCHEMA, ticket("1", "x", text="scanner")).learnt
    stream.send(ticket("1", text="scanner again"), tags("1", "x"))
    assert stream.counts == {"predicted": 3, "labelled": 1, "late": 1, "repeated": 1}


def test_when_labels_pause_the_last_ones_stop_swaying_the_answers():
    runs = [ticket(str(n), "xy"[n // 100 % 2]) for n in range(3000)]  # only the order tells x from y
    stream = Stream().send(*runs, *[ticket(f"new {n}") for n in range(2)])
    first, last = (stream.answers[row][1]["x"] for row in (3000, -1))
    assert first < 0.1 and last > 2 * first


def traffic(name):
    """Enough examples to move record time."""
    return [ticket(f"{name} {n}", "x") for n in range(2 * CLOCK_EXAMPLES)]


def test_examples_expire_by_record_time():
    stream = Stream().send(SCHEMA, ticket("old"), ticket("older")).send(ticket("young"), time=13 * DAY)
    stream.send(*traffic("a"), tags("old", "x"), tags("young", "x"), time=15 * DAY)
    assert [stream.counts[name] for name in ("expired", "early", "late")] == [2, 1, 1]
    assert stream.warnings == ["expiring"]


@pytest.mark.parametrize("wrong", [365 * DAY, -365 * DAY])
def test_a_wrong_clock_expires_nothing_and_holds_up_no_expiry(wrong):
    now = 1000 * DAY
    stream = Stream().send(SCHEMA, ticket("first"), *traffic("a"), tags("first", "x"), time=now)
    stream.send(*[ticket(f"odd {n}") for n in range(20)], time=now + wrong)
    stream.send(*[ticket(str(n)) for n in range(500)], time=now).send(ticket("odd"), time=now + wrong)
    stream.send(*[tags(str(n), "y") for n in range(400)], tags("odd", "y"), time=now + DAY)
    assert (stream.counts["late"], stream.counts.get("expired"), stream.warnings) == (402, None, [])
    stream.send(*traffic("b"), time=now + 15 * DAY)
    assert stream.counts["expired"] == (100 if wrong > 0 else 120)


def test_labels_that_run_ahead_in_time_expire_no_other_example():
    stream = Stream().send(SCHEMA, ticket("1")).send(tags("2", "x"), time=99 * DAY).send(tags("1", "x"))
    assert stream.counts == {"predicted": 1, "early": 1, "labelled": 1, "late": 1}


def test_the_byte_limit_drops_settled_examples_before_waiting_ones():
    stream = Stream(hold=HoldSettings(max_mb=0.02)).send(SCHEMA, ticket("first"))
    stream.send(*[record for n in map(str, range(200)) for record in (ticket(n), tags(n, "x"))])
    assert "expired" not in stream.counts
    stream.send(*[ticket(f"more {n}") for n in range(200)])
    assert stream.prequential.join.held.nbytes <= 20_000
    assert stream.counts["expired"] + stream.windows.preview()["held"] == 201


@pytest.mark.parametrize(
    ("labels", "settings", "reason"),
    [
        (map(str, range(MAX_LABELS)), {}, "takes at most 5000"),
        ((f"{n:0600}" for n in range(1000)), {}, "label names"),
        (map(str, range(1500)), {"max_mb": 1}, "max_mb"),
    ],
)
def test_a_record_with_too_many_labels_is_refused_and_leaves_the_model_untouched(labels, settings, reason):
    stream = Stream(**settings).send(ticket("1", "x"), ticket("2", *labels, text="other"), ticket("3", "x"))
    clean = Stream(**settings).send(ticket("1", "x"), ticket("3", "x"))
    assert reason in stream.refusals[1] and stream.counts["rejected"] == 1
    assert (stream.learnt, stream.prequential.model.featuriser.vocabulary.names()) == (
        clean.learnt,
        clean.prequential.model.featuriser.vocabulary.names(),
    )


def test_windows_close_on_labelled_examples_and_at_a_flush():
    stream = Stream(window=4).send(SCHEMA, *[ticket(str(n), "x") for n in range(10)], "bad", {"flush": True})
    found = [
        (r["first_offset"], r["last_offset"], r["window"]["examples"], r["closed"]) for r in stream.reports
    ]
    assert found == [(0, 4, 4, True), (5, 8, 4, True), (9, 12, 2, True)]
    assert stream.reports[-1]["total"]["examples"] == 10
    last = stream.send({"flush": True}).reports[-1]
    assert (last["closed"], last["last_offset"], last["window"]["measures"]["f1_micro"]) == (False, 13, None)


def test_a_window_that_is_fuller_than_its_new_size_closes_at_the_next_example():
    stream = Stream().send(*[ticket(str(n), "x") for n in range(10)])
    stream.windows.size = 3
    stream.send(*[ticket(f"b{n}", "x") for n in range(4)])
    assert [report["window"]["examples"] for report in stream.reports] == [11, 3]


def test_top_scores_and_labelsets_come_best_first_whatever_the_names():
    names = ['a"%b', "ü\n", "c"]
    stream = Stream(threshold=0.1)
    stream.send(*[ticket(str(n), *names[n % 3 :]) for n in range(90)])
    (scored,) = stream.prequential.process([(90, 0.0, ticket("new"))])
    scores = orjson.loads(score_objects(scored)[0])
    assert np.array(list(scores.values()), np.float32).tolist() == scored.answers.scores.values.tolist()
    ranked = sorted(scores, key=scores.get, reverse=True)
    assert labelsets(scored) == [ranked] and set(ranked) == set(names)
    assert list(orjson.loads(score_objects(scored, 2)[0]).items()) == [
        (name, scores[name]) for name in ranked[:2]
    ]


def test_another_learner_than_the_saved_one_is_refused():
    with pytest.raises(UserError, match="made with --learner isoup, not --learner isoup-rt"):
        Prequential.restore(Stream().prequential.state(), ModelSettings("isoup-rt"))


ids = st.sampled_from("123456")
labels = st.lists(st.sampled_from("wxyz"), max_size=2) | st.dictionaries(
    st.sampled_from("wxyz"), st.booleans(), min_size=1
)
features = st.dictionaries(st.sampled_from("abc"), st.none() | st.integers(-2, 2) | st.sampled_from("pq"))
records = st.one_of(
    st.fixed_dictionaries(
        {"id": ids, "features": features}, optional={"labels": labels, "hold": st.booleans()}
    ),
    st.fixed_dictionaries({"id": ids, "labels": labels}),
    st.fixed_dictionaries(
        {"id": ids, "add": st.just(["x", "v"])},
        optional={"remove": st.just(["y"]), "reviewed": st.booleans()},
    ),
    st.sampled_from([{"amend": {"erase": ["1"]}}, {"amend": {"rename": {"w": "x"}, "retire": ["z"]}}]),
    st.sampled_from(["bad", SCHEMA, {"flush": True}]),
)


@given(
    st.lists(records, min_size=25, max_size=60), st.sets(st.integers(1, 24)), st.sampled_from([0, 0.002, 1])
)
def test_neither_batches_nor_restarts_change_any_output(records, cuts, hold_mb):
    whole, cut = (Stream(3, HoldSettings(max_mb=hold_mb), threshold="per-label") for _ in range(2))
    whole.send(*records)
    for start, stop in pairwise([0, *sorted(cuts), len(records)]):
        cut.send(*records[start:stop]).restart()
    assert (cut.answers, cut.reports, cut.total) == (whole.answers, whole.reports, whole.total)
    assert cut.learnt == whole.learnt
