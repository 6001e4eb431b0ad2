"""Where Kafka is and how to sign in, for both client libraries."""

import logging
import re
import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.sign_in import AWS, TOKEN_SETTINGS, is_for_registry
from isoup.pipelines.runtime.kafka.tokens import Tokens, token_provider

CONNECT_SECONDS = 8
ANSWER_SECONDS = 30  # after which a connection counts as dropped
IDLE_MS = 180_000  # we close a connection before a load balancer or NAT drops it without a word
QUIET = logging.Logger("librdkafka", logging.CRITICAL + 1)


@dataclass(frozen=True)
class Cluster:
    brokers: str
    properties: Mapping[str, str] = field(default_factory=dict, repr=False)  # see `client_config`

    @cached_property
    def tokens(self) -> Tokens | None:
        by_token = self.properties.get("sasl.mechanism") in ("OAUTHBEARER", AWS)
        return Tokens(self.brokers, self.properties) if by_token else None

    def confluent(self) -> dict[str, Any]:
        """The settings that any of confluent-kafka's clients starts from."""
        ours = {key for key in self.properties if key in TOKEN_SETTINGS or is_for_registry(key)}
        login = (
            {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": self.tokens.for_librdkafka} if self.tokens else {}
        )
        return {
            "client.id": "isoup",
            "logger": QUIET,
            "enable.metrics.push": False,  # its histograms would double the memory of each client
            "connections.max.idle.ms": IDLE_MS,
            "socket.keepalive.enable": True,
            "socket.timeout.ms": ANSWER_SECONDS * 1000,
            **{key: value for key, value in self.properties.items() if key not in ours},
            **login,
            "bootstrap.servers": self.brokers,
            "allow.auto.create.topics": False,
        }

    def aiokafka(self) -> dict[str, Any]:
        """The connection arguments of any of aiokafka's clients."""
        protocol = self.properties.get("security.protocol", "PLAINTEXT")
        arguments: dict[str, Any] = {"security_protocol": protocol}
        arguments["connections_max_idle_ms"] = int(self.properties.get("connections.max.idle.ms", IDLE_MS))
        if "SSL" in protocol:
            arguments["ssl_context"] = self._ssl_context()
        if self.tokens:
            arguments["sasl_mechanism"] = "OAUTHBEARER"
            arguments["sasl_oauth_token_provider"] = token_provider(self.tokens)
        elif "SASL" in protocol:
            arguments["sasl_mechanism"] = self.properties["sasl.mechanism"]
            arguments["sasl_plain_username"] = self.properties["sasl.username"]
            arguments["sasl_plain_password"] = self.properties["sasl.password"]
        return arguments

    def connect(self) -> AdminClient:
        """A client that has reached the cluster and signed in."""
        errors: list[KafkaError] = []
        settings: dict[str, Any] = {**self.confluent(), "error_cb": errors.append}
        try:
            admin = AdminClient(settings)
        except KafkaException as failure:
            raise UserError(f"--kafka-config: {failure.args[0].str()}") from None
        # The answer comes from an address that the cluster advertises, so that is tried too.
        answer = admin.describe_cluster(request_timeout=CONNECT_SECONDS)
        while not answer.done() and not any(map(is_refusal, errors)):
            admin.poll(0.005)
        if answer.done() and not answer.exception():
            return admin
        causes = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = max(reversed(causes), key=is_refusal).str() if causes else "no answer"
        cause = re.sub(r" \(after \d+ms in state .*", "", cause)
        raise UserError(f"cannot connect to Kafka at {self.brokers}: {cause}")

    def _ssl_context(self) -> ssl.SSLContext:
        setting = self.properties.get
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if setting("enable.ssl.certificate.verification") == "false":
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif setting("ssl.endpoint.identification.algorithm") == "none":
            context.check_hostname = False
        if authorities := setting("ssl.ca.pem"):
            context.load_verify_locations(cadata=authorities)
        else:
            context.load_default_certs()
        if key := setting("ssl.key.pem"):
            with tempfile.NamedTemporaryFile("w") as file:  # Python loads keys only from files; mode 0600
                print(key, setting("ssl.certificate.pem"), sep="", file=file, flush=True)
                context.load_cert_chain(file.name, password=setting("ssl.key.password", ""))
        return context


def is_refusal(error: KafkaError) -> bool:
    """Whether trying again is pointless."""
    return error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
