"""The HTTP side: two paths, and a cause in JSON for every refusal."""

import asyncio
import ipaddress
import signal
from collections.abc import Callable
from http import HTTPStatus

import orjson
from aiohttp import web

from isoup.learners.errors import UserError
from isoup.pipelines.serving.answers import Answerer, TooManyRecords
from isoup.producers.record import MAX_BYTES, BadRecord

BODY_SECONDS = 10
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
LOCAL_NAMES = {"localhost", "127.0.0.1", "::1"}


def reply(body: bytes, status: int = HTTPStatus.OK, **headers: str) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json", headers=HEADERS | headers)


def refusal(status: HTTPStatus, cause: str, **headers: str) -> web.Response:
    return reply(orjson.dumps({"error": cause}), status, **headers)


class Server:
    """`behind` gives the seconds of a stream that the model may lack."""

    def __init__(self, answerer: Callable[[], Answerer], behind: Callable[[], float] | None = None) -> None:
        self.answerer, self.behind = answerer, behind
        self.names: set[str] = set()  # that it answers to; any, if empty

    async def handle(self, request: web.BaseRequest) -> web.Response:
        # A page elsewhere could point a name of its own at 127.0.0.1 and so read our answers.
        if self.names and host_name(request.headers.get("Host", "localhost")) not in self.names:
            return refusal(HTTPStatus.FORBIDDEN, "on loopback, the server answers only to localhost")
        if request.path in ("/healthz", "/readyz"):
            age = {"seconds_behind": round(self.behind(), 1)} if self.behind else {}
            return reply(orjson.dumps({"status": "ok", **age}))
        if request.path != "/predict":
            return refusal(HTTPStatus.NOT_FOUND, "the paths are /predict and /healthz")
        if request.method != "POST":
            return refusal(HTTPStatus.METHOD_NOT_ALLOWED, "POST a record, or a list of them", Allow="POST")
        try:
            return reply(await self.answerer().answer(await read(request)))
        except (web.HTTPRequestEntityTooLarge, TooManyRecords) as error:
            cause = str(error) if isinstance(error, BadRecord) else f"the limit is {MAX_BYTES:,} bytes"
            return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)
        except BadRecord as reason:
            return refusal(HTTPStatus.BAD_REQUEST, str(reason))
        except web.RequestPayloadError:
            return refusal(HTTPStatus.BAD_REQUEST, "the body is not in its Content-Encoding")
        except TimeoutError:
            return refusal(HTTPStatus.REQUEST_TIMEOUT, f"the body did not come within {BODY_SECONDS} s")

    async def run(self, host: str, port: int, announce: Callable[[str], None]) -> None:
        """Until SIGTERM or Ctrl-C, after which the requests in hand are still answered."""
        stop, runner = (
            asyncio.Event(),
            web.ServerRunner(web.Server(self.handle, access_log=None), shutdown_timeout=5),
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise UserError(f"cannot listen on {host}:{port}: {error.strerror}") from None
            address, port = runner.addresses[0][:2]
            if ipaddress.ip_address(address).is_loopback:
                self.names = {*LOCAL_NAMES, host.lower()}
            announce(f"http://{f'[{host}]' if ':' in host else host}:{port}")
            await stop.wait()
        finally:
            await runner.cleanup()


def host_name(header: str) -> str:
    name, colon, port = header.rpartition(":")
    return (name if colon and port.isdecimal() else header).strip("[]").lower()


async def read(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BYTES, 0)
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    async with asyncio.timeout(BODY_SECONDS):
        body = await request.read()
    if len(body) > MAX_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BYTES, 0)
    return body
