"""Real `isoup serve` processes."""

import gzip
import json
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

from isoup.pipelines.runtime.kafka.local.process import Child
from tests.fixtures.kafka import create_topic, produce, read, wait_until

FIELDS = [
    "--id-field",
    "no",
    "--text-field",
    "mail.subject",
    "--feature-field",
    "plan",
    "--labels-field",
    "tags",
]
TOPICS = {"hardware": "the printer jams", "account": "my password expired"}


def ticket(number, tag, subject=None):
    return {"no": number, "mail": {"subject": subject or TOPICS[tag]}, "plan": "pro", "tags": [tag]}


HISTORY = [ticket(number, [*TOPICS][number % 3 > 0]) for number in range(200)]


@contextmanager
def serving(log, *arguments):
    """Gives a function that makes a request, and returns its status and JSON."""
    child = Child([sys.executable, "-m", "isoup", "serve", *map(str, arguments), "--port", "0"], log)

    def started():
        assert child.running, child.output()
        return re.search(r"http://127\.0\.0\.1:(\d+)/predict", child.output())

    def ask(body=None, path="/predict", method="POST", **headers):
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request(
                method, path, json.dumps(body) if isinstance(body, dict | list) else body, headers
            )
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read())

    try:
        port = int(wait_until(started, 200)[1])
        yield ask
        child.process.send_signal(signal.SIGTERM)
        assert child.process.wait(20) == 0
        assert "Traceback" not in child.output()
    finally:
        child.stop()


@pytest.fixture(scope="module")
def folder(isoup, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    (folder / "old.json").write_text(json.dumps(HISTORY))
    isoup("evaluate", "old.json", *FIELDS, "--save", "tags.model", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def ask(folder):
    with serving(folder / "serve.log", folder / "tags.model") as ask:
        yield ask


def test_it_gives_the_answers_of_predict_and_learns_nothing(ask, folder, command):
    new = [ticket(1, "account", "printer"), ticket(1, "hardware", "password"), ticket(2, "new", "unheard of")]
    (folder / "new.json").write_text(json.dumps(new))
    lines = command("predict", folder / "tags.model", folder / "new.json").out.splitlines()
    answers = [{key: json.loads(line)[key] for key in ("labels", "scores")} for line in lines]
    assert [answer["labels"] for answer in answers[:2]] == [["hardware"], ["account"]]
    assert ask(new * 300) == (200, answers * 300)
    with ThreadPoolExecutor(8) as clients:
        assert [answer for _, answer in clients.map(ask, new * 30)] == answers * 30
    assert ask({"mail": {"subject": "printer"}, "plan": "pro"}) == (200, answers[0])
    assert ask([]) == (200, [])
    assert ask(path="/healthz", method="GET") == (200, {"status": "ok"})


@pytest.mark.parametrize(
    ("body", "details", "status", "cause"),
    [
        (b"{", {}, 400, "not valid JSON"),
        (b"", {}, 400, "not valid JSON"),
        (b"null", {}, 400, "must be an object"),
        (b"[" * 5000, {}, 400, "not valid JSON"),
        ({"body": "t"}, {}, 400, "no 'mail.subject' or 'plan'"),
        ([{"plan": "pro"}, {"plan": 1e31}], {}, 400, "record 1: feature 'plan' is beyond"),
        ([{"plan": "pro"}] * 1001, {}, 413, "limit is 1,000"),
        (None, {"Content-Length": "1000001"}, 413, "1,000,000 bytes"),
        (gzip.compress(b" " * 50_000_000), {"Content-Encoding": "gzip"}, 413, "1,000,000 bytes"),
        (b"plain", {"Content-Encoding": "gzip"}, 400, "Content-Encoding"),
        (None, {"method": "GET"}, 405, "POST"),
        (None, {"path": "/other"}, 404, "/predict"),
        ({"plan": "pro"}, {"Host": "elsewhere.example"}, 403, "localhost"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_its_cause(ask, body, details, status, cause):
    code, answer = ask(body, **details)
    assert code == status
    assert cause in answer["error"]


@pytest.mark.kafka
def test_it_follows_a_stream_and_an_export_keeps_the_streams_options(
    cluster, stream, start_worker, command, tmp_path
):
    create_topic(cluster, tickets := f"tickets-{stream.name}")
    produce(cluster, tickets, HISTORY)
    start_worker("--input-topic", tickets, *FIELDS).ready()
    read(cluster, stream.labelsets, len(HISTORY))
    where, question = (
        ["--stream", stream.name, "--brokers", cluster.brokers],
        {"mail": {"subject": "lost parcel"}},
    )
    with serving(tmp_path / "serve.log", *where) as ask:
        assert ask({"mail": {"subject": "printer jams"}})[1]["labels"] == ["hardware"]
        produce(cluster, tickets, [ticket(number, "delivery", "lost parcel") for number in range(200, 260)])
        read(cluster, stream.labelsets, 260)
        committed = time.monotonic()
        command("model", "export", *where, "-o", "now.model")
        (tmp_path / "new.csv").write_text("mail.subject\nlost parcel\n")
        exported = json.loads(command("predict", "now.model", "new.csv").out)
        assert exported["labels"] == ["delivery"]
        wait_until(
            lambda: ask(question)[1]["scores"] == exported["scores"], committed + 10 - time.monotonic()
        )


@pytest.mark.kafka
def test_a_warm_start_brings_its_field_options_to_a_topic(cluster, stream, start_worker, folder, ask):
    create_topic(cluster, tickets := f"tickets-{stream.name}")
    produce(cluster, tickets, [question := {"no": 7, "mail": {"subject": "printer"}, "plan": "pro"}])
    start_worker("--input-topic", tickets, "--warm-start", folder / "tags.model")
    (prediction,) = [json.loads(message.value()) for message in read(cluster, stream.predictions, 1)]
    assert (prediction["id"], prediction["scores"]) == ("7", ask(question)[1]["scores"])
