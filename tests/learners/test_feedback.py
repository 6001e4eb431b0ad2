"""Edits, echoes and examples that are fetched when their labels come."""

import math

import pytest

from benchmarks import feedback
from benchmarks.common import text_set
from isoup.learners.join.feedback import Labelset, revised, truth_from
from isoup.learners.settings import HoldSettings
from tests.fixtures.streams import SCHEMA, Stream, tags, ticket

SHOWN = Labelset(tagged=["a", "b"], suggested=["s"])


def truth_after(*records):
    given = {}
    for record in records:
        given = revised(given, record, SHOWN)
    truth = truth_from(given, SHOWN)
    if isinstance(truth, list):
        return sorted(truth)
    return {name: None if math.isnan(value) else value for name, value in truth.items()}


@pytest.mark.parametrize(
    ("records", "truth"),
    [
        ([{"add": ["c"], "remove": ["a"]}], {"a": 0, "b": None, "s": None, "c": 1}),
        ([{"remove": ["a"]}], {"a": 0}),
        ([{"add": ["c"]}, {"remove": ["c"]}], {"c": 0}),
        ([{"reviewed": True}], ["a", "b"]),
        ([{"add": ["c"]}, {"remove": ["a"], "reviewed": True}], ["b", "c"]),
        ([{"remove": ["a", "b"], "reviewed": True}], []),
        ([{"labels": ["c"]}, {"add": ["d"]}], ["c", "d"]),
        ([{"labels": ["c"]}, {"remove": ["c"]}], []),
        ([{"labels": {"c": False}}, {"add": ["d"]}], {"c": 0, "d": 1}),
        ([{"add": ["c"]}, {"labels": ["d"]}], ["d"]),
    ],
)
def test_the_truth_that_follows_from_edits(records, truth):
    assert truth_after(*records) == truth


def taught():
    return Stream().send(*[ticket(f"a{n}", "xy"[n % 2], text=["printer", "login"][n % 2]) for n in range(60)])


def test_a_reviewed_labelset_is_learnt_and_measured_as_whole_labels():
    reviewed = taught().send(ticket("1"), {"id": "1", "add": ["y"], "reviewed": True})
    whole = taught().send(ticket("1"), tags("1", "x", "y"))
    assert (reviewed.learnt, reviewed.total) == (whole.learnt, whole.total)


def test_an_edit_is_learnt_but_not_measured_and_may_come_before_its_example():
    edit = {"id": "1", "add": ["new"]}
    late, early = taught().send(ticket("1"), edit, edit), taught().send(edit, ticket("1"))
    assert late.learnt == early.learnt != taught().learnt
    assert [late.counts[name] for name in ("labelled", "edited", "repeated")] == [61, 1, 1]
    assert late.total["examples"] == early.total["examples"] == 60


def test_objects_that_only_ever_say_true_are_taken_as_additions():
    def then(*records):
        return taught().send(*records, ticket("1"), {"id": "1", "labels": {"y": True}})

    assert then().learnt == taught().send(ticket("1"), {"id": "1", "add": ["y"]}).learnt
    assert "edited" not in then(ticket("0") | {"labels": {"x": True, "y": False}}).counts


@pytest.mark.parametrize(
    ("first", "corrected"),
    [([ticket("1", "x", hold=True)], 1), ([ticket("1"), tags("1", "x")], None), ([ticket("1")], None)],
    ids=["its own labels", "labels from elsewhere", "no labels"],
)
def test_a_ticket_whose_labels_are_emptied_corrects_only_labels_that_came_with_it(first, corrected):
    assert Stream().send(*first, ticket("1", cleared=True)).counts.get("corrected") == corrected


def test_a_ticket_that_is_edited_and_labelled_at_once_is_answered_again_and_learnt_as_edited():
    stream = taught().send(ticket("1"), ticket("1", "y", text="login"))
    assert [labels for *_, labels in stream.answers[-2:]] == [["x"], ["y"]]
    assert stream.total["labels"]["x"]["fp"] == taught().total["labels"]["x"]["fp"] + 1  # the first answer
    learnt = stream.learnt
    assert stream.send(ticket("1", "y", text="printer")).learnt == learnt  # its labels were for the login


def test_fetched_examples_teach_as_held_ones_do_and_take_little_room():
    examples = [ticket(str(n), text=f"printer {'word ' * 500}{n}") for n in range(300)]
    labels = [tags(str(n), "xy"[n % 2]) for n in range(300)]
    held, fetching = Stream(), Stream(hold=HoldSettings(max_mb=0.1))
    fetches = fetching.fetch_from([SCHEMA, *examples])
    for stream in (held, fetching):
        stream.send(SCHEMA, *examples).restart()
        stream.send(*labels)
    assert (fetching.learnt, fetching.total) == (held.learnt, held.total)
    assert len(fetches) <= 2


def test_a_label_whose_example_has_left_the_input_is_counted_and_warned_of():
    stream = Stream()
    stream.fetch_from([])
    stream.send(SCHEMA, ticket("1"), tags("1", "x"))
    assert (stream.counts, stream.warnings) == ({"predicted": 1, "expired": 1}, ["expiring"])


def test_only_known_labels_are_learnt_and_the_others_counted():
    stream = Stream(known_labels={"x": ""}, only_known_labels=True)
    stream.send(ticket("1", "x", "typo"), {"schema": {"labels": ["y"]}}, ticket("2", "y"))
    assert stream.prequential.model.labels.names == ["x", "y"]
    assert stream.counts == {"predicted": 2, "labelled": 2, "undeclared": 1}


@pytest.fixture(
    scope="module", params=["banking", "goemotions", pytest.param("reuters", marks=pytest.mark.slow)]
)
def desk_rows(request, dataset):
    rows = text_set(dataset("text"), request.param, feedback.SETS[request.param])
    return rows, feedback.true_f1(rows, feedback.STAFF["none"])[0]


@pytest.mark.parametrize(
    ("staff", "gain", "warnings"),
    [
        ("complete", 0.05, []),
        ("adding only", 0.03, ["one_sided"]),
        ("removing only", -0.02, ["one_sided"]),
        ("only true", -0.02, ["one_sided"]),
        ("echoes", -0.02, ["echoes"]),
    ],
)
def test_feedback_against_none(desk_rows, staff, gain, warnings):
    rows, unaided = desk_rows
    f1, desk = feedback.true_f1(rows, feedback.STAFF[staff])
    assert f1 >= unaided + gain and sorted(desk.warned) == warnings


def test_the_expected_f1_and_a_precision_rule_hold(desk_rows):
    expected, true, precision = feedback.calibration(desk_rows[0])
    assert expected == pytest.approx(true, abs=0.05) and precision >= 0.87


def test_an_undo_brings_back_the_f1_from_before_a_mistake(desk_rows):
    before, wrecked, undone = feedback.undo(desk_rows[0])
    assert wrecked < before - 0.1 and undone == pytest.approx(before, abs=0.015)


def test_a_reviewed_labelset_is_learnt_though_its_echo_was_not(monkeypatch):
    stream = taught().send(ticket("1"))
    monkeypatch.setattr("isoup.learners.join.trust.Trust.believes", lambda *_: False)
    assert stream.send(tags("1", "x"), tags("1", "x")).learnt == taught().learnt
    assert stream.send({"id": "1", "reviewed": True}).learnt != taught().learnt


def test_early_labels_can_be_cleared():
    cleared = taught().send(tags("1", "y"), {"id": "1", "cleared": True}, ticket("1"))
    assert cleared.learnt == taught().send(ticket("1") | {"labels": []}).learnt
