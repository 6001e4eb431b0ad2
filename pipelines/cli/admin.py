"""`isoup topics` and `isoup reset`."""

import json
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions, Partitions, StreamName
from isoup.pipelines.cli.terminal import AsJson, say


def topics(
    name: StreamName,
    kafka: ClusterOptions,
    partitions: Partitions = None,
    input_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Your topic that the worker will read.")
    ] = None,
    labels_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Your topic of late labels.")
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, help="The replication factor.")] = 3,
    principal: Annotated[str, typer.Option(help="Whom the rights are for.")] = "User:isoup",
    as_json: AsJson = False,
) -> None:
    """Print the topics, settings and ACLs that a stream needs, as a script. Contacts no broker."""
    from isoup.pipelines.runtime.kafka.rights import requirements, script
    from isoup.pipelines.runtime.kafka.topics import Stream, topic_name

    if not principal.isprintable():
        raise UserError("--principal: write a name such as User:isoup")
    sources = [topic_name(topic) for topic in (input_topic, labels_topic) if topic]
    needs = requirements(Stream(name), partitions or 1, sources, replicas)
    print(json.dumps(needs) if as_json else "\n".join(script(needs, kafka.cluster().brokers, principal)))


def reset(
    name: StreamName,
    kafka: ClusterOptions,
    yes: Annotated[bool, typer.Option("--yes", help="Delete. Without it, only list.")] = False,
    routes: Annotated[
        bool, typer.Option("--routes", help="Also forget how far your own topics have been read.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="As --routes, and also delete NAME.examples: all of the stream.")
    ] = False,
) -> None:
    """Delete a stream's models and outputs, so that it learns again from its input."""
    from isoup.pipelines.runtime.kafka.reset import Reset
    from isoup.pipelines.runtime.kafka.topics import Stream

    stream = Stream(name)
    admin = kafka.cluster().connect()
    plan = Reset.plan(admin, stream, routes, everything)
    if not plan.topics and not plan.groups:
        say(f"Stream {name} has nothing to delete.")
        return
    print(*(f"topic {x}" for x in plan.topics), *(f"group {x}" for x in plan.groups), sep="\n", flush=True)
    if not yes:
        kept = "" if everything else f" ({stream.examples} is kept)"
        raise UserError(f"nothing was deleted; add --yes to delete the above{kept}")
    plan.apply(admin)
    if everything:
        say("Deleted. Your own topics, and model files that were exported, are as they were.")
    else:
        say(f"Deleted. {stream.examples} is kept, and the next worker learns from its start.")
