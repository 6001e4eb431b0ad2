"""What confluent-kafka's clients hand back, as messages and as our errors."""

from typing import Any

from confluent_kafka import KafkaError

from isoup.pipelines.runtime.kafka.admin import DENIALS, explain
from isoup.pipelines.runtime.log import Interrupted, MissingTopic
from isoup.pipelines.stages.contract import Headers, Message

PASSING = (KafkaError._PARTITION_EOF, KafkaError.GROUP_AUTHORIZATION_FAILED)  # no group is joined


def failure(error: KafkaError, action: str) -> Exception:
    if error.code() in DENIALS:
        return explain(error, action)
    kind = MissingTopic if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART else Interrupted
    return kind(f"cannot {action}: {error.str()}")


def check_event(event: Any, topic: str) -> bool:
    """Whether it is a record. Raises if it is a failure."""
    error = event.error()
    if error and error.code() not in PASSING:
        raise failure(error, f"read topic {topic}")
    return not error


def message_of(event: Any) -> Message:
    return Message(event.offset(), event.timestamp()[1], event.key(), event.value(), headers_of(event))


def headers_of(event: Any) -> Headers:
    """None at all if a name is not UTF-8, as neither client library can then give the others."""
    try:
        return event.headers() or ()
    except (UnicodeDecodeError, SystemError):
        return ()
