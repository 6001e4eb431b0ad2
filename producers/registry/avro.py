"""Avro values as JSON would hold them."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, prefix_schema_id_deserializer
from confluent_kafka.schema_registry.avro import AvroDeserializer

from isoup.producers.documents import as_json


def avro_reader(client: SchemaRegistryClient) -> Callable[[bytes], Any]:
    """Avro has no checksum, but a damaged value seldom ends where its bytes do."""
    payload = BytesIO()

    def unframe(*arguments: Any) -> BytesIO:
        nonlocal payload
        payload = prefix_schema_id_deserializer(*arguments)
        return payload

    deserialize = AvroDeserializer(client, conf={"schema.id.deserializer": unframe})

    def read(data: bytes) -> Any:
        value = deserialize(data)
        if payload.tell() < len(data):
            raise ValueError(f"{len(data) - payload.tell():,} bytes are left over")
        return as_json(value)

    return read
