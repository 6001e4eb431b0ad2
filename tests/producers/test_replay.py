import time

import orjson
import pytest
from confluent_kafka import KafkaException

from isoup.producers.generate import GeneratedStream, Shape
from isoup.producers.partitioning import partition_for
from isoup.producers.replay import replay
from tests.fixtures.kafka import create_topic, read, read_json

pytestmark = pytest.mark.kafka


@pytest.fixture
def sample(tmp_path):
    GeneratedStream(Shape(rows=200, features=30, labels=4)).write(tmp_path / "sample.arff")
    return tmp_path / "sample.arff"


@pytest.fixture
def send(isoup, broker, stream):
    return lambda *arguments, **options: isoup(
        "replay", *arguments, "--stream", stream.name, "--brokers", broker.address, **options
    )


def ids(cluster, stream):
    return [record["id"] for record in read_json(cluster, stream.examples) if "id" in record]


def test_each_partition_gets_the_schema_its_share_of_converts_records_and_a_flush(
    send, isoup, sample, cluster, stream
):
    assert "200 rows and 200 late labels" in send(sample, "--partitions", 3, "--label-delay", 7).stderr
    schema, *rows, flush = map(orjson.loads, isoup("convert", sample, "--label-delay", 7).stdout.splitlines())
    messages = read(cluster, stream.examples)
    for partition in range(3):
        share = [row for row in rows if partition_for(row["id"], 3) == partition]
        sent = [message for message in messages if message.partition() == partition]
        assert [orjson.loads(message.value()) for message in sent] == [schema, *share, flush]
        assert [message.key().decode() for message in sent[1:-1]] == [row["id"] for row in share]


def test_a_topic_with_records_is_refused_unless_appending_and_then_ids_count_on(
    send, sample, cluster, stream
):
    send(sample, "--partitions", 2, "--limit", 50)
    assert "--append" in send(sample, status=2).stderr
    send(sample, "--append", "--skip", 50)
    send(sample, "--append", "--shuffle", 1, "--repeat", 2)
    assert sorted(map(int, ids(cluster, stream))) == list(range(600))


def test_a_malformed_row_names_its_line_and_the_rows_before_it_arrive(send, sample, cluster, stream):
    lines = sample.read_text().splitlines()
    lines[-10] = "{0 1,5 1e31}"
    sample.write_text("\n".join(lines))
    error = send(sample, status=2).stderr
    assert f"sample.arff, line {len(lines) - 9}:" in error
    assert "190 rows were sent" in error
    assert ids(cluster, stream) == [str(row) for row in range(190)]


def test_rate_paces_the_rows(cluster, stream):
    create_topic(cluster, stream.examples)
    start = time.monotonic()
    rows = GeneratedStream(Shape(rows=41)).records()
    assert replay(rows, cluster.confluent(), stream.examples, 1, rate=100).rows == 41
    assert time.monotonic() - start >= 0.4


def test_a_record_that_the_broker_refuses_stops_the_replay(cluster, stream):
    create_topic(cluster, stream.examples, config={"max.message.bytes": "1000"})
    with pytest.raises(KafkaException, match="too large"):
        replay([{"id": "0", "text": "word " * 1000}], cluster.confluent(), stream.examples, 1)


def test_a_full_queue_waits_and_loses_nothing(cluster, stream):
    create_topic(cluster, stream.examples)
    config = {**cluster.confluent(), "queue.buffering.max.messages": 20}
    replay(GeneratedStream(Shape(rows=300)).records(), config, stream.examples, 1)
    assert ids(cluster, stream) == [str(row) for row in range(300)]
