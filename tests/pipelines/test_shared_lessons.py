"""Partitions that share their lessons, through faults."""

import contextlib
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoup.learners.arrays import pack
from isoup.learners.errors import UserError
from isoup.pipelines.runtime.export import ModelFollower
from isoup.pipelines.runtime.log import Identity, Interrupted
from isoup.pipelines.runtime.task import Task
from isoup.producers.partitioning import partition_for
from tests.fixtures import faults
from tests.fixtures.driver import Driver, tickets
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import Probe, load

LESSONS = "s.lessons"
EVENTS = ["step", "step", "idle", "save", "before", "after", "crash", "rebalance", "compact", "follow"]


def sharing(partitions=3, rows=150):
    driver = Driver(partitions, shares=True)
    for record in tickets(rows):
        driver.feed([record], partition_for(record["id"], partitions))
    return driver


def model_of(task):
    return pack(task.stage.prequential.model.state())


def taught_to(driver, partition):
    others = (number for number in range(driver.log.count) if number != partition)
    return sum(
        len(each.value.splitlines()) for number in others for each in driver.log.messages[LESSONS, number]
    )


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.sampled_from(EVENTS), st.integers(0, 2), st.integers(1, 15)), min_size=15, max_size=40
    )
)
def test_a_recovered_task_has_the_model_that_was_committed_and_learns_each_lesson_once(events):
    driver = sharing()
    followers = [ModelFollower(driver.log, driver.stream, number) for number in range(3)]
    for event, number, size in events:
        task = driver.tasks[number]
        committed = model_of(task)
        if event == "step":
            driver.step(task, size)
        elif event == "idle":
            task.step()
        elif event == "save":
            task.save(final=True)
        elif event == "compact":
            driver.log.compact(task.agent.state_topic, number)
        elif event == "rebalance":
            driver.open(task)
        elif event == "follow":
            assert pack(followers[number].latest().state()) == committed
        else:
            driver.log.fault = None if event == "crash" else event
            with contextlib.suppress(Interrupted):
                driver.step(task, size)
            driver.log.fault, committed = None, committed if event == "before" else model_of(task)
            driver.tasks[number] = driver.open(Task(task.agent, number, driver.log, task.turn))
            assert model_of(driver.tasks[number]) == committed
    driver.run().run()
    assert sorted(output["id"] for output in driver.json("labelsets")) == sorted(
        f"t{row}" for row in range(150)
    )
    for number in range(3):
        assert driver.tasks[number].stage.prequential.shared == taught_to(driver, number) > 50


def test_a_partition_with_no_labels_of_its_own_answers_by_the_others_and_then_falls_silent():
    driver = Driver(2, shares=True).feed(tickets(100)).run()
    ends = driver.log.ends.copy()
    assert driver.run().log.ends == ends
    assert driver.feed([{"text": "password locked"}], 1).run().json("labelsets")[-1]["labels"] == ["login"]


def test_a_stream_made_with_separate_models_keeps_them():
    driver = Driver(2).feed(tickets(20)).run()
    driver.restart(shares=True)
    assert not driver.feed(tickets(20, 20)).run().messages("lessons")


@pytest.mark.parametrize("remade", [False, True])
def test_lessons_that_a_replay_needs_and_that_are_gone_are_refused_or_skipped(remade):
    driver = sharing(2).run()
    if remade:
        driver.log.delete(LESSONS)
        driver.log.identities[LESSONS] = Identity("another", 2)
    else:
        driver.log.expire(LESSONS, 0)
    with pytest.raises(UserError, match=r"s\.lessons were deleted while still needed.*--skip-lost"):
        driver.restart(shares=True)
    driver.restart(shares=True, skip_lost=True)
    driver.restart(shares=True)
    before = driver.tasks[1].stage.prequential.shared
    driver.feed([{"text": "invoice", "labels": ["billing"]}]).run()
    assert driver.tasks[1].stage.prequential.shared == before + 1


@pytest.mark.kafka
def test_kill_9_in_a_transaction_loses_and_repeats_no_lesson(cluster, stream, start_worker):
    forgetful = planted(faults.constants, "kafka.tail", {"KEPT_BYTES": 10_000})
    fatal = planted(faults.signal_in_transaction, "scored", "", 60)
    first = start_worker("--partitions", 3, patch=fatal + forgetful).ready()
    with load(cluster, stream, rate=200):
        assert first.ended() == -signal.SIGKILL
        start_worker(patch=forgetful).ready()
    Probe(cluster, stream).check_sharing()
