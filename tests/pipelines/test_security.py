"""Real workers against a broker that demands TLS and SASL, with only the rights of `isoup topics`."""

import asyncio
import json
import shutil
import socket
import subprocess
from types import SimpleNamespace

import pytest
from aiokafka.client import AIOKafkaClient
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.local.process import free_port
from isoup.pipelines.runtime.kafka.topics import ensure_topics
from tests.fixtures.certificates import MODULES, PASSWORD, make_certificate
from tests.fixtures.kafka import create_topic, produce, read, read_json

pytestmark = [pytest.mark.kafka, pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")]

TICKET = {"id": "t1", "text": "printer on fire", "labels": ["hardware"]}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """The plain listener is the administrator's; `sasl` and `mutual` are the ports for users."""
    folder = tmp_path_factory.mktemp("certificates")
    make_certificate(folder, "server", "-nodes", "-addext", "subjectAltName=IP:127.0.0.1")
    make_certificate(folder, "isoup", "-passout", f"pass:{PASSWORD}")
    traditional = ["openssl", "rsa", "-aes256", "-traditional", "-in", "isoup.key", "-out", "traditional.key"]
    passwords = ["-passin", f"pass:{PASSWORD}", "-passout", f"pass:{PASSWORD}"]
    subprocess.run([*traditional, *passwords], cwd=folder, check=True, capture_output=True)
    scram = [f"--add-scram=SCRAM-SHA-{bits}=[name=isoup,password={PASSWORD}]" for bits in (256, 512)]
    broker, sasl, mutual = LocalBroker(format_arguments=scram), free_port(), free_port()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = {
            "PLAINTEXT": broker.port,
            "SASL_SSL": sasl,
            "SSL": mutual,
            "CONTROLLER": broker.controller_port,
        }
        ports["ASTRAY"] = free_port()
        advertised = ports | {"ASTRAY": closed.getsockname()[1]}
        protocols = {name: name if "SSL" in name else "PLAINTEXT" for name in ports}
        login = "listener.name.sasl_ssl.{}.sasl.jaas.config".format
        broker.properties = {
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "advertised.listeners": ",".join(
                f"{name}://127.0.0.1:{port}" for name, port in advertised.items()
            ),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            login("plain"): f'{MODULES}.plain.PlainLoginModule required user_isoup="{PASSWORD}";',
            login("scram-sha-256"): f"{MODULES}.scram.ScramLoginModule required;",
            login("scram-sha-512"): f"{MODULES}.scram.ScramLoginModule required;",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "server.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "isoup.crt",
            "ssl.client.auth": "required",
        }
        with broker:
            yield SimpleNamespace(cluster=broker.cluster, folder=folder, ports=ports, advertised=advertised)


@pytest.fixture
def client(secure, tmp_path):
    """Writes the client properties of one style, with any further lines, and gives the file."""
    folder = secure.folder
    sasl = f"bootstrap.servers=127.0.0.1:{secure.ports['SASL_SSL']}\nsecurity.protocol=SASL_SSL\n"
    mutual = f"bootstrap.servers=127.0.0.1:{secure.ports['SSL']}\nsecurity.protocol=SSL\n"
    mutual += f"ssl.key.password={PASSWORD}\n"
    jaas = f'required \\\n  username="isoup" \\\n  password="{PASSWORD}";\n'
    inline = (folder / "server.crt").read_text().strip().replace("\n", " \\\n  ")
    styles = {
        "librdkafka plain": f"{sasl}sasl.mechanisms=PLAIN\nsasl.username=isoup\nsasl.password={PASSWORD}\n"
        f"ssl.ca.location={folder}/server.crt\n",
        "java scram-512": f"{sasl}sasl.mechanism=SCRAM-SHA-512\n"
        f"sasl.jaas.config={MODULES}.scram.ScramLoginModule {jaas}"
        f"ssl.truststore.type=PEM\nssl.truststore.location={folder}/server.crt\n",
        "java scram-256 inline": f"{sasl}sasl.mechanism=SCRAM-SHA-256\n"
        f"sasl.jaas.config={MODULES}.scram.ScramLoginModule {jaas}ssl.truststore.certificates={inline}\n",
        "java mutual": f"{mutual}ssl.keystore.type=PEM\nssl.keystore.location={folder}/isoup.pem\n"
        f"ssl.truststore.location={folder}/server.crt\n",
        "librdkafka mutual": f"{mutual}ssl.key.location={folder}/isoup.key\n"
        f"ssl.certificate.location={folder}/isoup.crt\nssl.ca.location={folder}/server.crt\n",
        "traditional key, folder of authorities": f"{mutual}ssl.key.location={folder}/traditional.key\n"
        f"ssl.certificate.location={folder}/isoup.crt\nssl.ca.location={folder}\n",
    }

    def write(style, more=""):
        (tmp_path / "client.properties").write_text(styles[style] + more)
        return tmp_path / "client.properties"

    return write


@pytest.fixture
def provision(secure, stream, isoup):
    """Does as an administrator would with what `isoup topics` prints. Gives the name of the user's topic."""

    def apply(purposes=("run",), without=None):
        create_topic(secure.cluster, tickets := f"tickets-{stream.name}")
        needs = json.loads(
            isoup("topics", "--stream", stream.name, "--input-topic", tickets, "--json").stdout
        )
        for topic in needs["topics"] if "create" not in purposes else ():
            create_topic(secure.cluster, topic["name"], config=topic["config"] | {"min.insync.replicas": "1"})
        bindings = [
            AclBinding(
                ResourceType[acl["resource"].upper()],
                acl["name"],
                ResourcePatternType[acl["pattern"].upper()],
                "User:isoup",
                "*",
                AclOperation[operation.upper().replace("CONFIGS", "_CONFIGS")],
                AclPermissionType.ALLOW,
            )
            for acl in needs["acls"]
            for operation in acl["operations"]
            if acl["purpose"] in purposes and (acl["resource"], acl["pattern"], operation) != without
        ]
        admin = secure.cluster.connect()
        for answer in admin.create_acls(bindings).values():
            answer.result()
        produce(secure.cluster, tickets, [TICKET])
        return tickets

    return apply


async def aiokafka_connects(cluster):
    client = AIOKafkaClient(bootstrap_servers=cluster.brokers, **cluster.aiokafka())
    try:
        await client.bootstrap()
        return len(client.cluster.brokers()) == 1
    except Exception:
        return False
    finally:
        await client.close()


@pytest.mark.parametrize(
    "style",
    [
        "librdkafka plain",
        "java scram-512",
        "java scram-256 inline",
        "java mutual",
        "librdkafka mutual",
        "traditional key, folder of authorities",
    ],
)
def test_both_libraries_sign_in(client, style):
    cluster = ClusterOptions(None, client(style)).cluster()
    cluster.connect()
    assert asyncio.run(aiokafka_connects(cluster))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (f"sasl.password={PASSWORD}-mistyped", "Authentication failed"),
        ("ssl.ca.location={folder}/isoup.crt", "certificate verify failed"),
        ("bootstrap.servers=localhost:{port}", "certificate verify failed"),
    ],
)
def test_both_libraries_refuse_a_wrong_password_authority_or_host_name(client, secure, more, cause):
    file = client("librdkafka plain", more.format(folder=secure.folder, port=secure.ports["SASL_SSL"]))
    cluster = ClusterOptions(None, file).cluster()
    with pytest.raises(UserError, match=cause) as error:
        cluster.connect()
    assert PASSWORD not in str(error.value)
    assert not asyncio.run(aiokafka_connects(cluster))


