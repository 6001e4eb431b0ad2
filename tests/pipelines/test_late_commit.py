"""A commit request that reaches the broker after librdkafka has given up on it and sent another."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from tests.fixtures.guarantee import WINDOW, Probe, load

PRODUCE, END_TRANSACTION = 0, 26
UNWATCHED = (
    "from isoup.pipelines.runtime.writer import CoordinatorWatch; CoordinatorWatch.log = lambda *_: None"
)


class Network(socketserver.ThreadingTCPServer):
    """Stands before the test's broker. Once armed, it delays one commit of the learn task until a later
    transaction is half written."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.armed, self.delayed, self.writes = False, None, 0
        self.delivered = threading.Event()

    def passes(self, request, upstream):
        kind = int.from_bytes(request[4:6])
        if b".learn.0" not in request[:200]:
            return True
        if kind == END_TRANSACTION:
            self.writes = 0
            if self.armed:
                self.armed, self.delayed = False, (request, upstream)
                return False
        if kind == PRODUCE and self.delayed and not self.delivered.is_set():
            self.writes += 1
            if self.writes == 2:
                time.sleep(0.3)
                self.delayed[1].sendall(self.delayed[0])
                time.sleep(0.3)
                self.delivered.set()
        return True


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.broker_port)) as upstream:
            threading.Thread(target=self.answer, args=[upstream], daemon=True).start()
            while length := self.rfile.read(4):
                request = length + self.rfile.read(int.from_bytes(length))
                if not self.server.passes(request, upstream):
                    self.request.shutdown(socket.SHUT_RDWR)
                    self.server.delivered.wait(60)
                    return
                upstream.sendall(request)

    def answer(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(1 << 16):
                self.request.sendall(data)


@pytest.fixture
def network():
    with Network() as network:
        with LocalBroker(properties={"advertised.listeners": f"PLAINTEXT://{network.address}"}) as broker:
            network.broker_port = broker.port
            threading.Thread(target=network.serve_forever, daemon=True).start()
            yield network
        network.shutdown()


@pytest.mark.kafka
@pytest.mark.parametrize("watched", [True, pytest.param(False, marks=pytest.mark.chaos, id="control")])
def test_a_late_commit_tears_no_transaction(network, stream, start_worker, watched):
    cluster = Cluster(network.address)
    worker = start_worker(*WINDOW, cluster=cluster, patch="" if watched else UNWATCHED).ready()
    probe = Probe(cluster, stream)
    with load(cluster, stream):
        probe.advances()
        network.armed = True
        assert network.delivered.wait(60)
        probe.advances()
    assert ("lost the transaction coordinator" in worker.output()) == watched
    assert bool(probe.differences()) != watched
