"""Protobuf messages as JSON would hold them, under the field names of their schema."""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from io import BytesIO
from math import isfinite
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, protobuf_to_decimal
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from isoup.producers.documents import as_json

Convert = Callable[[Any], Any]

WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda time: time.ToDatetime().isoformat() + "Z",
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Any": lambda _: None,  # its type is not in the schema
    **dict.fromkeys((f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue")), MessageToDict),
    "google.type.Date": lambda day: (
        date(day.year, day.month, day.day).isoformat() if day.year * day.day else None
    ),
    "confluent.type.Decimal": lambda number: float(protobuf_to_decimal(number)),
}


def protobuf_reader(client: SchemaRegistryClient, schema: Schema) -> Callable[[bytes], Any]:
    """The library wants a generated class for each message, so its own parser of schemas makes them."""
    parser = ProtobufDeserializer(Empty, schema_registry_client=client)
    description, pool = parser._get_parsed_schema(schema)
    file = pool.FindFileByName(description.name)

    @lru_cache(256)
    def message_reader(*indexes: int) -> tuple[Convert, Convert]:
        descriptor = parser._get_message_desc(pool, file, [*indexes])
        return ProtobufDeserializer(GetMessageClass(descriptor)), converter(descriptor, {})

    def read(data: bytes) -> Any:
        (frame := SchemaId("PROTOBUF")).from_bytes(BytesIO(data))
        deserialize, convert = message_reader(*frame.message_indexes or ())
        return convert(deserialize(data))

    return read


def converter(descriptor: Any, known: dict[str, Convert]) -> Convert:
    """A field that is not set is null if it can be told from its default, or is an empty string."""
    if convert := WELL_KNOWN.get(descriptor.full_name) or known.get(descriptor.full_name):
        return convert
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return lambda wrapper: as_json(wrapper.value)
    fields: list[tuple[str, bool, Convert]] = []

    def members(message: Any) -> Any:
        return {
            name: None if optional and not message.HasField(name) else convert(getattr(message, name))
            for name, optional, convert in fields
        }

    known[descriptor.full_name] = members  # a message may hold its own kind
    fields += [(field.name, field.has_presence, field_converter(field, known)) for field in descriptor.fields]
    return members


def field_converter(field: Any, known: dict[str, Convert]) -> Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        item = value_converter(field.message_type.fields_by_name["value"], known)
        return lambda entries: {str(key): item(entries[key]) for key in sorted(entries)}
    item = value_converter(field, known)
    if field.is_repeated:
        return lambda items: [*map(item, items)]
    return (lambda text: text or None) if field.type == field.TYPE_STRING and not field.has_presence else item


def value_converter(field: Any, known: dict[str, Convert]) -> Convert:
    if field.message_type:
        return converter(field.message_type, known)
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, str(number))
    if field.type == field.TYPE_FLOAT:  # 0.1, and not the double next to it
        return lambda number: float(f"{number:.7g}") if isfinite(number) else None
    return as_json
