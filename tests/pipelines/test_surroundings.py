"""Ordinary surroundings that must neither stop nor mislead a process, on real brokers."""

import json
import re
import socket
import time
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer, Uuid
from confluent_kafka.admin import AdminClient, TopicDescription

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.export import read_mapping, read_model_from_stream
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.topics import UNCLEAN, ensure_topics, log_config
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import KafkaReader
from tests.fixtures import faults
from tests.fixtures.driver import tickets
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until
from tests.fixtures.network import Network

pytestmark = pytest.mark.kafka
QUICK_WATCHDOG = planted(faults.constants, "watchdog", {"INTERVAL_SECONDS": 0.2, "MISSING_SECONDS": 1})
LIST_OFFSETS = 2
FOREIGN_VARIABLES = {
    "APP_VERSION": "1.2.3",
    "APP_ENV_PREFIX": "APP",
    "BROKER_URL": "amqp://",
    "WEB_PORT": "tcp://127.0.0.1:80",
    "F_WEB_PORT": "tcp://127.0.0.1:80",
    "FAUST_LOOP": "eventlet",
    "F_LOOP": "gevent",
    "DJANGO_SETTINGS_MODULE": "absent.settings",
    "JAVA_TOOL_OPTIONS": "-XX:+UseG1GC",
}


def file_limits(soft, hard):
    return f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft}, {hard}))"


def delete_topic(cluster, topic):
    admin = cluster.connect()
    admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in admin.list_topics().topics)


def test_a_run_passes_over_the_variables_of_other_programs(start, tmp_path):
    (file := tmp_path / "rows.jsonl").write_text('{"text": "a", "labels": ["x"]}\n' * 20)
    run = start("run", file, "--json", **FOREIGN_VARIABLES)
    run.finish()
    assert json.loads(run.out.read_text())["examples"] == 20


def test_a_header_name_that_is_not_utf_8_is_read_alike_live_and_in_a_replay(cluster, stream, start_worker):
    ensure_topics(cluster, stream)
    create_topic(cluster, source := f"{stream.name}-tickets")
    for index, topic in enumerate([stream.examples, source]):
        for first, headers in enumerate([[], [(b"\xff\xfe", b"x"), ("fine", b"y")], []]):
            records = tickets(30, 100 * index + 30 * first)
            produce(cluster, topic, records, {"compression.type": "lz4"}, headers=headers)
    options, probe = ["--input-topic", source, *WINDOW], Probe(cluster, stream)
    worker = start_worker(*options).ready()
    probe.catch_up(route=source)
    worker.stop()
    assert len(read_model_from_stream(cluster, stream).labels) == 3
    start_worker(*options).ready()
    produce(cluster, stream.examples, tickets(30, 200))
    assert not probe.differences()
    assert len(read(cluster, stream.labelsets)) == 210


def test_128_input_partitions_fit_1024_open_files(cluster, stream, start_worker):
    create_topic(cluster, source := f"{stream.name}-tickets", 128)
    produce(cluster, source, [{"id": row, "text": "a"} for row in range(1000)])
    worker = start_worker("--input-topic", source, patch=file_limits(1024, 1024)).ready()
    assert len(read(cluster, stream.labelsets, 1000)) == 1000
    assert "WARNING" not in worker.output()


def test_the_soft_limit_on_files_is_raised_and_too_low_a_hard_one_is_named(start_worker):
    options = ("--partitions", 24, "--agents", "labelsets")
    refusal = start_worker(*options, patch=file_limits(128, 128)).failure()
    needed = re.search(r"24 tasks need about (\d+) open files, and the limit is 128; .*ulimit -n", refusal)[1]
    assert "WARNING" not in start_worker(*options, patch=file_limits(128, needed)).ready().output()


