"""What an administrator must create and allow for a stream, as data and as Kafka's own commands."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from isoup.pipelines.runtime.kafka.topics import Stream, plan_topics, replica_config

FLAGS = {"topic": "--topic", "group": "--group", "transactional_id": "--transactional-id"}
PURPOSES = {
    "run": "What workers, replay, monitor and model export need.",
    "create": "Optional: lets them create the topics above.",
    "reset": "Optional: lets `isoup reset` work.",
}


@dataclass(frozen=True)
class Acl:
    purpose: str
    resource: str
    name: str
    pattern: str
    operations: tuple[str, ...]  # Read, Write and Delete imply Describe


def plan_acls(stream: Stream, sources: Iterable[str]) -> list[Acl]:
    return [
        Acl("run", "topic", stream.prefix, "prefixed", ("Read", "Write", "DescribeConfigs")),
        Acl("run", "group", stream.prefix, "prefixed", ("Read",)),
        Acl("run", "transactional_id", stream.prefix, "prefixed", ("Write",)),
        *(Acl("run", "topic", source, "literal", ("Read",)) for source in sources),
        Acl("create", "topic", stream.prefix, "prefixed", ("Create",)),
        Acl("reset", "topic", stream.prefix, "prefixed", ("Delete",)),
        Acl("reset", "group", stream.prefix, "prefixed", ("Delete",)),
    ]


def requirements(stream: Stream, partitions: int, sources: Collection[str], replicas: int) -> dict[str, Any]:
    """`sources` are the user's topics that the stream reads."""
    topics = [
        {
            "name": topic.name,
            "partitions": topic.partitions or 1,
            "replication_factor": replicas,
            "config": {**topic.config, **replica_config(replicas)},
        }
        for topic in plan_topics(stream, partitions, bool(sources))
    ]
    return {
        "version": 1,
        "topics": topics,
        "acls": [vars(acl) for acl in plan_acls(stream, sources)],
    }


def script(needs: Mapping[str, Any], brokers: str, principal: str) -> Iterator[str]:
    """A shell script in which optional rights are commented out."""
    connection = f'--bootstrap-server {shlex.quote(brokers)} "$@"'
    yield "#!/bin/sh -e"
    yield "# Arguments, such as --command-config admin.properties, go on to Kafka's tools."
    for topic in needs["topics"]:
        count, replicas = topic["partitions"], topic["replication_factor"]
        yield ""
        yield f"kafka-topics.sh {connection} --create --if-not-exists \\"
        yield f"  --topic {topic['name']} --partitions {count} --replication-factor {replicas} \\"
        yield "  " + " ".join(f"--config {key}={value}" for key, value in topic["config"].items())
    for purpose, comment in PURPOSES.items():
        yield f"\n# {comment}"
        mark = "" if purpose == "run" else "# "
        for acl in (acl for acl in needs["acls"] if acl["purpose"] == purpose):
            resource = shlex.join(
                [FLAGS[acl["resource"]], acl["name"], "--resource-pattern-type", acl["pattern"]]
            )
            yield f"{mark}kafka-acls.sh {connection} --add --allow-principal {shlex.quote(principal)} \\"
            yield f"{mark}  {resource} " + " ".join(f"--operation {name}" for name in acl["operations"])
