"""Kafka makes its logs of transactions and of groups at their first use, if it has brokers enough.

If it has not, clients only time out, and the cause is in the broker's log alone.
"""

from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.admin import describe_topics

SECONDS = 5
LOGS = {
    "__transaction_state": "transaction.state.log.replication.factor",
    "__consumer_offsets": "offsets.topic.replication.factor",
}
MIN_ISR = "transaction.state.log.min.isr"
DEFAULT_REPLICAS = 3


def broker_ids(admin: AdminClient) -> list[int]:
    return [node.id for node in admin.describe_cluster(request_timeout=SECONDS).result().nodes]


def check_internal_logs(admin: AdminClient) -> None:
    """Refuse a cluster that cannot make them, if it lets us see that."""
    try:
        brokers = broker_ids(admin)
        resource = ConfigResource(ResourceType.BROKER, str(brokers[0]))
        config = admin.describe_configs([resource], request_timeout=SECONDS)[resource].result()
        wanted = {log: int(config[setting].value) for log, setting in LOGS.items() if setting in config}
        short = [log for log, replicas in wanted.items() if replicas > len(brokers)]
        missing = [log for log in short if not describe_topics(admin, [log], SECONDS)]
    except (KafkaException, UserError):
        return
    if missing:
        settings = " and ".join(f"{LOGS[log]}={wanted[log]}" for log in missing)
        raise UserError(
            f"the cluster has {counted(brokers)} up, too few for its {settings}, so it can run no worker; "
            f"start more, or lower that and {MIN_ISR} on the brokers"
        )


def small_cluster_hint(admin: AdminClient) -> str:
    """To follow the message of a timeout."""
    with suppress(KafkaException):
        if len(brokers := broker_ids(admin)) < DEFAULT_REPLICAS:
            settings = ", ".join(LOGS.values())
            return f" (the cluster has {counted(brokers)} up; is that too few for {settings} or {MIN_ISR}?)"
    return ""


def counted(brokers: list[int]) -> str:
    return f"{len(brokers)} broker{'s' * (len(brokers) > 1)}"
