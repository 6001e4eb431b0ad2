"""`/healthz` and `/readyz`, for probes. They are served by the event loop, and so stop if it hangs."""

import os
from collections.abc import Callable

from aiohttp import web

from isoup.learners.errors import UserError


async def serve_health(host: str, port: int, waiting_for: Callable[[], str | None]) -> str:
    """Start the server and return its URL. Port 0 takes any free one."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def ready(_: web.Request) -> web.Response:
        reason = waiting_for()
        return web.Response(
            status=503 if reason else 200, text=f"waiting for {reason}\n" if reason else "ready\n"
        )

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(
            f"cannot listen on {host}:{port}: {cause}; change --health-port or --health-host"
        ) from None
    return f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
