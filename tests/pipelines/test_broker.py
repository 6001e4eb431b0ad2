import os
import shutil
import signal
import socket
import sys
from io import BytesIO
from pathlib import Path

import psutil
import pytest
import requests
from jgo.constants import MAVEN_CENTRAL_URL, default_maven_repo

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.local import java as local_java
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.local.process import Child, free_port
from tests.fixtures.kafka import produce, read_json, wait_until

pytestmark = pytest.mark.kafka


def test_broker_command_keeps_its_data_and_stops_on_ctrl_c_and_sigterm(start, tmp_path):
    port, data = free_port(), tmp_path / "dätä folder"
    cluster = Cluster(f"127.0.0.1:{port}")
    first = start("broker", "--port", port, "--data", data, "--topic", "tickets")
    first.expect(f"ready at 127.0.0.1:{port}")
    produce(cluster, "tickets", [{"id": "a"}])
    with pytest.raises(UserError, match="in use by another"), LocalBroker(data=data):
        pass
    os.killpg(first.process.pid, signal.SIGINT)
    first.finish(0)

    second = start("broker", "--port", port, "--data", data, "--topic", "tickets")
    second.expect("ready")
    assert read_json(cluster, "tickets") == [{"id": "a"}]
    second.process.terminate()
    second.finish(128 + signal.SIGTERM)


def test_broker_listens_on_loopback_only(broker):
    connections = psutil.Process(broker.child.process.pid).net_connections()
    assert {each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.slow
def test_broker_ends_when_its_command_is_killed(start):
    command = start("broker", "--port", free_port())
    command.expect("ready")
    command.process.kill()
    wait_until(lambda: not command.family(), 10)


def test_taken_port_is_one_line(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = start("broker", "--port", port).finish(2)
    assert error == f"isoup: cannot listen on 127.0.0.1:{port}: Address already in use\n"


def test_broker_that_cannot_start_gives_kafkas_reason():
    broker = LocalBroker(properties={"num.io.threads": "many"})
    with pytest.raises(UserError, match=r"the local Kafka failed: .*num\.io\.threads"), broker:
        pass
    assert not broker.folder.exists()


def test_child_that_ignores_sigterm_is_killed(tmp_path):
    script = "import signal; signal.signal(15, signal.SIG_IGN); print('deaf', flush=True); signal.pause()"
    child = Child([sys.executable, "-c", script], tmp_path / "log")
    wait_until(child.output)
    child.stop(patience=0.1)
    assert child.process.returncode == -signal.SIGKILL


def offline(*_, **__):
    raise OSError("the network is away\nand more detail")


@pytest.fixture
def without_java(monkeypatch, tmp_path):
    java = shutil.which("java") or local_java.find_java()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    return java


def test_java_is_downloaded_when_the_machine_has_none(without_java, monkeypatch, tmp_path):
    (downloaded := tmp_path / "jdk" / "bin" / "java").parent.mkdir(parents=True)
    downloaded.symlink_to(without_java)
    monkeypatch.setattr("cjdk.java_home", lambda **_: tmp_path / "jdk")
    assert local_java.find_java() == str(downloaded)


def test_no_java_and_no_download_is_one_line(without_java, monkeypatch):
    monkeypatch.setattr("cjdk.java_home", offline)
    with pytest.raises(UserError, match=r"^the local Kafka needs Java 17 .*--brokers .*away\)$"):
        local_java.find_java()


def test_no_kafka_and_no_download_is_one_line(monkeypatch, tmp_path):
    monkeypatch.setenv("JGO_CACHE_DIR", str(tmp_path / "jgo"))
    monkeypatch.setenv("M2_REPO", str(tmp_path / "m2"))
    monkeypatch.setattr("requests.request", offline)
    with pytest.raises(UserError, match=r"^cannot fetch Apache Kafka .*--brokers .*away\)$"):
        local_java.class_path()


def test_cached_jars_need_no_network(broker, monkeypatch):
    monkeypatch.setattr("requests.request", offline)
    assert "kafka-clients" in local_java.class_path()


@pytest.mark.slow
def test_an_altered_jar_is_fetched_again_and_an_altered_download_is_refused(broker, monkeypatch, tmp_path):
    central, tail = default_maven_repo(), b""

    def serve(_, url, **__):
        response, file = requests.Response(), central / url.removeprefix(f"{MAVEN_CENTRAL_URL}/")
        response.status_code = 200 if file.is_file() else 404
        response.raw = BytesIO(file.read_bytes() + tail * (file.suffix == ".jar") if file.is_file() else b"")
        return response

    def alter(jar):
        with Path(jar).open("ab") as file:
            file.write(b"!")

    monkeypatch.setattr("requests.request", serve)
    monkeypatch.setenv("JGO_CACHE_DIR", str(tmp_path / "jgo"))
    monkeypatch.setenv("M2_REPO", str(tmp_path / "m2"))
    monkeypatch.setattr(local_java, "user_cache_path", lambda name: tmp_path / name)
    alter(local_java.class_path().split(os.pathsep)[0])
    jars = local_java.class_path().split(os.pathsep)
    assert all(jar.startswith(str(tmp_path / "isoup")) for jar in jars)
    alter(jars[0])
    tail = b"!"
    with pytest.raises(UserError, match="wrong checksum even when freshly downloaded"):
        local_java.class_path()
