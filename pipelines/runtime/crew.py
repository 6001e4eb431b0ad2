"""A crew: one agent's tasks in this worker, through rebalances and faults."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Collection
from functools import partial

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.agents import AnyAgent, RouteAgent
from isoup.pipelines.runtime.lease import Lease, Terms
from isoup.pipelines.runtime.log import Interrupted, Place
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.routing.task import RouteTask
from isoup.pipelines.runtime.task import Task
from isoup.pipelines.runtime.writer import task_writer

ROOM_BYTES = 16 << 20  # of fetched records, over all tasks; they take turns at it, as large steps are cheaper
TASK_ROOM_BYTES = 4 << 20
# A fetch and a commit cost the worker and the broker CPU time, however small they are. So an agent that keeps
# up pauses between fetches. `learn` pauses less than `route`, and so is ready for each of its commits.
PAUSE_SECONDS = {"route": 0.06, "learn": 0.05, "metrics": 0.25}
FETCH_SECONDS = 0.002  # of the least pause, for each task
COMMIT_SECONDS = 0.008  # and for each that got records
FAULT_SECONDS = 300  # a partition that keeps failing for this long ends the worker
MIN_FAULTS = 5

logger = logging.getLogger(__name__)


class Crew:
    def __init__(
        self,
        agent: AnyAgent,
        reader: KafkaReader,
        fail: Callable[[Exception], None],
        admit: Callable[[str, int], None],
    ) -> None:
        """`admit` raises if the worker cannot run so many tasks of an agent."""
        self.agent, self.reader, self.fail, self.admit = agent, reader, fail, admit
        self.leases: dict[int, Lease] = {}
        self.assigned = False
        self.wake: Callable[[bool], object] = lambda _: None  # the consumer sets these two
        self.rejoin: Callable[[], object] = lambda: None
        self._turn = threading.Semaphore(min(os.cpu_count() or 1, 4))  # bounds the memory of stages at work
        self._faults: dict[int, list[float]] = {}  # times, since the partition last made progress
        self._lock = threading.Lock()
        self._stopping = False

    @property
    def ready(self) -> bool:
        return self.assigned and all(lease.inboxes for lease in self.leases.values())

    @property
    def offsets(self) -> dict[Place, int]:
        """The next offset of each input partition, as committed with its outputs."""
        opened = (lease for lease in self.leases.values() if lease.opened_at)
        return {place: offset for lease in opened for place, offset in lease.task.offsets.items()}

    @property
    def room(self) -> float:
        """The bytes that may yet be fetched. A lone task has its inboxes to bound them."""
        held = sum(lease.nbytes for lease in self.leases.values() if lease.inboxes)
        return ROOM_BYTES - held if len(self.leases) > 1 else math.inf

    def pause(self, busy: int) -> float:
        """Before the next fetch, after one that brought all the records of so many partitions."""
        own = PAUSE_SECONDS.get(self.agent.name, 0.0)  # those with none go at the pace of `learn`
        commits = min(busy, len(self.leases)) if own else 0
        return max(own, len(self.leases) * FETCH_SECONDS + commits * COMMIT_SECONDS)

    def assign(self, places: Collection[Place]) -> None:
        """Open the tasks side by side. Those of partitions that came back may keep their state."""
        agent, routes = self.agent, isinstance(self.agent, RouteAgent)
        partitions = sorted({RouteTask.partition if routes else partition for _, partition in places})
        try:
            self.admit(agent.name, len(partitions))
        except UserError as error:
            self.fail(error)
            return
        room = min(ROOM_BYTES, TASK_ROOM_BYTES * (len(places) if routes else 1))
        leases = {}
        for partition in partitions:
            old = self.leases.get(partition)
            task = old.task if old and old.sound else self._new_task(partition)
            writer = partial(task_writer, self.reader, agent, partition)
            leases[partition] = Lease(task, Terms(writer, room, self.wake, self._failed))
        with self._lock:
            if not self._stopping:
                for source in agent.sources:
                    own = sorted(partition for topic, partition in places if topic == source)
                    logger.info(f"{agent.name} has partitions {own} of {source}")
                self.leases, self.assigned = leases, True
                for lease in leases.values():
                    lease.start()

    def _new_task(self, partition: int) -> Task | RouteTask:
        if isinstance(self.agent, RouteAgent):
            return RouteTask(self.agent, self.reader, self._turn, partial(task_writer, self.reader))
        return Task(self.agent, partition, self.reader, self._turn)

    def release(self, final: bool = False) -> None:
        """Wait for the steps in hand, and for opens in flight: a late one would fence the next owner."""
        with self._lock:
            self.assigned = False
            self._stopping |= final
            for lease in self.leases.values():
                lease.end(self._stopping)
        for lease in self.leases.values():
            lease.join()

    def _failed(self, lease: Lease, error: Exception) -> None:
        name, partition = lease.task.name, lease.task.partition
        if not isinstance(error, Interrupted):
            self.fail(UserError(f"{name}: {error}") if isinstance(error, UserError) else error)
            return
        now, faults = time.monotonic(), self._faults.setdefault(partition, [])
        moved = lease.opened_at and lease.task.offsets != lease.opened_at
        if moved or (faults and now - faults[-1] > FAULT_SECONDS):
            faults.clear()
        faults.append(now)
        if len(faults) >= MIN_FAULTS and now - faults[0] > FAULT_SECONDS:
            self.fail(UserError(f"{name} failed {len(faults)} times in a row: {error}"))
        elif self.assigned:
            if len(faults) == 1:
                logger.warning(f"{name} goes back to its last commit: {error}")
            time.sleep(min(0.25 * (len(faults) - 1), 2))
            self.rejoin()  # opening it again here might fence a rightful owner
