"""Change data capture: the rows inside Kafka Connect's and Debezium's envelopes."""

from typing import Any

from isoup.producers.documents import embedded

ENVELOPE_PATHS = ("payload.", "after.", "before.")
# What Debezium writes for a large column that an update left as it was; the second is for bytes.
ENVELOPE_FIELDS = ("payload", "op", "__deleted", "__op")  # a document with none of them is a plain row
UNCHANGED = ("__debezium_unavailable_value", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")


def payload_of(document: Any) -> Any:
    """The value in Kafka Connect's envelope, or `document` if it is none."""
    if isinstance(document, dict) and len(document) == 2 and "payload" in document and "schema" in document:
        return embedded(document["payload"])
    return document


def row_of(payload: Any) -> Any:
    """The row as a change left it; None for a delete, a truncation or a tombstone."""
    if not isinstance(payload, dict):
        return payload
    if payload.get("after", ()) is None and isinstance(payload.get("before"), dict):
        return None
    if "op" in payload and ("after" in payload or "before" in payload or "ts_ms" in payload):
        if payload["op"] in ("d", "t", "m"):
            return None
        if isinstance(row := embedded(payload.get("after")), dict):
            return row
    return None if payload.get("__deleted") in (True, "true") or payload.get("__op") == "d" else payload


def is_unchanged(value: Any) -> bool:
    if type(value) in (list, dict) and len(value) == 1:
        value = next(iter(value))
    return value in UNCHANGED
