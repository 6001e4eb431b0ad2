"""What the stages write, without a broker."""

from dataclasses import replace

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.learners.label_table import MAX_LISTED, NAME_BYTES
from isoup.learners.model import Model
from isoup.learners.offline import evaluate
from isoup.learners.prequential import Prequential
from isoup.learners.settings import ModelSettings, Task
from isoup.pipelines.runtime.kafka.topics import MAX_MESSAGE_BYTES
from isoup.pipelines.stages.contract import CHUNK_BYTES
from tests.fixtures.driver import SETTINGS, Driver, tickets

BAD = {
    b"{": "not valid JSON",
    b'{"text": "\xff"}': "not valid JSON",
    None: "tombstone",
    b"[1]": "must be an object",
    b'{"features": {"x": 1e300}}': "beyond",
    b'{"features": 3, "labels": ["new"]}': "must be an object",
    orjson.dumps({"text": "a", "labels": [f"{index:0900}" for index in range(600)]}): "at most",
}


def test_each_example_gives_one_prediction_and_one_labelset():
    records = tickets(120)
    driver = Driver(2).feed(records, partition=1).run()
    examples = [(record["id"], 1, offset) for offset, record in enumerate(records) if "text" in record]
    predictions, labelsets = driver.json("predictions"), driver.json("labelsets")
    for outputs in (predictions, labelsets):
        assert [(output["id"], output["partition"], output["offset"]) for output in outputs] == examples
    assert [message.key.decode() for message in driver.messages("labelsets")] == [key for key, *_ in examples]
    assert predictions[0]["scores"] == {}
    assert set(predictions[-1]["scores"]) == {"billing", "login", "crash"}
    for prediction, labelset in zip(predictions, labelsets, strict=True):
        best = sorted(prediction["scores"].values(), reverse=True)[: len(labelset["labels"])]
        assert [prediction["scores"][label] for label in labelset["labels"]] == best


def test_the_metrics_are_those_of_evaluate():
    records = [*tickets(230), {"flush": True}]
    reports = Driver().feed(records).run().results()["metrics"]
    assert [report["window"]["examples"] for report in reports] == [50, 50, 50, 50, 30]
    assert {"version": 1, "stream": "s", "partition": 0, "learner": SETTINGS.learner}.items() <= reports[
        0
    ].items()
    expected = evaluate(Prequential(Model(SETTINGS)), records)["total"]["measures"]
    assert reports[-1]["total"]["measures"] == pytest.approx(expected)


@settings(max_examples=10)
@given(size=st.integers(1, 90))
def test_where_batches_are_cut_changes_nothing(size):
    records = [*tickets(70), *BAD, *tickets(70, 70), {"flush": True}]
    assert Driver().feed(records).run(size).results() == Driver().feed(records).run().results()


def test_a_bad_record_is_rejected_and_leaves_the_model_untouched():
    driver = Driver().feed([*tickets(30), *BAD, *tickets(30, 30), {"flush": True}], key=b"k").run()
    clean = Driver().feed([*tickets(30), *tickets(30, 30)]).run()
    assert [output["scores"] for output in driver.json("predictions")] == [
        output["scores"] for output in clean.json("predictions")
    ]
    rejected = driver.messages("rejected")
    for offset, (message, (value, reason)) in enumerate(
        zip(rejected, BAD.items(), strict=True), len(tickets(30))
    ):
        headers = dict(message.headers)
        assert (message.key, message.value) == (b"k", value)
        assert reason in headers.pop("reason").decode()
        assert headers == {"topic": b"s.examples", "partition": b"0", "offset": b"%d" % offset}
    assert driver.results()["metrics"][-1]["total"]["counts"]["rejected"] == len(BAD)


def test_a_huge_record_is_rejected_in_part_with_its_true_length():
    (message,) = Driver().feed([b"x" * 5_000_000], key=b"k" * 2_000_000).run().messages("rejected")
    assert message.value == b"x" * CHUNK_BYTES
    assert len(message.key) + len(message.value) < 1_000_000
    assert {"length": b"5000000", "key_length": b"2000000"}.items() <= dict(message.headers).items()


def test_the_most_and_longest_labels_still_fit_every_topic():
    width = NAME_BYTES - 4
    labels = [str(index).zfill(width) for index in range(MAX_LISTED)]
    records = [{"id": "\x01" * 999 + str(row % 10), "text": "a", "labels": labels} for row in range(40)]
    driver = Driver().feed([*records, {"flush": True}]).run()
    assert len(driver.json("predictions")[-1]["scores"]) == MAX_LISTED
    sizes = {
        topic: max(len(message.value) for message in driver.messages(topic))
        for topic in ("scored", "predictions", "labelsets", "metrics")
    }
    assert sizes.pop("metrics") < MAX_MESSAGE_BYTES
    assert max(sizes.values()) <= CHUNK_BYTES


def test_a_record_without_an_id_is_named_by_its_place():
    driver = Driver(3).feed([{"text": "a"}, {"text": "b"}], partition=2).run()
    assert [output["id"] for output in driver.json("labelsets")] == ["2-0", "2-1"]


def test_ids_and_labels_that_need_escaping_stay_text():
    name = 'a"%b\\\n%é'
    driver = Driver().feed([{"id": name, "text": "a", "labels": [name]}] * 2).run()
    assert driver.json("predictions")[1]["id"] == name
    assert list(driver.json("predictions")[1]["scores"]) == [name]


def test_top_keeps_the_best_scores():
    every, best = (
        Driver(top=top).feed(tickets(80)).run().json("predictions")[-1]["scores"] for top in (None, 2)
    )
    assert list(best.values()) == sorted(every.values(), reverse=True)[:2]


def test_regression_gives_predictions_and_no_labelsets():
    driver = Driver(settings=ModelSettings("isoup-mt", task=Task.REGRESSION))
    driver.feed([{"features": {"x": row % 5}, "targets": {"heat": 20.0}} for row in range(50)]).run()
    assert driver.json("predictions")[-1]["scores"]["heat"] == pytest.approx(20, abs=1)
    assert not driver.messages("labelsets")


def test_when_nearly_all_is_rejected_the_log_says_why_once(caplog):
    Driver().feed([*tickets(50), b"{"]).run()
    assert not caplog.messages
    Driver().feed([{"subject": "help"}] * 100).run(20)
    (hint,) = caplog.messages
    assert "no features, text or labels" in hint
    assert "--input-topic" in hint


def test_a_stranger_in_the_scored_topic_stops_the_agent():
    with pytest.raises(UserError, match="not written by the learn agent"):
        Driver().feed([b"hello"], topic="s.scored").run()


def test_a_fixed_threshold_decides_the_labelset():
    driver = Driver(settings=replace(SETTINGS, threshold=0.0)).feed(tickets(80)).run()
    assert len(driver.json("labelsets")[-1]["labels"]) == 3
