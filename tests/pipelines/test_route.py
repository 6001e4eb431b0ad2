"""The route stages, without a broker."""

import pytest

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.runtime.agents import RouteAgent
from isoup.pipelines.runtime.log import LATEST, Identity
from isoup.pipelines.stages.route import RouteSettings
from isoup.producers.fields import Mapping
from isoup.producers.partitioning import partition_for
from tests.fixtures.driver import Driver

MAPPING = Mapping("ticket.no", ("subject",), (), ("tags",))
SOURCES = {"route": "tickets", "route-labels": "tags"}


def routes(partitions=1, mapping=MAPPING, since=None, sources=SOURCES, task=Task.CLASSIFICATION, **more):
    settings = RouteSettings("s.examples", partitions, mapping, task)
    return [RouteAgent(Driver.stream, sources, settings, since, **more)]


def ticket(number, **more):
    return {"ticket": {"no": number}, "subject": "card refused", **more}


def counts(driver):
    driver.feed([{"flush": True}]).run()
    return {
        name: count
        for name, count in driver.json("metrics")[-1]["total"]["counts"].items()
        if count and name != "untagged"
    }


def test_a_label_meets_its_example_whatever_the_source_partitions():
    driver = Driver(4, more=routes(4))
    driver.feed(map(ticket, range(40)), 3, "tickets", key=b"customer")
    labels = [{"ticket": {"no": str(number)}, "tags": "billing"} for number in range(40)]
    driver.feed(labels, 1, "tags", timestamp=50_000).run()
    for partition in range(4):
        keys = [message.key.decode() for message in driver.log.messages["s.examples", partition]]
        assert keys == 2 * [str(number) for number in range(40) if partition_for(str(number), 4) == partition]


def test_record_time_is_the_sources_but_kafkas_timestamp_is_not():
    driver = Driver(more=routes()).feed([ticket(1)], topic="tickets", timestamp=5_000_000)
    driver.feed([ticket(1, tags=["billing"])], topic="tags", timestamp=5_090_000).run()
    report = driver.json("metrics")[-1]
    assert (report["time"], report["label_delay_seconds"]) == (5090, 90)


def test_a_ticket_sent_again_is_a_label_a_repeat_or_a_correction():
    versions = [
        ticket(1, tags=[]),
        *[ticket(1, tags=["a"])] * 2,
        ticket(1, tags=["b"]),
        *[ticket(2, tags=["a"])] * 2,
    ]
    driver = Driver(more=routes()).feed(versions, topic="tickets").run()
    assert counts(driver) == {"predicted": 2, "labelled": 2, "late": 1, "repeated": 2, "corrected": 1}


def test_a_ticket_without_an_id_is_named_by_its_place_in_the_source():
    driver = Driver(2, more=routes(2, Mapping(texts=("subject",)))).feed([ticket(7)], 1, "tickets").run()
    assert [output["id"] for output in driver.json("labelsets")] == ["1-0"]


def test_a_reject_names_the_users_topic_and_is_counted():
    driver = Driver(more=routes()).feed([ticket(1), None, b"x" * 3_000_000], topic="tickets", key=b"k").run()
    tombstone, huge = driver.messages("rejected")
    headers = dict(tombstone.headers)
    assert b"tombstone" in headers.pop("reason")
    assert (tombstone.key, tombstone.value) == (b"k", None)
    assert headers == {"topic": b"tickets", "partition": b"0", "offset": b"1"}
    assert dict(huge.headers)["length"] == b"3000000"
    assert counts(driver) == {"predicted": 1, "rejected": 2}


def test_wrong_field_options_give_one_hint_that_names_the_option(caplog):
    Driver(more=routes(mapping=Mapping())).feed(map(ticket, range(30)), topic="tickets").run()
    (hint,) = caplog.messages
    assert "30 of the last 30 records of tickets" in hint
    assert "--text-field" in hint
    assert "'subject'" in hint


@pytest.mark.parametrize(("since", "first"), [(None, 0), (3000, 3), (LATEST, 5)])
def test_from_is_decided_once_when_the_stream_begins(since, first):
    driver = Driver().feed(map(ticket, range(5)), topic="tickets")
    driver.restart(more=routes(since=since))
    driver.feed([ticket(5)], topic="tickets")
    driver.restart(more=routes(since=LATEST))
    assert [int(output["id"]) for output in driver.run().json("labelsets")] == list(range(first, 6))


def test_a_partition_added_to_the_users_topic_is_read_from_its_start():
    driver = Driver(more=routes(since=LATEST))
    driver.log.identities["tickets"] = Identity("tickets", 2)
    driver.feed([ticket(1)], 1, "tickets").restart(more=routes(since=LATEST))
    assert [output["id"] for output in driver.run().json("labelsets")] == ["1"]


def test_another_input_topic_than_the_streams_is_refused():
    driver = Driver(more=routes())
    driver.log.identities["tickets"] = Identity("other", 1)
    with pytest.raises(UserError, match="not the one that this stream has read"):
        driver.restart(more=routes())
