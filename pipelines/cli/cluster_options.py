"""The options that say where Kafka is, shared by every command that uses it."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.terminal import say

if TYPE_CHECKING:
    from isoup.pipelines.runtime.kafka.cluster import Cluster

DEFAULT_PORT = 9092


option = partial(typer.Option, rich_help_panel="Kafka")


StreamName = Annotated[
    str, option("--stream", metavar="NAME", help="The stream; the names of its topics start with NAME.")
]
Partitions = Annotated[
    int | None,
    option(
        min=1, max=1024, show_default="1", help="Partitions of a new stream, and so its number of models."
    ),
]
SeparateModels = Annotated[
    bool,
    option("--separate-models", help="Let each partition of a new stream learn from its own labels only."),
]


@dataclass(frozen=True)
class ClusterOptions:
    brokers: Annotated[
        str | None,
        option(
            metavar="HOST:PORT",
            show_default=f"127.0.0.1:{DEFAULT_PORT}; `run` starts its own",
            help="Kafka's address, or several with commas between.",
        ),
    ] = None
    kafka_config: Annotated[
        Path | None, option(metavar="FILE", help="Client properties, such as those for TLS and SASL.")
    ] = None

    def cluster(self) -> "Cluster":
        from isoup.pipelines.runtime.kafka.client_config import read_client_config
        from isoup.pipelines.runtime.kafka.cluster import Cluster

        properties, ignored = read_client_config(self.kafka_config) if self.kafka_config else ({}, [])
        if ignored:
            say(f"{self.kafka_config}: ignoring {', '.join(ignored)}")
        brokers = self.brokers or properties.get("bootstrap.servers") or f"127.0.0.1:{DEFAULT_PORT}"
        return Cluster(",".join(map(address, brokers.strip(", ").split(","))), properties)


def address(text: str) -> str:
    """HOST:PORT as both client libraries take it, also from PLAINTEXT://HOST:PORT or a bare HOST."""
    found = re.fullmatch(r"(?:\w+://)?([\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?/?", text.strip())
    if not found or int(found[2] or 0) > 65535:
        raise UserError("--brokers: write HOST:PORT, or several with commas between")
    return f"{found[1]}:{found[2] or DEFAULT_PORT}"
