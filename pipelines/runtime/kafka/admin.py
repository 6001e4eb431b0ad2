"""Questions to a cluster, whose failures name the resource."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from isoup.learners.errors import UserError

REQUEST_SECONDS = 30
UNKNOWN_TOPIC = [KafkaError.UNKNOWN_TOPIC_OR_PART]
NO_TOPIC_ID = "A" * 22  # all zeros, in base64
DENIALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}


class DeniedError(UserError):
    """An ACL is missing, so trying again is pointless."""


def explain(error: KafkaError, action: str) -> UserError:
    """The error to show when Kafka refused an action, such as "write to topic x"."""
    if error.code() in DENIALS:
        return DeniedError(f"not allowed to {action}; `isoup topics` prints the rights that a stream needs")
    return UserError(f"cannot {action}: {error.str()}")


def outcomes(answers: Mapping[str, Future], action: str, ignore: Collection[int] = ()) -> dict[str, Any]:
    """Each resource's result, leaving out those that failed with a code in `ignore`."""
    results = {}
    for name, answer in answers.items():
        try:
            results[name] = answer.result()
        except KafkaException as failure:
            if failure.args[0].code() not in ignore:
                raise explain(failure.args[0], f"{action} {name}") from None
    return results


def describe_topics(
    admin: AdminClient, names: Sequence[str], seconds: float = REQUEST_SECONDS
) -> dict[str, Any]:
    """The TopicDescription (`topic_id`, `partitions`) of each topic that exists."""
    answers = admin.describe_topics(TopicCollection(list(names)), request_timeout=seconds)
    topics = outcomes(answers, "describe topic", UNKNOWN_TOPIC)
    return {name: topic for name, topic in topics.items() if topic_id(topic)}


def topic_id(description: Any) -> str:
    """Without ids, a topic that was made again could not be told from the one that was read."""
    if str(description.topic_id) == NO_TOPIC_ID:
        raise UserError(
            f"the cluster gives topic {description.name} no id; isoup needs Kafka 2.8 or later, "
            "with inter.broker.protocol.version at 2.8 or later"
        )
    return str(description.topic_id)


def partition_counts(admin: AdminClient, names: Sequence[str]) -> dict[str, int]:
    return {name: len(topic.partitions) for name, topic in describe_topics(admin, names).items()}


def topic_configs(admin: AdminClient, names: Sequence[str]) -> dict[str, dict[str, str]]:
    if not names:
        return {}
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    answers = admin.describe_configs(resources, request_timeout=REQUEST_SECONDS)
    named = {resource.name: answer for resource, answer in answers.items()}
    configs = outcomes(named, "describe the configuration of topic", UNKNOWN_TOPIC)
    return {name: {key: entry.value for key, entry in config.items()} for name, config in configs.items()}


def count_brokers(admin: AdminClient) -> int:
    answer = admin.describe_cluster(request_timeout=REQUEST_SECONDS)
    return len(outcomes({"the cluster": answer}, "describe")["the cluster"].nodes)


def await_topics(pending: Callable[[], list[str]], change: str) -> None:
    """Wait until no topic is pending: brokers hear of a change a moment after the controller has made it."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while names := pending():
        if time.monotonic() > deadline:
            raise UserError(f"Kafka has not finished the {change} of topic {names[0]}")
        time.sleep(0.05)
