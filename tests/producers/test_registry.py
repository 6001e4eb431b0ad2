import datetime
import decimal
import uuid

import fastavro
import pytest

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.producers.errors import Postponed
from isoup.producers.fields import Mapping
from isoup.producers.record import BadRecord
from isoup.producers.registry.decoding import Registry


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind} for key, kind in fields.items()],
    }


NOTE = record("Note", body="string")
USER = """name: "user.proto" syntax: "proto3" package: "t"
message_type { name: "User" field { name: "name" number: 1 type: TYPE_STRING } }"""
TICKET = """name: "ticket.proto" syntax: "proto3" package: "t"
dependency: ["user.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
enum_type { name: "Plan" value { name: "FREE" number: 0 } value { name: "PRO" number: 1 } }
message_type { name: "Other" }
message_type {
  name: "Ticket"
  nested_type {
    name: "SizesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_FLOAT }
  }
  field { name: "ticket_no" number: 1 type: TYPE_INT64 }
  field { name: "body" number: 2 type: TYPE_STRING }
  field { name: "plan" number: 3 type_name: "Plan" }
  field { name: "user" number: 4 type_name: "User" }
  field { name: "at" number: 5 type_name: ".google.protobuf.Timestamp" }
  field { name: "seats" number: 6 type_name: ".google.protobuf.Int64Value" }
  field { name: "tags" number: 7 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "sizes" number: 8 type_name: "SizesEntry" label: LABEL_REPEATED }
  field { name: "parent" number: 9 type_name: "Ticket" }
}"""


@pytest.fixture
def decode(registry):
    return Registry({"url": registry.url}).decode


def test_avro_with_references_and_logical_types(registry, decode):
    schema = record(
        "Ticket",
        note=["null", "Note"],
        at={"type": "long", "logicalType": "timestamp-millis"},
        on={"type": "int", "logicalType": "date"},
        cost={"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        ref={"type": "string", "logicalType": "uuid"},
    )
    registry.add(NOTE, subject="Note")
    fastavro.parse_schema(NOTE, named := {})
    write = registry.avro(schema, fastavro.parse_schema(schema, named), references=["Note"])
    value = {"note": {"body": "t"}, "at": 86_400_000, "on": datetime.date(1970, 1, 3)}
    document = decode(write(value | {"cost": decimal.Decimal("5.50"), "ref": uuid.UUID(int=1)}))
    mapping = Mapping("ref", ("note.body",), ("at", "on", "cost"))
    assert mapping.example(None, document, Task.CLASSIFICATION) == {
        "id": str(uuid.UUID(int=1)),
        "text": "t",
        "features": {"at": 86_400, "on": 172_800, "cost": 5.5},
    }


def test_each_value_is_read_by_the_schema_that_wrote_it(registry, decode):
    old, new = registry.avro(NOTE), registry.avro(record("Note", size="int", body="string"))
    values = [old({"body": "a"}), new({"size": 2, "body": "b"}), registry.add({}, "JSON") + b'{"body": "c"}']
    values.append(b"\1" + uuid.UUID(int=1).bytes + values[0][5:])
    assert [decode(value)["body"] for value in values] == ["a", "b", "c", "a"]
    assert [decode(b'{"plain": 1}'), decode(None)] == [b'{"plain": 1}', None]


def test_protobuf_with_imports_defaults_and_well_known_types(registry, decode):
    write = registry.protobuf(TICKET, USER)
    empty = {"ticket_no": 0, "plan": "FREE", "tags": [], "sizes": {}}
    empty |= dict.fromkeys(("body", "user", "at", "seats", "parent"))
    full = {
        "ticket_no": 2**60,
        "body": "t",
        "plan": "PRO",
        "user": {"name": "n"},
        "at": "2031-03-19T08:15:00Z",
    }
    full |= {"seats": 0, "tags": ["a"], "sizes": {"x": 0.1}}
    assert decode(write(full | {"parent": {}})) == full | {"parent": empty}
    late = decode(write({"ticket_no": 7, "tags": ["a"]}))
    mapping = Mapping("ticket_no", ("body",), ("sizes",), ("tags",))
    assert mapping.example(None, late, Task.CLASSIFICATION) == {"id": "7", "labels": ["a"]}


def test_an_unknown_id_or_a_damaged_value_is_refused_with_its_reason(registry, decode):
    avro, protobuf = registry.avro(NOTE)({"body": "text"}), registry.protobuf(TICKET, USER)({"body": "text"})
    chain = registry.add(record("Link", next=["null", "Link"])) + b"\2" * 100_000 + b"\0"
    for value, reason in [
        (b"\0\0\0\0\x63\2a", "no schema with the id 99"),
        (avro[:-2], "by the schema 1"),
        (avro + b"!", "left over"),
        (protobuf[:-2], "by the schema 3"),
        (protobuf[:5] + b"\2\x10", "index 8"),
        (registry.add({}, "JSON") + b"{", "not valid JSON"),
        (registry.add(record("A", b="Gone"), references=["Gone"]) + b"\0", "version 1 of 'Gone'"),
        (chain, "nested"),
    ]:
        with pytest.raises(BadRecord, match=reason):
            decode(value)


@pytest.mark.parametrize("status", [0, 200, 404, 429, 500, 503])
def test_a_registry_that_is_away_refuses_nothing(registry, decode, status):
    known, new = registry.avro(NOTE)({"body": "a"}), registry.protobuf(TICKET, USER)({"body": "b"})
    decode(known)
    registry.status = status
    assert decode(known) == {"body": "a"}
    with pytest.raises(Postponed):
        decode(new)
    registry.status = None
    assert decode(new)["body"] == "b"


def test_a_wrong_login_stops_the_reader_and_is_not_shown(registry):
    value, registry.login = registry.avro(NOTE)({"body": "a"}), b"key:secret"
    assert Registry({"url": registry.url, "basic.auth.user.info": "key:secret"}).decode(value) == {
        "body": "a"
    }
    with pytest.raises(UserError, match=r"basic\.auth\.user\.info") as refusal:
        Registry({"url": registry.url.replace("//", "//key:hunter2@")}).decode(value)
    assert "hunter2" not in str(refusal.value)


def test_without_a_registry_the_reason_names_its_option():
    for key, value in [(None, b"\0\0\0\0\1\2a"), (b"\0\0\0\0\1\2a", b'{"text": "t"}')]:
        with pytest.raises(BadRecord, match="--schema-registry"):
            Mapping("@key").example(key, value, Task.CLASSIFICATION)
