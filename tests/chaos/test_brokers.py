"""Brokers that stop, die and forget, under load."""

import time
from contextlib import ExitStack

import pytest

from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from tests.fixtures import faults
from tests.fixtures.driver import tickets
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe, load
from tests.fixtures.kafka import produce, wait_until

pytestmark = [pytest.mark.kafka, pytest.mark.chaos]


@pytest.mark.parametrize(("end", "seconds"), [("stop", 0), ("kill", 0), ("kill", 25)])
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


@pytest.mark.parametrize("victim", range(3))
def test_three_brokers_losing_one(stream, start_worker, victim):
    nodes = LocalBroker.group(3)
    with ExitStack() as stack:
        for node in nodes:
            stack.callback(node.close)
            node.launch()
        for node in nodes:
            node.wait()
        cluster = nodes[0].cluster
        wait_until(lambda: len(cluster.connect().list_topics(timeout=10).brokers) == 3)
        worker = start_worker("--partitions", 3, *WINDOW, cluster=cluster).ready()
        probe = Probe(cluster, stream)
        with load(cluster, stream, rate=200):
            probe.advances()
            nodes[victim].kill()
            time.sleep(12)  # until the cluster has given it up
            probe.advances()
        assert not probe.differences()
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
