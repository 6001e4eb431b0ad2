"""Fuzzes the snapshot loader: `python -m fuzz.snapshot_loader -max_total_time=60` (needs atheris).

It changes a state partition's progress record, manifest or a chunk. A task must then open, or refuse with one
short line. If it opens from a changed snapshot, its state must be the one that was saved.
"""

import sys
from copy import deepcopy

import atheris

with atheris.instrument_imports(include=["isoup.pipelines.runtime"]):
    from isoup.learners.arrays import pack
    from isoup.learners.errors import UserError
    from isoup.pipelines.runtime.task import Task
    from tests.fixtures.driver import Driver, tickets

driver = Driver().feed(tickets(30)).run()
driver.stop()
clean = driver.log


def reopen(agent: str) -> bytes:
    task = driver.task(agent)
    return pack(driver.open(Task(task.agent, 0, driver.log, task.turn)).stage.state())


def one_case(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    agent = source.PickValueInList(["learn", "metrics"])
    driver.log = deepcopy(clean)
    messages = driver.log.messages[driver.stream.state(agent), 0]
    manifest = len(messages) - 1 - driver.task(agent).progress.snapshot.chunks
    index = source.PickValueInList(
        [-1, -1, manifest, manifest, source.ConsumeIntInRange(manifest, len(messages) - 1)]
    )
    value = messages[index].value
    start, cut = source.ConsumeIntInRange(0, len(value)), source.ConsumeIntInRange(0, 30)
    messages[index] = messages[index]._replace(
        value=value[:start] + source.ConsumeBytes(60) + value[start + cut :]
    )
    try:
        state = reopen(agent)
    except UserError as error:
        assert len(str(error)) < 500
        assert "\n" not in str(error)
    else:
        assert state == saved[agent]


saved = {agent: reopen(agent) for agent in ("learn", "metrics")}

if __name__ == "__main__":
    atheris.Setup(sys.argv, one_case)
    atheris.Fuzz()
