"""Topics in a Schema Registry's wire format, read by real workers."""

import random
import signal

import pytest

from isoup.learners.settings import Task
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.stages.contract import Message
from isoup.pipelines.stages.route import Route, RouteSettings
from isoup.producers.fields import Mapping
from isoup.producers.registry.decoding import Registry
from tests.fixtures.kafka import create_topic, produce, read, read_json
from tests.fixtures.registry import TICKET_FIELDS, ticket_writers

SUBJECTS = {"hardware": "printer jams", "account": "password expired", "delivery": "parcel lost"}


def tickets(count):
    chance = random.Random(0)
    for number in range(count):
        tags = chance.sample([*SUBJECTS], chance.randint(1, 2))
        body = " ".join(SUBJECTS[tag] for tag in tags if chance.random() < 0.8) + f" w{chance.randrange(99)}"
        yield {"no": number, "body": body, "seats": chance.randrange(3), "tags": tags * (number % 4 > 0)}


def test_a_key_is_decoded_for_its_id_and_a_schema_may_be_named_in_a_header(registry):
    key = registry.avro({"type": "record", "name": "Key", "fields": [{"name": "no", "type": "long"}]})(
        {"no": 7}
    )
    value = ticket_writers(registry)["avro"](next(tickets(1)))
    settings = RouteSettings(
        "s", 1, Mapping("@key", ("body",)), Task.CLASSIFICATION, Registry({"url": registry.url}).decode
    )
    headers = [("__key_schema_id", key[:5]), ("__value_schema_id", value[:5])]
    for message in (Message(0, 0, key, value), Message(0, 0, key[5:], value[5:], headers)):
        assert Route(settings, "tickets").record(0, message)["id"] == "7"


@pytest.mark.kafka
@pytest.mark.parametrize("kind", ["avro", pytest.param("protobuf", marks=pytest.mark.slow)])
def test_the_labelsets_are_those_of_json_through_an_outage_and_a_kill(
    cluster, stream, registry, start_worker, tmp_path, kind
):
    rows, twin = list(tickets(900)), Stream(f"{stream.name}-json")
    for each in (stream, twin):
        create_topic(cluster, f"tickets-{each.name}")
    produce(cluster, f"tickets-{twin.name}", rows)
    plain = start_worker("--input-topic", f"tickets-{twin.name}", *TICKET_FIELDS, stream=twin)
    wanted = [(row["id"], row["labels"]) for row in read_json(cluster, twin.labelsets, len(rows), 150)]
    plain.terminate()

    topic, registry.login = f"tickets-{stream.name}", b"key:hunter2"
    (login := tmp_path / "client.properties").write_text("basic.auth.user.info=key:hunter2")
    options = (
        "--input-topic",
        topic,
        "--schema-registry",
        registry.url,
        "--kafka-config",
        login,
        *TICKET_FIELDS,
    )
    old, new = (ticket_writers(registry, evolved)[kind] for evolved in (False, True))
    produce(cluster, topic, map(old, rows[:300]))
    worker = start_worker(*options)
    read(cluster, stream.labelsets, 300)
    registry.status = 503
    produce(cluster, topic, [*map(old, rows[300:400]), *map(new, rows[400:600])])
    worker.logged("does not answer")
    worker.signal(signal.SIGKILL)
    worker = start_worker(*options)
    produce(cluster, topic, [*map(new, rows[600:]), b"\0\0\0\0\x63\0"])
    worker.logged("does not answer")
    registry.status = None
    assert [(row["id"], row["labels"]) for row in read_json(cluster, stream.labelsets, len(rows))] == wanted
    (rejected,) = read(cluster, stream.rejected, 1)
    assert b"no schema with the id 99" in dict(rejected.headers())["reason"]
    worker.terminate()
    assert "hunter2" not in worker.output()
