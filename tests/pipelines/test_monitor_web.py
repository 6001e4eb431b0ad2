import re
import shutil
import socket
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect, sync_playwright

from isoup.learners.settings import Task
from isoup.pipelines.monitor.web import serve
from isoup.pipelines.runtime.kafka.topics import ensure_topics
from tests.fixtures.kafka import produce
from tests.fixtures.reports import AWKWARD, make_reports

pytestmark = pytest.mark.kafka
expect.set_options(timeout=20_000)
fetch = build_opener(ProxyHandler({})).open


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def monitor(start, cluster, stream):
    command = start("monitor", "--stream", stream.name, "--brokers", cluster.brokers, "--web", "--port", 0)
    command.url = re.search(r"http://127\.0\.0\.1:\d+/", command.expect("The monitor is at"))[0]
    return command


@pytest.fixture
def page(browser, monitor):
    """The test fails if the page logs an error or asks another server for anything."""
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Failed to load" in line.text or errors.append(line.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(monitor.url)
    yield page
    page.close()
    assert errors == []
    assert set(requests) == {monitor.url, f"{monitor.url}status"}


def test_page_follows_a_stream_from_before_it_exists(page, monitor, cluster, stream):
    expect(page.locator("#state")).to_have_text("waiting")
    ensure_topics(cluster, stream, 2)
    first, second = make_reports(0), make_reports(1, rows=150)
    first[3]["drift"] = [{"offset": 345}]
    produce(cluster, stream.metrics, first[:2], partition=0)
    dots = page.locator("#measures [data-name=f1_micro] circle")
    expect(dots).to_have_count(2)

    produce(cluster, stream.metrics, first[2:], partition=0)
    produce(cluster, stream.metrics, second, partition=1)
    expect(page.locator("#counts")).to_contain_text("labelled650")
    expect(dots).to_have_count(5)
    expect(page.locator("#measures .drift title")).to_have_text("drift at offset 345")
    assert page.locator("#weakest td").first.text_content() == AWKWARD
    assert page.locator("img").count() == 0

    page.select_option("#partition", "1")
    expect(dots).to_have_count(2)
    expect(page.locator("#tiles")).to_contain_text(f"total{second[-1]['total']['measures']['f1_micro']:.3f}")
    page.get_by_label("f1_micro").uncheck()
    expect(dots).to_have_count(0)
    assert b'isoup_records_total{kind="labelled",partition="1"' in fetch(f"{monitor.url}metrics").read()

    monitor.process.terminate()
    expect(page.locator("#state")).to_have_text("disconnected")


def test_page_shows_regression(page, cluster, stream):
    ensure_topics(cluster, stream)
    produce(cluster, stream.metrics, make_reports(task=Task.REGRESSION))
    expect(page.locator("#measures [data-name=rmse] circle")).to_have_count(5)
    expect(page.locator("#weakest")).to_contain_text("relative_mae")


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
