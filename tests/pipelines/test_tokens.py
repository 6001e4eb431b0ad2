"""Signing in with tokens that expire: by OIDC to real Kafka, and to MSK as far as can be done without it."""

import asyncio
import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from aiokafka.errors import KafkaConnectionError

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions
from isoup.pipelines.runtime import fetching
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.local.process import free_port
from tests.fixtures.kafka import create_topic, produce, read_json, wait_until

SECRET, LIFE = "hunter2", 4
OAUTH = "org.apache.kafka.common.security.oauthbearer"
STYLES = {
    "librdkafka": "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=app\n"
    f"sasl.oauthbearer.client.secret={SECRET}\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.extensions=pool=p1",
    "java": f"sasl.login.callback.handler.class={OAUTH}.OAuthBearerLoginCallbackHandler\n"
    f"sasl.jaas.config={OAUTH}.OAuthBearerLoginModule required "
    f"clientId='app' clientSecret='{SECRET}' scope='kafka' extension_pool='p1';",
}


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        right = (
            self.headers["Authorization"] == f"Basic {base64.b64encode(f'app:{SECRET}'.encode()).decode()}"
        )
        right &= form == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
        self.send_response(503 if self.server.away else 200 if right else 401)
        self.end_headers()
        parts = {"alg": "none"}, {"sub": "app", "iat": int(time.time()) - 1, "exp": int(time.time()) + LIFE}
        token = "".join(
            base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
        )
        self.wfile.write(json.dumps({"access_token": token, "expires_in": LIFE}).encode())
        self.server.issued += not self.server.away

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.away, server.issued = False, 0
        server.properties = (
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n"
            f"sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:{server.server_port}/token\n"
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def configure(tmp_path):
    def cluster(text, brokers="unused"):
        (tmp_path / "client.properties").write_text(text)
        return ClusterOptions(brokers, tmp_path / "client.properties").cluster()

    return cluster


def tokens_of(cluster):
    """What each client library would send."""
    provider = cluster.aiokafka()["sasl_oauth_token_provider"]
    return cluster.confluent()["oauth_cb"]("")[0], asyncio.run(provider.token()), provider.extensions()


@pytest.mark.parametrize("style", STYLES)
def test_both_libraries_share_one_token(issuer, configure, style):
    first, second, extensions = tokens_of(configure(issuer.properties + STYLES[style]))
    assert (first, extensions, issuer.issued) == (second, {"pool": "p1"}, 1)


def test_a_wrong_secret_is_named_and_not_shown(issuer, configure):
    with pytest.raises(UserError, match="HTTP 401; check the client's id, secret") as refusal:
        configure(issuer.properties + STYLES["java"].replace(SECRET, "wrong-one")).connect()
    assert "wrong-one" not in str(refusal.value)


@pytest.mark.parametrize(
    "login",
    [
        "sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;\n"
        "sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        "sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n"
        f"sasl.mechanism=OAUTHBEARER\nsasl.jaas.config={OAUTH}.OAuthBearerLoginModule required;",
    ],
)
def test_msk_gets_a_signed_address_for_its_region_anew_before_it_expires(
    configure, monkeypatch, tmp_path, login
):
    made_up = {"ACCESS_KEY_ID": "MADEUP", "SECRET_ACCESS_KEY": "made-up", "EC2_METADATA_DISABLED": "true"}
    for name, value in (
        made_up | dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), tmp_path / "none")
    ).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    cluster = configure(
        f"security.protocol=SASL_SSL\n{login}", "b-1.demo.c2.kafka.eu-west-1.amazonaws.com:9098"
    )
    assert cluster.confluent()["sasl.mechanism"] == cluster.aiokafka()["sasl_mechanism"] == "OAUTHBEARER"

    def signed():
        first, second, _ = tokens_of(cluster)
        assert first == second
        return parse_qs(urlsplit(base64.urlsafe_b64decode(first + "==").decode()).query)

    assert signed()["Action"] == ["kafka-cluster:Connect"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ROTATED")
    assert signed()["X-Amz-Credential"][0].split("/")[::2] == ["MADEUP", "eu-west-1", "aws4_request"]
    later = time.time() + 500
    monkeypatch.setattr(time, "time", lambda: later)
    assert signed()["X-Amz-Credential"][0].startswith("ROTATED/")


async def sign_in_as_a_consumer(port, connections_max_idle_ms, **settings):
    await fetching.Connection("127.0.0.1", port, **settings).connect()


@pytest.mark.kafka
@pytest.mark.slow
def test_a_worker_outlives_its_tokens_and_an_outage_of_their_issuer(
    issuer, configure, start_worker, stream, tmp_path
):
    broker, port = LocalBroker(), free_port()
    listeners = f"PLAINTEXT://{broker.address},SASL_PLAINTEXT://127.0.0.1:{port}"
    sasl, login = "SASL_PLAINTEXT", f"{OAUTH}.OAuthBearerLoginModule required;"
    broker.properties = {
        "listeners": f"{listeners},CONTROLLER://127.0.0.1:{broker.controller_port}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": f"PLAINTEXT:PLAINTEXT,{sasl}:{sasl},CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": login,
        "connections.max.reauth.ms": 60_000,  # so a connection ends with its token
    }
    with broker:
        create_topic(broker.cluster, "tickets")
        cluster = configure(issuer.properties + STYLES["java"], f"127.0.0.1:{port}")
        worker = start_worker(
            "--kafka-config", tmp_path / "client.properties", "--input-topic", "tickets", cluster=cluster
        ).ready()

        def answer(number):
            produce(
                broker.cluster, "tickets", [{"id": number, "text": "printer on fire", "labels": ["hardware"]}]
            )
            return [labelset["id"] for labelset in read_json(broker.cluster, stream.labelsets, number, 120)]

        assert answer(1) == ["1"]
        issued = issuer.issued
        wait_until(lambda: issuer.issued > issued + 2)
        assert answer(2) == ["1", "2"]
        settings = cluster.aiokafka()
        issuer.away = True
        worker.logged("cannot get a token")
        time.sleep(LIFE)
        with pytest.raises(KafkaConnectionError, match="refused the token"):  # which aiokafka tries again
            asyncio.run(sign_in_as_a_consumer(port, **settings))
        issuer.away = False
        assert answer(3) == ["1", "2", "3"]
        worker.terminate()
        assert SECRET not in worker.output()
