"""Serves the latest status: as a page, as JSON and as Prometheus metrics."""

import base64
import hashlib
import ipaddress
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qsl

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from isoup.learners.errors import UserError
from isoup.pipelines.monitor.diagnosis import badge, is_old
from isoup.pipelines.monitor.prometheus import exposition
from isoup.pipelines.monitor.status import Status, with_views
from isoup.pipelines.monitor.tiles import tiles

TEXT = "text/plain; charset=utf-8"


def build_page() -> tuple[bytes, str]:
    """The page with its style and script inside, and a content security policy that allows only those."""
    names = ("page.html", "page.css", "chart.js", "page.js")
    html, style, *scripts = (files(__package__).joinpath(name).read_text(encoding="utf-8") for name in names)
    script = "\n".join(scripts)
    page = html.replace("<style>", f"<style>{style}").replace("<script>", f"<script>{script}")
    style, script = (base64.b64encode(hashlib.sha256(x.encode()).digest()).decode() for x in (style, script))
    sources = f"style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; img-src data:"
    return page.encode(), f"default-src 'none'; {sources}"


class Server(ThreadingHTTPServer):
    status: Status | None = None

    def __init__(self, host: str, port: int) -> None:
        super().__init__((host, port), Handler)
        self.page, self.policy = build_page()
        self.url = f"http://{host}:{self.server_port}/"
        self.loopback = ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback
        self.names = {"localhost", "127.0.0.1", "[::1]", host.lower()}

    def answer(self, path: str, query: dict[str, str], host: str) -> tuple[HTTPStatus, str, bytes]:
        # A page elsewhere could point a name of its own at 127.0.0.1 and so read ours.
        if self.loopback and re.sub(r":\d+$", "", host.lower()) not in self.names:
            return HTTPStatus.FORBIDDEN, TEXT, b"On loopback, the monitor answers only to localhost.\n"
        if path == "/":
            return HTTPStatus.OK, "text/html; charset=utf-8", self.page
        if path == "/healthz":
            return HTTPStatus.OK, TEXT, b"ok\n"
        if path not in ("/status", "/labels", "/metrics"):
            return HTTPStatus.NOT_FOUND, TEXT, b"Not found.\n"
        if (status := self.status) is None:
            return HTTPStatus.SERVICE_UNAVAILABLE, TEXT, b"Starting.\n"
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, exposition(status)
        content = label_table(status, query) if path == "/labels" else for_page(status)
        return HTTPStatus.OK, "application/json", orjson.dumps(content)


def for_page(status: Status) -> Status:
    def shown(view: Status) -> Status:
        series = {key: value for key, value in view.items() if key != "labels"}
        return series | {"tiles": [tile._asdict() for tile in tiles(view)]}

    return with_views(status, shown) | {"badge": badge(status), "old": is_old(status)}


def label_table(status: Status, query: dict[str, str]) -> Status | None:
    by_number = {str(view["partition"]): view for view in status["partitions"]}
    if not (view := by_number.get(query.get("partition", ""), status["merged"])):
        return None
    limit = int(query["limit"]) if re.fullmatch(r"[0-9]{1,6}", query.get("limit", "")) else 20
    return view["labels"].select(
        query.get("search", ""), query.get("sort", ""), "ascending" not in query, limit
    )


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        code, kind, body = self.server.answer(path, dict(parse_qsl(query)), self.headers.get("Host", ""))
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # a tab was closed
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve(host: str, port: int) -> Iterator[Server]:
    try:
        server = Server(host, port)
    except OSError as error:
        raise UserError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
