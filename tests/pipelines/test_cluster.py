import socket
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions
from isoup.pipelines.runtime.kafka.client_config import credentials, parse
from isoup.pipelines.runtime.kafka.cluster import Cluster

SECRET = "hunter2"
SASL = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
JAAS = f'org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="{SECRET}";'


@pytest.fixture
def configure(tmp_path):
    def cluster(text, brokers=None):
        (tmp_path / "client.properties").write_bytes(text.encode())
        return ClusterOptions(brokers, tmp_path / "client.properties").cluster()

    return cluster


@pytest.mark.parametrize(
    "text",
    [
        f"{SASL}sasl.username=ann\nsasl.password={SECRET}",
        f"{SASL}sasl.jaas.config={JAAS}",
        f"{SASL}sasl.jaas.config={JAAS}".replace('"', "'"),
        f"{SASL}sasl.jaas.config={JAAS}".replace('"', ""),
        f"{SASL}sasl.jaas.config={JAAS}".replace(" ", " \\\n    "),
        f"\ufeff# note\r\n! note\r\n\r\nsecurity.protocol : sasl_ssl \r\n"
        f"sasl.mechanisms plain\r\nsasl.jaas.config = {JAAS}",
    ],
)
def test_every_spelling_gives_both_libraries_the_same_login(configure, text):
    cluster = configure(text)
    login = ["SASL_SSL", "PLAIN", "ann", SECRET]
    names = ["security.protocol", "sasl.mechanism", "sasl.username", "sasl.password"]
    assert [cluster.confluent()[name] for name in names] == login
    arguments = cluster.aiokafka()
    assert arguments.pop("ssl_context").check_hostname
    assert (
        arguments.pop("connections_max_idle_ms") == cluster.confluent()["connections.max.idle.ms"] < 240_000
    )
    assert list(arguments.values()) == login
    assert SECRET not in repr(cluster)


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x24F).filter(str.isprintable), min_size=1))
def test_any_password_survives_both_dialects(password):
    quoted = password.replace("\\", "\\\\").replace('"', '\\"')
    line = f'sasl.jaas.config=Module required password="{quoted}" username="ann";'.replace("\\", "\\\\")
    assert credentials(dict(parse(line))["sasl.jaas.config"]) == {
        "sasl.username": "ann",
        "sasl.password": password,
    }
    assert dict(parse(f"sasl.password={password}\nclient.id=x")) == {
        "sasl.password": password,
        "client.id": "x",
    }


def test_properties_that_would_weaken_the_guarantee_are_ignored_by_name(configure, capsys):
    cluster = configure(f"acks=0\nisolation.level=read_uncommitted\nclient.rack={SECRET}\ndebug=all")
    assert cluster.properties == {}
    assert capsys.readouterr().err.endswith("ignoring acks, client.rack, debug, isolation.level\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{SASL}{SECRET}", "line 3 is not a property"),
        (f"{SASL}sasl.jaas.config=Module required\n password={SECRET};", "username and a password"),
        (f"security.protocol={SECRET}", "security.protocol must be one of"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI", "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512"),
        (
            "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER",
            "needs sasl.oauthbearer.token.endpoint.url",
        ),
        (f"{SASL}sasl.jaas.config={JAAS}\nsasl.oauthbearer.scope={SECRET}", "does not go with"),
        (f"{SASL}sasl.jaas.config=OAuthBearerLoginModule required key={SECRET};", "cannot honour"),
        (f"securty.protocol=SASL_SSL\nsasl.jaas.config={JAAS}", "set security.protocol"),
        (SASL, "SASL needs"),
        (f"{SASL}sasl.jaas.config={JAAS}".replace(SECRET, "${env:PW}"), "sasl.jaas.config holds a .*write"),
        (f"{SASL}sasl.username=ann\nsasl.password=${{PW}}", "sasl.password holds a"),
        (f"security.protocol=SSL\nssl.ca.location=/{SECRET}", "ssl.ca.location: No such file"),
        ("ssl.ca.location=probe", "set security.protocol"),
        ("sasl.mechanism=PLAIN", "set security.protocol"),
        ("connections.max.idle.ms=soon", "number of milliseconds"),
        *(
            (f"security.protocol=SSL\n{key}={value}", f"cannot honour {key},")
            for key, value in {
                "ssl.crl.location": SECRET,
                "ssl.cipher.suites": SECRET,
                "ssl.enabled.protocols": "TLSv1.3",
                "ssl.protocol": "TLSv1.3",
                "ssl.curves.list": SECRET,
                "security.providers": SECRET,
                "ssl.truststore.locaton": SECRET,
            }.items()
        ),
        (f"security.protocol=SSL\nssl.keystore.key={SECRET}", "no private key in PEM"),
        (f"security.protocol=SSL\nssl.truststore.location={__file__}", "convert a JKS or PKCS12 store"),
    ],
)
def test_bad_properties_name_the_cause_and_no_value(configure, text, cause):
    with pytest.raises(UserError, match=cause) as error:
        configure(text)
    assert SECRET not in str(error.value)


def test_settings_that_ask_for_what_is_done_anyway_are_accepted(configure, capsys):
    lines = "ssl.enabled.protocols=TLSv1.2, TLSv1.3\nssl.ca.location=probe\npartitioner=random"
    cluster = configure(f"security.protocol=SSL\n{lines}")
    assert cluster.aiokafka()["ssl_context"].minimum_version.name == "TLSv1_2"
    assert capsys.readouterr().err.endswith("ignoring partitioner\n")


def test_brokers_come_from_the_option_then_the_file(configure):
    assert configure("bootstrap.servers=SASL_SSL://a:1, b ,[::1]:3").brokers == "a:1,b:9092,[::1]:3"
    assert configure("bootstrap.servers=a:1", "c:2").brokers == "c:2"
    for wrong in ("a:b", "a:99999", f"ann:{SECRET}@a:1", "a b"):
        with pytest.raises(UserError, match=r"^--brokers: write HOST:PORT, or several with commas between$"):
            configure("", wrong)


@pytest.mark.parametrize("listening", [False, True])
def test_closed_or_silent_port_is_one_line(monkeypatch, capfd, listening):
    monkeypatch.setattr("isoup.pipelines.runtime.kafka.cluster.CONNECT_SECONDS", 0.5)
    with closing(socket.socket()) as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(UserError, match=f"at {address}: .*{'no answer' if listening else 'refused'}$"):
            Cluster(address).connect()
    assert capfd.readouterr().err == ""
