"""The route stages, without a broker."""

from dataclasses import fields, replace

import pytest

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.runtime.agents import RouteAgent
from isoup.pipelines.runtime.kafka.topics import plan_topics
from isoup.pipelines.runtime.log import LATEST, Identity, Interrupted
from isoup.pipelines.runtime.routing.options import differences, mapping_of, stored_options
from isoup.pipelines.stages.route import RouteSettings
from isoup.producers.fields import EmptyLabels, Mapping
from isoup.producers.partitioning import partition_for
from tests.fixtures.driver import Driver, MemoryWriter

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
    driver = Driver(more=routes()).feed([ticket(1), b"{", b"x" * 3_000_000], topic="tickets", key=b"k").run()
    broken, huge = driver.messages("rejected")
    headers = dict(broken.headers)
    assert b"not valid JSON" in headers.pop("reason")
    assert (broken.key, broken.value) == (b"k", b"{")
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


OTHERS = {
    "--labels-field tags, and this worker no --labels-field": {"mapping": replace(MAPPING, labels=())},
    "--text-field subject, and this worker --text-field subject --text-field body": {
        "mapping": replace(MAPPING, texts=("subject", "body"))
    },
    "no --empty-labels, and this worker --empty-labels none": {
        "mapping": replace(MAPPING, empty_labels=EmptyLabels.NONE)
    },
    "--labels-topic tags, and this worker no --labels-topic": {"sources": {"route": "tickets"}},
    "--task classification, and this worker --task regression": {"task": Task.REGRESSION},
}


@pytest.mark.parametrize(("difference", "change"), OTHERS.items())
def test_other_options_are_refused_by_name_unless_the_change_is_meant(difference, change):
    driver = Driver(more=routes())
    with pytest.raises(UserError, match=f"^the stream has {difference}; .* --change-fields$"):
        driver.restart(more=routes(**change))
    driver.restart(more=routes(**change, change_fields=True))
    driver.restart(more=routes(**change))


def test_every_field_option_is_kept_and_one_that_is_not_stored_had_its_default():
    driver = Driver(more=routes(mapping=(mapping := replace(MAPPING, empty_labels=EmptyLabels.NONE))))
    stored = stored_options(driver.log, driver.stream)
    assert stored.keys() >= {field.name for field in fields(Mapping) if field.compare}
    assert mapping_of(stored) == mapping
    spelt_out = routes(mapping=Mapping(empty_labels=EmptyLabels.UNLABELLED))[0]
    assert not list(differences({}, spelt_out))


def test_a_topic_that_is_added_dropped_and_added_again_is_read_once():
    driver = Driver(more=routes(sources={"route": "tickets"})).feed([ticket(1, tags=["a"])], topic="tags")
    for sources in (SOURCES, {"route": "tickets"}, SOURCES):
        driver.restart(more=routes(sources=sources, change_fields=len(sources) == 1))
        driver.run()
    assert len(driver.messages("examples")) == 1


def test_the_positions_of_format_1_are_taken_over_and_its_tasks_are_ended():
    driver = Driver(2)
    for role, topic, offsets in (("route", "tickets", [1, 2]), ("route-labels", "tags", [2, 0])):
        for partition, offset in enumerate(offsets):
            driver.feed(
                [ticket(f"{topic}{partition}{row}", tags=["a"]) for row in range(2)], partition, topic
            )
            old = {"format": 1, "writer": "w", "topic_id": topic, "partitions": 2, "offset": offset}
            driver.feed([old | {"records": 0, "snapshot": None}], partition, f"s.state.{role}", "progress")
    straggler = MemoryWriter(driver.log, routes(name="route-labels")[0], 1)
    driver.restart(more=routes(2, sources={"route": "tickets"}, since=LATEST))
    driver.restart(more=routes(2, since=LATEST))
    assert {example["id"] for example in driver.run().json("examples")} == {"tickets01", "tags10", "tags11"}
    assert driver.json("state.route-labels")[-1]["format"] == 2
    with pytest.raises(Interrupted, match="fenced"):
        straggler.commit([])


def test_a_deleted_route_state_is_refused_unless_the_examples_went_too():
    driver = Driver(more=routes()).feed([ticket(1)], topic="tickets").run()
    driver.log.groups["s.route", "tickets"] = {0: 1}
    driver.log.delete("s.state.route")
    with pytest.raises(UserError, match=r"s\.state\.route was deleted.*reset --all"):
        driver.restart(more=routes())
    for topic in plan_topics(driver.stream, 1):
        driver.log.delete(topic.name)
    driver.restart(more=routes())


def test_input_that_was_deleted_unread_is_refused_or_skipped():
    driver = Driver(more=routes()).feed(map(ticket, range(5)), topic="tickets")
    driver.log.expire("tickets", before=3)
    with pytest.raises(UserError, match=r"partition 0, offsets 0 to 2 of topic tickets .* --skip-lost"):
        driver.restart(more=routes())
    driver.restart(more=routes(), skip_lost=True)
    assert [output["id"] for output in driver.run().json("labelsets")] == ["3", "4"]
