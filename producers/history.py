"""The ids that a topic already holds, so that an appended replay counts on from them."""

from contextlib import closing
from time import monotonic
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

PATIENCE_SECONDS = 30
SETTINGS = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 10,
}


def next_id(consumer_config: dict[str, Any], topic: str, partitions: int) -> int:
    """One more than the highest row number among the keys, and no less than the count of deleted records."""
    with closing(Consumer({**consumer_config, **SETTINGS})) as consumer:
        starts = [TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(partitions)]
        watermarks = [consumer.get_watermark_offsets(start, PATIENCE_SECONDS) for start in starts]
        if None in watermarks:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        free = sum(first for first, _ in watermarks)
        consumer.assign(starts)
        unread, heard = set(range(partitions)), monotonic()
        while unread:
            if monotonic() > heard + PATIENCE_SECONDS:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if messages := consumer.consume(1000, 0.05):
                heard = monotonic()
            for message in messages:
                if error := message.error():
                    if error.code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(error)
                    unread.discard(message.partition())
                elif (key := message.key()) and key.isdigit() and len(key) < 19:
                    free = max(free, int(key) + 1)
        return free