def test_a_forgotten_option_is_refused_even_by_a_worker_that_would_stand_by(cluster, stream, start_worker):
    create_topic(cluster, source := f"{stream.name}-tickets")
    options = ("--input-topic", source, "--agents", "route")
    first = start_worker(*options, "--labels-field", "tags").ready()
    assert "has --labels-field tags, and this worker no --labels-field" in start_worker(*options).failure()
    assert f"has --input-topic {source}, and this worker no --input-topic" in start_worker().failure()
    first.terminate()
    start_worker(*options, "--labels-field", "kinds", "--change-fields").ready()
    assert read_mapping(cluster, stream).labels == ("kinds",)


@pytest.mark.parametrize("agent", ["labelsets", "route"])
def test_a_deleted_state_topic_stops_the_worker_and_the_next(cluster, stream, start_worker, agent):
    create_topic(cluster, source := f"{stream.name}-tickets")
    produce(cluster, source, [{"id": row, "text": "a"} for row in (1, 2, 3, 5)])
    worker = start_worker("--input-topic", source, patch=QUICK_WATCHDOG).ready()
    Probe(cluster, stream).catch_up(route=source)
    delete_topic(cluster, stream.state(agent))
    assert re.search(f"{stream.state(agent)}.*deleted while the stream ran", worker.failure())
    assert f"{stream.state(agent)} was deleted or emptied" in start_worker("--input-topic", source).failure()
    assert [output["id"] for output in read_json(cluster, stream.labelsets)] == ["1", "2", "3", "5"]


def test_no_client_has_a_willing_broker_create_a_topic(stream, start_worker):
    with LocalBroker(properties={"auto.create.topics.enable": "true"}) as broker:
        cluster = broker.cluster
        create_topic(cluster, source := f"{stream.name}-tickets")
        worker = start_worker("--input-topic", source, cluster=cluster).ready()
        for topic in (stream.labelsets, source):
            delete_topic(cluster, topic)
        produce(cluster, stream.examples, tickets(5))
        producer = Producer(cluster.confluent())
        producer.list_topics("absent", 10)
        assert "deleted while the stream ran" in worker.failure()
        assert not cluster.connect().list_topics().topics.keys() & {stream.labelsets, source, "absent"}


def test_a_cluster_too_small_for_its_transaction_log_is_named(stream, start_worker):
    with LocalBroker(properties={"transaction.state.log.replication.factor": 3}) as broker:
        refusal = start_worker(cluster=broker.cluster).failure(25)
        assert "1 broker up, too few for its transaction.state.log.replication.factor=3" in refusal
        assert not broker.cluster.connect().list_topics().topics
        blind = "from isoup.pipelines.runtime.kafka import topics; topics.check_internal_logs = id\n"
        blind += planted(faults.constants, "writer", {"TIMEOUT_SECONDS": 2})
        worker = start_worker("--agents", "labelsets", cluster=broker.cluster, patch=blind)
        worker.logged("1 broker up; is that too few for transaction.state.log.replication.factor")


def test_a_kafka_without_topic_ids_is_refused(cluster, stream, monkeypatch):
    ensure_topics(cluster, stream)
    monkeypatch.setattr(TopicDescription, "topic_id", property(lambda _: Uuid(0, 0), lambda *_: None), False)
    for ask in (
        lambda: ensure_topics(cluster, stream),
        lambda: KafkaReader(cluster, "g").identify(stream.scored),
    ):
        with pytest.raises(UserError, match=r"needs Kafka 2\.8 or later"):
            ask()


def test_a_topic_that_allows_unclean_leaders_is_named(cluster, stream, caplog):
    create_topic(cluster, stream.scored, config=log_config(1) | {UNCLEAN: "true"})
    ensure_topics(cluster, stream)
    assert caplog.messages == [f"a broker's failure can lose records of {stream.scored}; set {UNCLEAN}=false"]


def test_examples_are_kept_for_longer_than_they_wait_or_the_worker_warns(cluster, stream, caplog):
    ensure_topics(cluster, stream, hold_days=90)
    assert not caplog.messages
    ensure_topics(cluster, stream, hold_days=120)
    assert re.fullmatch(
        r".*examples keeps records 97 days, .* --hold-days 120 .*retention\.ms", caplog.messages[0]
    )


