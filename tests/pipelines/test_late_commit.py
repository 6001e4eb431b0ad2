"""A commit request that reaches the broker after librdkafka has given up on it and sent another."""

import socket
import threading
import time

import pytest

from tests.fixtures.guarantee import WINDOW, Probe, load
from tests.fixtures.network import Network

PRODUCE, END_TRANSACTION = 0, 26
UNWATCHED = (
    "from isoup.pipelines.runtime.writer import CoordinatorWatch; CoordinatorWatch.log = lambda *_: None"
)


class SlowNetwork(Network):
    """Once armed, it delays one commit of the learn task until a later transaction is half written."""

    def __init__(self):
        super().__init__()
        self.armed, self.delayed, self.writes = False, None, 0
        self.delivered = threading.Event()

    def passes(self, request, connection):
        kind = int.from_bytes(request[4:6])
        if b".learn.0" not in request[:200]:
            return True
        if kind == END_TRANSACTION:
            self.writes = 0
            if self.armed:
                self.armed, self.delayed = False, (request, connection.upstream)
                connection.request.shutdown(socket.SHUT_RDWR)
                self.delivered.wait(60)
                return False
        if kind == PRODUCE and self.delayed and not self.delivered.is_set():
            self.writes += 1
            if self.writes == 2:
                time.sleep(0.3)
                self.delayed[1].sendall(self.delayed[0])
                time.sleep(0.3)
                self.delivered.set()
        return True


@pytest.fixture
def network():
    with SlowNetwork().before_a_broker() as network:
        yield network


@pytest.mark.kafka
@pytest.mark.parametrize("watched", [True, pytest.param(False, marks=pytest.mark.chaos, id="control")])
def test_a_late_commit_tears_no_transaction(network, stream, start_worker, watched):
    cluster = network.cluster
    worker = start_worker(*WINDOW, cluster=cluster, patch="" if watched else UNWATCHED).ready()
    probe = Probe(cluster, stream)
    with load(cluster, stream):
        probe.advances()
        network.armed = True
        assert network.delivered.wait(60)
        probe.advances()
    assert ("lost the transaction coordinator" in worker.output()) == watched
    assert bool(probe.differences()) != watched
