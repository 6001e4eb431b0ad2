"""The options that say where Kafka is, shared by every command that uses it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from pipelines.runtime.cluster import Cluster


def option(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Kafka", **details)


StreamName = Annotated[
    str, option("--stream", metavar="NAME", help="The stream; the names of its topics start with NAME.")
]
Partitions = Annotated[
    int | None,
    option(
        min=1, max=1024, show_default="1", help="Partitions of a new stream, and so its number of models."
    ),
]


@dataclass(frozen=True)
class ClusterOptions:
    brokers: Annotated[
        str | None, option(metavar="HOST:PORT", help="Kafka's address, or several with commas between.")
    ] = None
    kafka_config: Annotated[
        Path | None, option(metavar="FILE", help="Client properties, such as those for TLS and SASL.")
    ] = None

    def cluster(self) -> "Cluster":
        from pipelines.runtime.cluster import Cluster

        return Cluster(self.brokers or "127.0.0.1:9092")
