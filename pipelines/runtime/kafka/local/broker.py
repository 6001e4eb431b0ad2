"""A real Apache Kafka on loopback, for trials and tests."""

import base64
import fcntl
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.local.java import java_command
from isoup.pipelines.runtime.kafka.local.process import Child, free_port

START_SECONDS = 120
JAVA_OPTIONS = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")  # meant for other programs
PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,  # the default takes a quarter of our heap
}


class LocalBroker:
    """One combined KRaft node. As a context manager it starts, and at the end stops and cleans up.

    It keeps its data in `data`, or else in a temporary folder. `properties` override the server's, and
    `format_arguments` go to `kafka-storage format`. After `stop` or `kill`, `start` brings it back.
    """

    def __init__(
        self,
        port: int | None = None,
        data: Path | None = None,
        properties: Mapping[str, object] | None = None,
        format_arguments: Sequence[str] = (),
    ):
        self.port = port or free_port()
        self.controller_port = free_port()
        self.folder = data.absolute() if data else Path(tempfile.mkdtemp(prefix="isoup-kafka-"))
        self.properties = dict(properties or {})
        self.nodes: Sequence[LocalBroker] = [self]
        self.child: Child | None = None
        self._lock: int | None = None
        self._temporary = data is None
        self._format_arguments = format_arguments
        self._cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")

    @classmethod
    def group(cls, size: int, properties: Mapping[str, object] | None = None) -> list[Self]:
        """The nodes of one cluster. `launch` them all, then `wait` for each; `close` each at the end."""
        nodes = [cls(properties=properties) for _ in range(size)]
        for node in nodes:
            node.nodes, node._cluster_id = nodes, nodes[0]._cluster_id
        return nodes

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def cluster(self) -> Cluster:
        return Cluster(",".join(node.address for node in self.nodes))

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self.launch()
        self.wait()

    def launch(self) -> None:
        try:
            free_port(self.port)
        except OSError as error:
            raise UserError(f"cannot listen on {self.address}: {os.strerror(error.errno or 0)}") from None
        self._claim_folder()
        settings = self.folder / "isoup-kafka.properties"
        settings.write_text("".join(f"{key}={escape(value)}\n" for key, value in self._settings().items()))
        if not (self.folder / "isoup-kafka-data" / "meta.properties").exists():
            arguments = [f"--cluster-id={self._cluster_id}", f"--config={settings}", *self._format_arguments]
            formatter = self._run("kafka.tools.StorageTool", "format", *arguments)
            if formatter.process.wait():
                raise self.failure()
            formatter.stop()
        self._run("kafka.Kafka", str(settings))

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.child and self.child.running and time.monotonic() < deadline:
            if "Kafka Server started" in self.child.output():
                return
            time.sleep(0.03)
        raise self.failure()

    def join(self) -> None:
        """Block for as long as the broker runs. It never ends by itself, so that is a failure."""
        if self.child:
            self.child.process.wait()
        raise self.failure()

    def failure(self) -> UserError:
        """An error that quotes the root cause from Kafka's log."""
        output = self.child.output().strip() if self.child else ""
        causes = re.findall(r"(?:Exception|Error): (.+)", output) or output.splitlines() or ["no output"]
        return UserError(f"the local Kafka failed: {causes[-1][:300]}")

    def stop(self) -> None:
        if self.child:
            self.child.stop(patience=20)

    def kill(self) -> None:
        if self.child:
            self.child.stop()

    def close(self) -> None:
        if self._temporary:
            self.kill()
            shutil.rmtree(self.folder, ignore_errors=True)
        else:
            self.stop()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _claim_folder(self) -> None:
        """A second Kafka opens the metadata log before it notices the first one's lock."""
        if "," in str(self.folder):
            raise UserError(f"{self.folder}: Kafka cannot keep data in a path with a comma")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.folder, os.O_RDONLY) if self._lock is None else self._lock
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{self.folder} is in use by another broker") from None

    def _run(self, *arguments: str) -> Child:
        variables = {name: value for name, value in os.environ.items() if name not in JAVA_OPTIONS}
        self.child = Child(
            [*java_command(self.folder), *arguments], self.folder / "isoup-kafka.log", variables
        )
        return self.child

    def _settings(self) -> dict[str, object]:
        replicas = min(len(self.nodes), 3)
        voters = (f"{index}@127.0.0.1:{node.controller_port}" for index, node in enumerate(self.nodes, 1))
        return {
            **PROPERTIES,
            "node.id": self.nodes.index(self) + 1,
            "log.dirs": self.folder / "isoup-kafka-data",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{self.controller_port}",
            "controller.quorum.voters": ",".join(voters),
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": max(replicas - 1, 1),
            **self.properties,
        }


def escape(value: object) -> str:
    """A value in a Java properties file, whose escapes are JSON's."""
    return json.dumps(str(value))[1:-1]