def test_wrong_key_password_is_one_line(client):
    with pytest.raises(UserError, match="--kafka-config") as error:
        ClusterOptions(None, client("java mutual", f"ssl.key.password=not-{PASSWORD}")).cluster().connect()
    assert PASSWORD not in str(error.value)


def test_cluster_that_advertises_a_closed_port_is_unreachable(secure, monkeypatch):
    monkeypatch.setattr("isoup.pipelines.runtime.kafka.cluster.CONNECT_SECONDS", 1)
    with pytest.raises(UserError, match=f"127.0.0.1:{secure.advertised['ASTRAY']}.*refused"):
        ClusterOptions(f"127.0.0.1:{secure.ports['ASTRAY']}").cluster().connect()


@pytest.mark.parametrize(
    ("style", "purposes"), [("librdkafka plain", ["run"]), ("java scram-512", ["run", "create", "reset"])]
)
def test_stream_works_with_only_the_printed_rights(
    secure, client, provision, stream, start, isoup, style, purposes
):
    tickets = provision(purposes)
    options = ("--stream", stream.name, "--kafka-config", client(style))
    worker = start("worker", *options, "--input-topic", tickets, "--window", 1)
    worker.expect("INFO ready")
    assert [record["id"] for record in read_json(secure.cluster, stream.labelsets, 1)] == ["t1"]
    read(secure.cluster, stream.metrics, 1)
    status = json.loads(isoup("monitor", *options, "--once", "--json").stdout)
    assert (status["state"], status["merged"]["total"]["examples"]) == ("live", 1)
    assert "workers are running" in isoup("reset", *options, "--yes", status=2).stderr
    worker.process.terminate()
    assert PASSWORD not in worker.finish()
    if "reset" in purposes:
        isoup("reset", *options, "--yes")
    else:
        assert (
            f"not allowed to delete group {stream.prefix}"
            in isoup("reset", *options, "--yes", status=2).stderr
        )


@pytest.mark.parametrize(
    ("without", "resource"),
    [
        (("topic", "prefixed", "Write"), "topic {stream}."),
        pytest.param(("topic", "prefixed", "Read"), "topic {stream}.", marks=pytest.mark.slow),
        pytest.param(("topic", "prefixed", "DescribeConfigs"), "topic {stream}.", marks=pytest.mark.slow),
        (("topic", "literal", "Read"), "topic tickets-{stream}"),
        (("group", "prefixed", "Read"), "group {stream}."),
        (("transactional_id", "prefixed", "Write"), "transactional id {stream}."),
    ],
)
def test_worker_that_lacks_a_right_ends_and_names_the_resource(
    client, provision, stream, start, without, resource
):
    tickets = provision(without=without)
    file = client("java scram-512")
    log = start("worker", "--stream", stream.name, "--kafka-config", file, "--input-topic", tickets).finish(2)
    assert "not allowed to" in log.splitlines()[-1]
    assert resource.format(stream=stream.name) in log.splitlines()[-1]
    assert PASSWORD not in log


def test_creating_topics_without_the_right_names_the_topic(client, provision, stream):
    provision(("run", "create"), without=("topic", "prefixed", "Create"))
    with pytest.raises(UserError, match=f"not allowed to create topic {stream.examples}"):
        ensure_topics(ClusterOptions(None, client("java scram-512")).cluster(), stream)
