"""The registry's client, which tells a schema that does not exist from a registry that does not answer."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError

from isoup.learners.errors import UserError
from isoup.producers.errors import Postponed
from isoup.producers.record import BadRecord

TIMEOUT_SECONDS = 5
NOT_FOUND = 40401, 40402, 40403  # the registry's own codes; a bare 404 may come from a proxy before it

logging.getLogger("httpx2").setLevel(logging.WARNING)  # it logs addresses, which may hold a password


class Client(SchemaRegistryClient):
    def __init__(self, settings: Mapping[str, str]) -> None:
        self.address = re.sub(r"//[^/]*@", "//", settings["url"])
        try:
            super().__init__({**settings, "timeout": TIMEOUT_SECONDS, "max.retries": 0})
        except (ValueError, TypeError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).replace(settings["url"], "")
            raise UserError(f"--schema-registry: {cause}") from None

    def get_schema(self, *arguments: Any) -> Any:
        return self.ask(super().get_schema, arguments, f"schema with the id {arguments[0]}")

    def get_schema_by_guid(self, *arguments: Any) -> Any:
        return self.ask(super().get_schema_by_guid, arguments, f"schema with the GUID {arguments[0]}")

    def get_version(self, *arguments: Any) -> Any:
        return self.ask(
            super().get_version,
            arguments,
            "version {1} of {0!r}, which a schema refers to".format(*arguments),
        )

    def ask(self, request: Callable[..., Any], arguments: tuple[Any, ...], wanted: str) -> Any:
        try:
            return request(*arguments)
        except SchemaRegistryError as error:
            if error.error_code in NOT_FOUND:
                raise BadRecord(f"the schema registry has no {wanted}") from None
            if error.http_status_code in (401, 403):
                raise UserError(
                    f"the schema registry at {self.address} refuses us (HTTP {error.http_status_code}); "
                    "check basic.auth.user.info or bearer.auth.* in --kafka-config"
                ) from None
            cause = f"HTTP {error.http_status_code}"
        except Exception as error:  # of the network, of a token's issuer, or an answer that is no schema
            cause = "its certificate is not trusted" if "CERTIFICATE" in str(error) else type(error).__name__
        raise Postponed(f"the schema registry at {self.address} does not answer ({cause})")
