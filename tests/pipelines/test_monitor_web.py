"""The monitor's process and page, with real Kafka and real workers."""

import json
import re
import socket
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from isoup.pipelines.monitor.web import serve
from isoup.pipelines.runtime.kafka.topics import ensure_topics
from tests.fixtures.browser import DESKTOP, PHONE
from tests.fixtures.kafka import create_topic, produce
from tests.fixtures.reports import AWKWARD, make_reports

pytestmark = pytest.mark.kafka
fetch = build_opener(ProxyHandler({})).open


@pytest.fixture
def monitor(start, cluster, stream):
    command = start("monitor", "--stream", stream.name, "--brokers", cluster.brokers, "--web", "--port", 0)
    command.url = re.search(r"http://127\.0\.0\.1:\d+/", command.expect("The monitor is at"))[0]
    return command


def at_both_widths(page, selector, pattern):
    for size in (DESKTOP, PHONE):
        page.set_viewport_size(size)
        expect(page.locator(selector)).to_contain_text(re.compile(pattern))
        expect(page.locator(selector)).to_be_visible()


@pytest.mark.parametrize("page", [PHONE], indirect=True, ids=["both"])
def test_a_new_users_mistakes_are_each_named(page, monitor, cluster, stream, start_worker, isoup):
    page.goto(monitor.url)
    at_both_widths(page, "#summary", f"The cluster has no stream named {stream.name}")
    ensure_topics(cluster, stream)
    at_both_widths(page, "#summary", "No worker is running")
    mistyped = isoup(
        "monitor", "--stream", stream.name[:-1], "--brokers", cluster.brokers, "--once", "--json"
    )
    assert f"Its streams: {stream.name}" in json.loads(mistyped.stdout)["summary"]

    create_topic(cluster, source := f"{stream.name}-tickets", 2)
    worker = start_worker("--input-topic", source).ready()
    at_both_widths(page, "#summary", "A worker is ready .* no input has come")

    tickets = [{"id": number, "subject": "Printer jams"} for number in range(5000)]
    produce(cluster, source, tickets)
    at_both_widths(page, "#counts", "rejected5,000")
    at_both_widths(page, "#summary", "is not working: most of its input is rejected")
    at_both_widths(page, "#warnings", "--text-field.*isoup worker --help lists the field options")
    expect(page.locator("#state")).to_have_text("failing")
    assert b'isoup_warning{code="mostly_rejected",stream="%b"} 1.0' % stream.name.encode() in metrics(monitor)

    worker.terminate()
    produce(cluster, source, tickets)
    at_both_widths(
        page, "#summary", "no worker is running, and its last report was .* ago. 5,000 records are"
    )
    at_both_widths(page, "#warnings", "start isoup worker --stream")
    at_both_widths(page, "#state", "stopped|stale")
    at_both_widths(page, "#old", r"The figures below are from \d\d:\d\d:\d\d")
    expect(page.locator("#tiles")).to_contain_text("Lag5,000")
    expect(page.locator("#partitions [data-column=lag]")).to_have_text("5,000")
    expect(page.locator("#lag circle title").last).to_contain_text(": 5K")


def metrics(monitor):
    return fetch(f"{monitor.url}metrics").read()


@pytest.mark.parametrize("page", [DESKTOP], indirect=True, ids=["desktop"])
def test_page_follows_a_stream_from_before_it_exists(page, monitor, cluster, stream):
    page.goto(monitor.url)
    expect(page.locator("#state")).to_have_text("waiting")
    ensure_topics(cluster, stream, 2)
    first, second = make_reports(0), make_reports(1, rows=150)
    produce(cluster, stream.metrics, first[:2], partition=0)
    dots = page.locator("#measures [data-name=f1_micro] circle")
    expect(dots).to_have_count(2)

    produce(cluster, stream.metrics, first[2:], partition=0)
    produce(cluster, stream.metrics, second, partition=1)
    expect(page.locator("#counts")).to_contain_text("labelled650")
    expect(dots).to_have_count(5)
    assert page.locator("#labels td").first.text_content() == AWKWARD
    assert page.locator("img").count() == 0
    page.get_by_label("f1_micro").uncheck()
    expect(dots).to_have_count(0)
    assert b'isoup_records_total{kind="labelled",partition="1"' in metrics(monitor)

    monitor.process.terminate()
    expect(page.locator("#state")).to_have_text("disconnected")


@pytest.mark.parametrize(
    ("path", "host", "code"),
    [("nothing", "localhost:1", 404), ("status", "localhost", 503), ("", "other.test", 403)],
)
def test_server_refuses_unknown_paths_and_on_loopback_other_host_names(path, host, code):
    with serve("127.0.0.1", 0) as server:
        assert fetch(f"{server.url}healthz").status == 200
        with pytest.raises(HTTPError, match=str(code)):
            fetch(Request(server.url + path, headers={"Host": host}))


def test_taken_port_is_one_line(isoup, cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = isoup(
            "monitor", "--stream", "s", "--brokers", cluster.brokers, "--web", "--port", port, status=2
        )
    assert result.stderr == f"isoup: cannot listen on 127.0.0.1:{port}: Address already in use\n"
