"""Framed bytes to documents, each by the schema that it was written with."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from uuid import UUID

from isoup.learners.errors import UserError
from isoup.producers.documents import TOO_DEEP, is_framed, parse
from isoup.producers.errors import Postponed
from isoup.producers.record import BadRecord, check_size

try:
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer

    from isoup.producers.registry.avro import avro_reader
    from isoup.producers.registry.client import Client
    from isoup.producers.registry.protobuf import protobuf_reader
except ImportError:
    raise UserError(
        '--schema-registry needs an extra: pip install ".[registry]" in isoup\'s folder'
    ) from None

JSON_SETTINGS = {"validate": False, "subject.name.strategy.type": "RECORD"}
SCHEMAS = 1000  # that are kept ready
WARN_SECONDS = 60

logger = logging.getLogger(__name__)


class Registry:
    """`settings` are those of confluent-kafka's client. Only a new schema costs a request."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        # A client keeps one form of each schema, and Protobuf's must be asked for in binary.
        self.client, self.binary_client = Client(settings), Client(settings)
        self.reader = lru_cache(SCHEMAS)(self.new_reader)
        self.warned: float | None = None

    def decode(self, data: bytes | None) -> Any:
        """What is not framed stays as it is, so one of a stream's topics may be plain JSON."""
        if data is None or not is_framed(data):
            return data
        check_size(data)
        length = 17 if data[0] else 5
        try:
            return self.reader(data[:length])(data)
        except Postponed as reason:
            if self.warned is None or time.monotonic() > self.warned + WARN_SECONDS:
                logger.warning(f"{reason}; waiting for it")
                self.warned = time.monotonic()
            raise
        except (BadRecord, UserError):
            raise
        except RecursionError:
            raise BadRecord(TOO_DEEP) from None
        except Exception as error:  # the libraries raise all kinds
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise BadRecord(f"it cannot be read by the schema {name_of(data[:length])}: {cause}") from None

    def new_reader(self, frame: bytes) -> Callable[[bytes], Any]:
        def fetch(client: Client, form: str | None = None) -> Any:
            name = name_of(frame)
            return client.get_schema_by_guid(name, form) if frame[0] else client.get_schema(name, None, form)

        schema = fetch(self.client)
        if self.warned is not None:
            logger.info("the schema registry answers again")
            self.warned = None
        match schema.schema_type or "AVRO":
            case "AVRO":
                return avro_reader(self.client)
            case "PROTOBUF":
                return protobuf_reader(self.binary_client, fetch(self.binary_client, "serialized"))
            case "JSON":
                return JSONDeserializer(None, None, self.client, JSON_SETTINGS, json_decode=parse)
        raise BadRecord(f"the schema {name_of(frame)} is not Avro, Protobuf or JSON Schema")


def name_of(frame: bytes) -> int | str:
    return str(UUID(bytes=frame[1:])) if frame[0] else int.from_bytes(frame[1:])
