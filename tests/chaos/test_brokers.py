"""Brokers that stop, die and forget, under load."""

import shutil
import time
from contextlib import ExitStack

import pytest

from isoup.pipelines.cli.cluster_options import ClusterOptions
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.local.process import free_port
from tests.fixtures import faults
from tests.fixtures.certificates import MODULES, PASSWORD, make_certificate
from tests.fixtures.driver import tickets
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe, load
from tests.fixtures.kafka import create_topic, produce, read, wait_until

pytestmark = [pytest.mark.kafka, pytest.mark.chaos]


@pytest.mark.parametrize(("end", "seconds"), [("stop", 0), ("kill", 0), ("kill", 40)])
def test_a_broker_restart(stream, start_worker, end, seconds):
    with LocalBroker() as broker:
        worker = start_worker("--partitions", 2, *WINDOW, cluster=broker.cluster).ready()
        probe = Probe(broker.cluster, stream)
        with load(broker.cluster, stream):
            probe.advances()
            getattr(broker, end)()
            time.sleep(seconds)
            if seconds:
                assert (worker.probe("/healthz"), worker.probe("/readyz")) == (200, 503)
            broker.start()
            probe.advances()
        assert not probe.differences()
        wait_until(lambda: worker.probe("/readyz") == 200)
    if seconds:
        assert (
            worker.output().count("Kafka does not answer")
            == worker.output().count("Kafka answers again")
            == 1
        )
    assert worker.output().count("\n") < 80


def start_together(nodes, stack):
    for node in nodes:
        stack.callback(node.close)
        node.launch()
    for node in nodes:
        node.wait()
    wait_until(lambda: len(nodes[0].cluster.connect().list_topics(timeout=10).brokers) == len(nodes))


@pytest.mark.parametrize("victim", range(3))
def test_three_brokers_losing_one(stream, start_worker, victim):
    nodes = LocalBroker.group(3)
    with ExitStack() as stack:
        start_together(nodes, stack)
        cluster = nodes[0].cluster
        worker = start_worker("--partitions", 3, *WINDOW, cluster=cluster).ready()
        probe = Probe(cluster, stream)
        with load(cluster, stream, rate=200):
            probe.advances()
            nodes[victim].kill()
            time.sleep(12)  # until the cluster has given it up
            probe.advances()
        assert not probe.differences()
        assert worker.running


def secure(nodes, folder):
    """Give each node a listener with TLS and SASL, and return a file of client properties for them."""
    make_certificate(folder, "server", "-nodes", "-addext", "subjectAltName=IP:127.0.0.1")
    addresses = [f"127.0.0.1:{free_port()}" for _ in nodes]
    for node, address in zip(nodes, addresses, strict=True):
        controller = f"CONTROLLER://127.0.0.1:{node.controller_port}"
        node.properties = {
            "listeners": f"PLAINTEXT://{node.address},SASL_SSL://{address},{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{MODULES}.plain.PlainLoginModule required "
            f'user_isoup="{PASSWORD}";',
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "server.pem",
            "offsets.topic.num.partitions": 6,  # so that every broker coordinates some of the clients
            "transaction.state.log.num.partitions": 6,
        }
    (file := folder / "client.properties").write_text(
        f"bootstrap.servers={','.join(addresses)}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
        f"sasl.username=isoup\nsasl.password={PASSWORD}\nssl.ca.location={folder}/server.crt\n"
    )
    return file


@pytest.mark.timeout(900)
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_two_rolling_restarts_of_three_brokers_with_tls_and_sasl(stream, start_worker, start, tmp_path):
    nodes = LocalBroker.group(3)
    config = secure(nodes, tmp_path)
    with ExitStack() as stack:
        start_together(nodes, stack)
        plain, secured = nodes[0].cluster, ClusterOptions(None, config).cluster()
        create_topic(plain, source := f"{stream.name}-tickets", 3, replicas=3)
        options = ("--input-topic", source, "--partitions", 2, *WINDOW, "--kafka-config", config)
        worker = start_worker(*options, cluster=secured).ready()
        monitor = start(
            "monitor", "--stream", stream.name, "--kafka-config", config, "--json", "--interval", 0.2
        )
        probe = Probe(plain, stream)

        def in_sync():
            topics = plain.connect().list_topics(timeout=10).topics.values()
            return all(len(each.isrs) == 3 for topic in topics for each in topic.partitions.values())

        with load(plain, stream, rate=100, topic=source):
            for node in nodes * 2:
                probe.advances(seconds=90)
                node.stop()
                node.start()
                wait_until(in_sync, 90)
        probe.catch_up(route=source)
        assert not probe.differences()
        sent, routed = (
            sorted(each.key() for each in read(plain, name)) for name in (source, stream.examples)
        )
        assert routed == sent
        answers = len(read(plain, stream.labelsets))
        status = monitor.status(
            lambda status: (
                status["merged"]["total"]["counts"]["predicted"] == answers and not status["problem"]
            )
        )
        assert status["state"] == "live"
        assert worker.running


def test_a_worker_gives_up_on_a_cluster_that_stays_away(stream, start_worker):
    with LocalBroker() as broker:
        impatient = planted(faults.constants, "watchdog", {"OUTAGE_SECONDS": 5})
        worker = start_worker(cluster=broker.cluster, patch=impatient).ready()
        broker.kill()
        assert "Kafka has not answered for" in worker.failure()


def test_an_expired_transactional_id_is_routine(stream, start_worker):
    forgetful = {
        "transactional.id.expiration.ms": 1000,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 500,
    }
    with LocalBroker(properties=forgetful) as broker:
        worker, probe = start_worker(*WINDOW, cluster=broker.cluster).ready(), Probe(broker.cluster, stream)
        for first in (0, 100):
            time.sleep(3)
            produce(broker.cluster, stream.examples, tickets(100, first))
            probe.catch_up()
        assert not probe.differences()
    assert "learn[0] goes back to its last commit" in worker.output()
    assert worker.running