def test_topics_are_made_where_nobody_may_set_the_leader_election(cluster, stream, monkeypatch):
    create = AdminClient.create_topics

    def refuse():
        raise KafkaException(KafkaError(KafkaError.POLICY_VIOLATION))

    def under_policy(admin, topics, **options):
        if UNCLEAN in topics[0].config:
            return {topic.topic: SimpleNamespace(result=refuse) for topic in topics}
        return create(admin, topics, **options)

    monkeypatch.setattr(AdminClient, "create_topics", under_policy)
    ensure_topics(cluster, stream)
    assert stream.state("learn") in cluster.connect().list_topics().topics


class Balancer(Network):
    """Forgets a connection, without a word, once it has been idle for long or is from before a restart."""

    idle_seconds, restarted, dropped = 10**9, 0.0, 0
    cuts = None  # the kind of request at which it closes a connection

    def passes(self, request, connection):
        if int.from_bytes(request[4:6]) == self.cuts:
            connection.request.shutdown(socket.SHUT_RDWR)
            return False
        known = (
            connection.opened > self.restarted and time.monotonic() - connection.last_used < self.idle_seconds
        )
        known |= b"isoup" not in request[:30]  # the broker also talks to itself
        self.dropped += not known
        return known


def test_idle_connections_are_closed_before_a_balancer_drops_them(stream, start_worker, tmp_path):
    (config := tmp_path / "client.properties").write_text("connections.max.idle.ms=1000")
    with Balancer().before_a_broker() as network:
        worker = start_worker("--kafka-config", config, cluster=network.cluster).ready()
        network.idle_seconds = 5
        for count in (1, 2):
            produce(network.cluster, stream.examples, [{"text": "a"}])
            read(network.cluster, stream.labelsets, count, seconds=20)
            time.sleep(6 if count == 1 else 0)
        assert network.dropped == 0

        worker.stop()
        network.cuts = LIST_OFFSETS  # a lost answer must not pass for an empty topic
        with pytest.raises(Interrupted, match="cannot list the offsets"):
            KafkaReader(network.cluster, "g").bounds(stream.examples, 0)


@pytest.mark.chaos
def test_a_worker_and_a_monitor_outlive_a_balancer_that_forgets_every_connection(stream, start_worker, start):
    with Balancer().before_a_broker() as network:
        cluster = network.cluster
        start_worker(*WINDOW, cluster=cluster).ready()
        monitor = start("monitor", "--stream", stream.name, "--brokers", cluster.brokers, "--json")
        produce(cluster, stream.examples, tickets(100))
        Probe(cluster, stream).catch_up()
        network.restarted = time.monotonic()
        produce(cluster, stream.examples, tickets(100, 100))
        read(cluster, stream.labelsets, 200, seconds=100)
        assert not Probe(cluster, stream).differences()
        monitor.status(
            lambda status: status["state"] == "live" and status["merged"]["total"]["examples"] == 200
        )


def test_reset_all_leaves_an_erased_word_in_no_topic(cluster, stream, isoup, start_worker):
    create_topic(cluster, source := f"{stream.name}-tickets")
    secret = {"id": "a", "text": "quokka " * 3, "labels": ["x"]}
    produce(cluster, source, [secret, secret | {"id": "b"}, secret | {"id": "c", "labels": []}, b"quokka"])
    probe = Probe(cluster, stream)

    def topics_with_the_word():
        worker = start_worker("--input-topic", source).ready()
        probe.catch_up(route=source)
        worker.terminate()
        topics = [name for name in cluster.connect().list_topics().topics if name.startswith(stream.name)]
        return {
            name for name in topics if any(b"quokka" in (each.value() or b"") for each in read(cluster, name))
        }

    assert topics_with_the_word() >= {stream.examples, stream.rejected, stream.state("learn")}
    probe.delete_records(source)
    produce(cluster, source, [{"id": "d", "text": "wombat", "labels": ["x"]}])
    isoup("reset", "--stream", stream.name, "--brokers", cluster.brokers, "--all", "--yes")
    assert not topics_with_the_word()
    assert [output["id"] for output in read_json(cluster, stream.labelsets)] == ["d"]
