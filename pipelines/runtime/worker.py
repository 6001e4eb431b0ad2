"""The worker: several agents in one process, until it is stopped or cannot go on."""

import asyncio
import gc
import logging
import signal
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from isoup.pipelines.runtime import files
from isoup.pipelines.runtime.agents import AnyAgent
from isoup.pipelines.runtime.crew import Crew
from isoup.pipelines.runtime.faust_app import AgentApp
from isoup.pipelines.runtime.health import serve_health
from isoup.pipelines.runtime.kafka.admin import count_brokers
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.watchdog import Watchdog

STOP_SECONDS = 25  # for the last snapshots; Kubernetes allows 30
HASTY_STOP_SECONDS = 3  # after a failure, or with Kafka away

logger = logging.getLogger(__name__)


class Worker:
    """`run` leaves threads behind, so the process must end after it, by `os._exit`."""

    def __init__(self, reader: KafkaReader, agents: Sequence[AnyAgent]) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(ThreadPoolExecutor(32))
        self._file_limit, self._brokers = files.raise_limit(), count_brokers(reader.admin)
        self._tasks: dict[str, int] = {}
        self.crews = [Crew(agent, reader, self.fail, self._admit) for agent in agents]
        self.watchdog = Watchdog(self.crews, reader)
        self._apps: list[AgentApp] = []
        self._error: Exception | None = None
        self._ending = asyncio.Event()

    def run(self, host: str, port: int, prepare: Callable[[], None]) -> None:
        """`prepare` runs before the groups are joined, so that it holds up no other worker."""
        asyncio.set_event_loop(self.loop)
        self.loop.run_until_complete(self._serve(host, port, prepare))
        if self._error:
            raise self._error

    def fail(self, error: Exception) -> None:
        """From any thread. The first cause is the one reported."""
        self._error = self._error or error
        self.loop.call_soon_threadsafe(self._ending.set)

    def _admit(self, agent: str, tasks: int) -> None:
        self._tasks[agent] = tasks
        files.check_limit(self._file_limit, sum(self._tasks.values()), self._brokers)

    def waiting_for(self) -> str | None:
        if self._ending.is_set():
            return "the stop"
        if not self.watchdog.reachable:
            return "Kafka"
        return ", ".join(crew.agent.name for crew in self.crews if not crew.ready) or None

    async def _serve(self, host: str, port: int, prepare: Callable[[], None]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            self.loop.add_signal_handler(number, self._ending.set)
        logger.info(f"health at {await serve_health(host, port, self.waiting_for)}/healthz and /readyz")
        work = asyncio.create_task(self._guard(self._work(prepare)))
        await self._ending.wait()
        work.cancel()
        for number in (signal.SIGTERM, signal.SIGINT):  # a second signal does not wait
            self.loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        patience = STOP_SECONDS if self.watchdog.reachable and not self._error else HASTY_STOP_SECONDS
        finishing = asyncio.gather(*(app.finish() for app in self._apps), return_exceptions=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(finishing, patience)
            logger.info("stopped")

    async def _guard(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self.fail(error)
        except asyncio.CancelledError:  # a call into a consumer ends so if that has died
            if not self._ending.is_set():
                causes = (app.crash_reason for app in self._apps if app.crash_reason)
                self.fail(RuntimeError(f"a consumer stopped: {next(causes, None)!r}"))

    async def _work(self, prepare: Callable[[], None]) -> None:
        await asyncio.to_thread(prepare)
        self._apps = [AgentApp(crew) for crew in self.crews]
        gc.freeze()  # the collector would only search the libraries in vain
        supervisors = (app.supervise() for app in self._apps)
        await asyncio.gather(*supervisors, asyncio.to_thread(self.watchdog.run), self._announce())

    async def _announce(self) -> None:
        while self.waiting_for():
            await asyncio.sleep(0.02)
        logger.info("ready")
