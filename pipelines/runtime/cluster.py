"""Where Kafka is and how to sign in, for both client libraries."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient

from learners.errors import UserError

CONNECT_SECONDS = 10
QUIET = logging.Logger("librdkafka", logging.CRITICAL + 1)


@dataclass(frozen=True)
class Cluster:
    brokers: str
    properties: Mapping[str, str] = field(default_factory=dict, repr=False)  # in librdkafka's names

    def confluent(self) -> dict[str, Any]:
        """The settings that any of confluent-kafka's clients starts from."""
        return {**self.properties, "bootstrap.servers": self.brokers}

    def aiokafka(self) -> dict[str, Any]:
        """The security arguments of any of aiokafka's clients."""
        return {"security_protocol": "PLAINTEXT"}

    def connect(self) -> AdminClient:
        """A client that has reached the cluster and signed in."""
        errors: list[KafkaError] = []
        admin = AdminClient({**self.confluent(), "error_cb": errors.append, "logger": QUIET})
        answer = admin.describe_cluster(request_timeout=CONNECT_SECONDS)
        while not answer.done():
            admin.poll(0.005)
        if answer.exception():
            raise UserError(f"cannot reach Kafka at {self.brokers}")
        return admin
