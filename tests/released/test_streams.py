"""Streams as the release left them, put back on Kafka for today's worker; see `write_fixtures.py`.

Each has routed input, held examples, early labels, metrics totals, and scored records that are still unread.
The worker of one was stopped, and that of the other killed with input to replay.
"""

import json
import zipfile
from base64 import b64decode
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from isoup.pipelines.runtime.kafka.cluster import QUIET
from isoup.pipelines.runtime.reader import KafkaReader
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until

pytestmark = pytest.mark.kafka


class Released:
    """A dumped stream, under the name of the test's stream."""

    def __init__(self, name, cluster, stream):
        self.cluster, self.stream = cluster, stream
        self.reader = KafkaReader(cluster, stream.group("probe"))
        with zipfile.ZipFile(Path(__file__).with_name(f"{name}.zip")) as archive:
            files = {file: json.loads(archive.read(file)) for file in archive.namelist()}
        self.about = files.pop("stream.json")
        self.topics = {self.named(file.removesuffix(".topic")): dump for file, dump in files.items()}
        self.sources = {agent: self.named(topic) for agent, topic in self.about["sources"].items()}

    def named(self, topic):
        return self.stream.name + topic.removeprefix("s")

    def put_back(self):
        """Every record gets its old offset. Only the topic ids in the progress records are new."""
        for topic, dump in self.topics.items():
            create_topic(self.cluster, topic, len(dump["ends"]), dump["config"] | {"retention.ms": -1})
        sources = {group.removeprefix("s."): topic for group, (topic, _) in self.about["groups"].items()}
        ids = {
            self.stream.state(agent): self.reader.identify(self.named(topic)).topic_id
            for agent, topic in sources.items()
        }
        self.plain, self.transactional = (
            self.producer({}),
            self.producer({"transactional.id": self.stream.name}),
        )
        self.transactional.init_transactions(30)
        for topic, dump in self.topics.items():
            for partition, end in enumerate(dump["ends"]):
                records = {each["offset"]: each for each in dump["records"] if each["partition"] == partition}
                if len(records) == end:
                    self.send(self.plain, topic, records.values(), None)
                else:
                    self.send_with_gaps(topic, records, end, ids.get(topic))
        for topic, dump in self.topics.items():
            wait_until(lambda topic=topic, dump=dump: self.ends(topic) == dump["ends"], 10, f"all of {topic}")
        for group, (topic, offsets) in self.about["groups"].items():
            consumer = Consumer({**self.cluster.confluent(), "group.id": self.named(group)})
            places = [TopicPartition(self.named(topic), int(at), offset) for at, offset in offsets.items()]
            consumer.commit(offsets=places, asynchronous=False)
            consumer.close()

    def send_with_gaps(self, topic, records, end, source_id):
        """Aborted records stand in for the old markers, and a new marker for the last."""
        gaps, filler = len(records) < end - 1, next(iter(records.values()))
        self.transactional.begin_transaction()
        for real, offsets in groupby(range(end - 1), records.__contains__):
            producer = self.plain if real and gaps else self.transactional
            self.send(producer, topic, [records.get(offset, filler) for offset in offsets], source_id)
        (self.transactional.abort_transaction if gaps else self.transactional.commit_transaction)(30)

    def producer(self, settings):
        return Producer({**self.cluster.confluent(), "message.max.bytes": 2 << 20, **settings}, logger=QUIET)

    def send(self, producer, topic, records, source_id):
        for record in records:
            key, value = (record[part] and b64decode(record[part]) for part in ("key", "value"))
            if source_id and key == b"progress":
                value = json.dumps(json.loads(value) | {"topic_id": source_id}).encode()
            headers = [(name, text and b64decode(text)) for name, text in record["headers"]]
            producer.produce(
                topic, value, key, record["partition"], timestamp=record["timestamp"], headers=headers
            )
        assert producer.flush(30) == 0

    def ends(self, topic):
        partitions = range(len(self.topics[topic]["ends"]))
        return [end for _, end in sorted(self.reader.ends(topic, partitions, committed=False).items())]

    def options(self):
        topics = "--input-topic", self.sources["route"], "--labels-topic", self.sources["route-labels"]
        return *self.about["options"].split(), *topics


def totals(reports):
    """Of the last report of each partition."""
    last = {report["partition"]: report for report in reports}.values()
    counts = sum((Counter(report["total"]["counts"]) for report in last), Counter())
    del counts["untagged"]  # it follows the scores
    for report in last:
        counts.update(held=report["held"], examples=report["total"]["examples"])
        counts.update({name: cells["tp"] + cells["fn"] for name, cells in report["total"]["labels"].items()})
    return counts


def settles(find, wanted):
    """Wait for `find()` to give what is wanted, and show the difference if it does not."""
    try:
        wait_until(lambda: find() == wanted, 40)
    except AssertionError:
        assert find() == wanted


@pytest.mark.parametrize("name", ["stopped", "killed"])
def test_a_released_stream_goes_on_whole(name, cluster, stream, start_worker):
    released = Released(name, cluster, stream)
    released.put_back()
    about, routed = released.about, len(released.topics[stream.examples]["records"])
    worker = start_worker(*released.options()).ready()
    for step, (topic, records) in enumerate(about["sequel"]):
        produce(cluster, released.named(topic), records, timestamp=about["sequel_time"] + step)
        routed += len(records)
        assert len(read(cluster, stream.examples, routed)) == routed
        if step == 0:  # what the new worker stores must open too
            worker.terminate()
            worker = start_worker(*released.options()).ready()

    # The held examples, early labels and totals are whole if the counts end as they did under the release.
    wanted = totals(about["reports"])
    assert (wanted["late"], wanted["early"], wanted["corrected"], wanted["repeated"]) == (70, 15, 4, 4)
    settles(lambda: totals(read_json(cluster, stream.metrics)), wanted)

    # The sequel may reach a partition in another order, so ids are compared and not offsets.
    answers = {}
    for topic in "predictions", "labelsets":
        found = read_json(cluster, stream.prefix + topic, len(about[topic]))
        assert Counter(answer["id"] for answer in found) == Counter(answer["id"] for answer in about[topic])
        answers[topic] = {answer["id"]: answer for answer in found}
    assert len(read(cluster, stream.rejected)) == 1
    worker.terminate()

    unread = {f"t{number}" for number in range(440, 510)}  # scored by the release, and answered today
    for answer in (answer for answer in about["predictions"] if answer["id"] in unread):
        assert answers["predictions"][answer["id"]] == answer
    asked = {record["ref"] for record in about["sequel"][0][1]}  # before any further lesson
    same = [
        set(answers["labelsets"][answer["id"]]["labels"]) == set(answer["labels"])
        for answer in about["labelsets"]
        if answer["id"] in asked
    ]
    assert len(same) == 60
    assert sum(same) >= 57
