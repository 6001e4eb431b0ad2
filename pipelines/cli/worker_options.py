"""The options that say what a worker reads and runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.times import epoch_seconds

if TYPE_CHECKING:
    from isoup.pipelines.runtime.kafka.cluster import Cluster
    from isoup.pipelines.runtime.kafka.topics import Stream

option = partial(typer.Option, rich_help_panel="Your topics")


@dataclass(frozen=True)
class InputOptions:
    input_topic: Annotated[
        str | None, option(metavar="TOPIC", help="Read examples from a topic of yours, in your own JSON.")
    ] = None
    labels_topic: Annotated[
        str | None, option(metavar="TOPIC", help="Read late labels from a topic of their own.")
    ] = None
    schema_registry: Annotated[
        str | None,
        option(
            metavar="URL",
            help="Read Avro, Protobuf and JSON Schema by this registry. Its login is in --kafka-config.",
        ),
    ] = None
    start: Annotated[
        str,
        option(
            "--from",
            metavar="earliest|latest|TIME",
            help="Where a new stream starts in your topics. TIME is ISO 8601, in UTC if it has no zone.",
        ),
    ] = "earliest"
    change_fields: Annotated[
        bool,
        option(
            "--change-fields",
            help="Replace the stream's field options, or stop reading a topic. Without it, options that "
            "differ from the stream's are refused.",
        ),
    ] = False

    def sources(self, stream: "Stream") -> dict[str, str]:
        """The user's topic for each role."""
        given = {"route": self.input_topic, "route-labels": self.labels_topic}
        sources = {agent: topic for agent, topic in given.items() if topic}
        if len(set(sources.values())) < len(sources):
            raise UserError(
                "--labels-topic is the input topic; leave it out, as labels are read from there too"
            )
        own = {
            stream.examples,
            stream.scored,
            stream.predictions,
            stream.labelsets,
            stream.metrics,
            stream.rejected,
        }
        if looped := own.intersection(sources.values()):
            raise UserError(f"{min(looped)} is written by this stream; name a topic of yours")
        if not sources and self.start != "earliest":
            raise UserError("--from applies to your own topics; pass --input-topic too")
        return sources

    def decoder(self, cluster: "Cluster") -> Callable[[bytes | None], Any] | None:
        from isoup.pipelines.runtime.kafka.sign_in import registry_settings

        if not self.schema_registry:
            return None
        if not self.input_topic and not self.labels_topic:
            raise UserError("--schema-registry applies to your own topics; pass --input-topic too")
        from isoup.producers.registry.decoding import Registry

        return Registry(registry_settings(cluster.properties, self.schema_registry)).decode

    def since(self) -> int | None:
        from isoup.pipelines.runtime.log import LATEST

        if self.start.lower() in ("earliest", "latest"):
            return LATEST if self.start.lower() == "latest" else None
        return max(int(epoch_seconds("--from", self.start, "earliest, latest") * 1000), 0)


@dataclass(frozen=True)
class ProcessOptions:
    agents: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            show_default="all",
            help="Some of learn, predictions, labelsets, metrics and route, with commas between.",
        ),
    ] = None
    skip_lost: Annotated[
        bool, typer.Option("--skip-lost", help="Go on even if input was deleted before it was read.")
    ] = False
    health_host: Annotated[str, typer.Option(metavar="HOST", help="Where to serve /healthz and /readyz.")] = (
        "127.0.0.1"
    )
    health_port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="PORT", help="Their port; 0 takes a free one, which is logged."
        ),
    ] = 0

    def chosen(self, routed: bool) -> list[str]:
        from isoup.pipelines.runtime.kafka.topics import AGENTS, ROUTE

        names = {name.strip().lower() for item in self.agents or () for name in item.split(",")} - {""}
        if unknown := names - {*AGENTS, ROUTE}:
            raise UserError(f"--agents {min(unknown)}: choose from {', '.join(AGENTS)}, route")
        if ROUTE in names and not routed:
            raise UserError("--agents route needs --input-topic or --labels-topic")
        return [name for name in (*AGENTS, ROUTE) if not names or name in names]
