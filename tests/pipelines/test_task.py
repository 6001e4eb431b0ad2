"""Transactions, snapshots and recovery, without a broker."""

from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.learners.evaluation.answering import score_objects
from isoup.learners.model import Model
from isoup.learners.model_file import write_model
from isoup.learners.offline import evaluate
from isoup.learners.prequential import Prequential
from isoup.learners.settings import HoldSettings
from isoup.pipelines.runtime import snapshots
from isoup.pipelines.runtime.export import ModelFollower
from isoup.pipelines.runtime.kafka.topics import AGENTS
from isoup.pipelines.runtime.log import Batch, Identity, Interrupted
from isoup.pipelines.runtime.progress import progress_output
from isoup.pipelines.runtime.replay import Replay
from isoup.pipelines.runtime.task import Task
from tests.fixtures.driver import SETTINGS, Driver, tickets

STATE, EXAMPLES = "s.state.learn", "s.examples"
RECORDS = [*tickets(100), b"bad", *tickets(100, 100), {"flush": True}]
EVENTS = ["step", "step", "save", "before", "after", "crash", "rebalance", "compact", "torn save"]


@pytest.fixture(autouse=True)
def small_chunks_and_no_timed_snapshots(monkeypatch):
    monkeypatch.setattr(snapshots, "CHUNK_BYTES", 1000)
    monkeypatch.setattr("isoup.pipelines.runtime.task.REPLAY_SECONDS", (1e9, 1e9))


def chunks_written(driver):
    return sum(message.key.startswith(b"chunk") for message in driver.log.messages[STATE, 0])


def suffer(driver, event, index, size):
    task = driver.tasks[index]
    try:
        driver.log.fault = {"before": "before", "after": "after", "torn save": "before"}.get(event)
        if event == "compact":
            driver.log.compact(task.agent.state_topic)
        elif event == "rebalance":
            driver.open(task)
        elif event == "crash":
            raise Interrupted
        elif "save" in event:
            task.save(final=True)
        else:
            driver.step(task, size)
        driver.log.fault = None
    except Interrupted:
        driver.log.fault = None
        driver.tasks[index] = driver.open(Task(task.agent, 0, driver.log, task.turn))


@settings(max_examples=40, suppress_health_check=["function_scoped_fixture"])
@given(
    st.lists(
        st.tuples(st.sampled_from(EVENTS), st.sampled_from([0, 0, 0, 1, 2, 3, 3]), st.integers(1, 60)),
        min_size=10,
        max_size=50,
    )
)
def test_any_run_of_faults_gives_the_results_of_an_uninterrupted_run(events):
    driver = Driver().feed(RECORDS)
    for event in events:
        suffer(driver, *event)
    assert driver.run().results() == Driver().feed(RECORDS).run().results()


def test_without_the_silent_replay_a_crash_changes_the_results(monkeypatch):
    monkeypatch.setattr(Replay, "_take", lambda *_: None)
    driver = Driver().feed(RECORDS)
    for event in ("step", "crash"):
        suffer(driver, event, 0, 60)
    assert driver.run().results() != Driver().feed(RECORDS).run().results()


def test_an_old_owner_is_fenced_and_does_not_keep_its_model():
    driver = Driver().feed(RECORDS)
    old = driver.task("learn")
    driver.step(old, 30)
    stage = old.stage
    assert driver.open(old).stage is stage
    driver.restart()
    driver.step(driver.task("learn"), 30)
    with pytest.raises(Interrupted, match="fenced"):
        driver.step(old, 30)
    driver.tasks[0] = driver.open(old)
    assert old.stage is not stage
    assert driver.run().results() == Driver().feed(RECORDS).run().results()


def test_a_batch_that_does_not_follow_on_is_refused():
    with pytest.raises(Interrupted, match="from offset 5"):
        Driver().task("learn").step(Batch([], 5, 9))


def test_a_clean_stop_leaves_nothing_to_replay():
    driver = Driver().feed(RECORDS[:90]).run()
    driver.stop()
    assert not any(task.progress.unsaved for task in driver.tasks)
    driver.log.expire("s.scored")
    driver.restart()
    assert driver.feed(RECORDS[90:]).run().results() == Driver().feed(RECORDS).run().results()


def test_markers_move_the_snapshot_on_without_writing_it_again():
    driver = Driver().feed(RECORDS[:90]).run()
    driver.stop()
    written = chunks_written(driver)
    driver.log.ends[EXAMPLES, 0] += 3
    driver.run().stop()
    driver.log.expire(EXAMPLES)
    driver.restart()
    assert (chunks_written(driver), driver.task("learn").progress.offset) == (written, 93)


def test_a_slow_stream_is_saved_in_time_and_an_idle_one_not_again(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    driver = Driver().feed(RECORDS[:5]).run()
    assert driver.task("learn").progress.records == 5
    now[0] += 301
    driver.task("learn").step()
    assert driver.task("learn").progress.records == 0
    end = driver.log.ends[STATE, 0]
    now[0] += 10_000
    driver.task("learn").step()
    assert driver.log.ends[STATE, 0] == end


def test_a_snapshot_is_taken_when_a_replay_would_be_costly(monkeypatch):
    monkeypatch.setattr("isoup.pipelines.runtime.task.REPLAY_SECONDS", (0, 0))
    assert Driver().feed(RECORDS).run().task("learn").progress.records == 0


def test_a_model_that_shrank_leaves_no_chunks_behind():
    waiting = [{"id": str(row), "text": "word"} for row in range(500)]
    driver = Driver().feed(waiting).run()
    driver.stop()
    large = driver.task("learn").progress.snapshot
    driver.restart(hold=HoldSettings(max_mb=0))
    driver.feed(waiting).run().stop()
    driver.log.compact(STATE)
    driver.restart(hold=HoldSettings(max_mb=0))
    assert chunks_written(driver) == driver.task("learn").progress.snapshot.chunks < large.chunks


@pytest.mark.parametrize(
    "change",
    [
        {"settings": replace(SETTINGS, threshold=0.2, max_mb=2)},
        {"window": 20, "top": 1},
        {"hold": HoldSettings(max_mb=1e-3)},
    ],
)
def test_a_replay_uses_the_settings_of_its_time(change):
    def results(clean):
        driver = Driver()
        for options, records in ((change, RECORDS[:90]), ({}, RECORDS[90:170]), ({}, RECORDS[170:])):
            driver.feed(records).run()
            if clean:
                driver.stop()
            driver.restart(**options)
        return driver.results()

    assert results(clean=False) == results(clean=True) != Driver().feed(RECORDS).run().results()


def change_last(driver, key, change):
    messages = driver.log.messages[STATE, 0]
    index = max(index for index, message in enumerate(messages) if message.key == key)
    messages[index] = messages[index]._replace(value=change(messages[index].value))


def change_progress(**changes):
    return lambda driver: change_last(
        driver, b"progress", lambda value: orjson.dumps(orjson.loads(value) | changes)
    )


def plant(state):
    """A snapshot whose checksum is right."""

    def harm(driver):
        snapshot, records = snapshots.write_snapshot(state, driver.log.ends[STATE, 0], 0, None)
        progress = replace(driver.task("learn").progress, snapshot=snapshot)
        for key, value in (*records, *progress_output(STATE, progress).pairs):
            driver.log.append(STATE, 0, key, value)

    return harm


def change_manifest(old, new):
    return lambda driver: change_last(driver, b"chunk-0", lambda value: value.replace(old, new, 1))


HARMS = {
    "flipped bit": (
        lambda driver: change_last(driver, b"chunk-1", lambda value: b"\1" + value[1:]),
        "checksum",
    ),
    "lost chunk": (lambda driver: change_last(driver, b"chunk-0", lambda _: None), "damaged.*isoup reset"),
    "state expired": (
        lambda driver: driver.log.expire(STATE, before=driver.log.ends[STATE, 0] - 2),
        "missing",
    ),
    "progress expired": (
        lambda driver: driver.log.expire(STATE, before=driver.log.ends[STATE, 0] - 1),
        "deleted",
    ),
    "progress cut": (
        lambda driver: change_last(driver, b"progress", lambda value: value[:20]),
        "cannot be read",
    ),
    "progress a list": (lambda driver: change_last(driver, b"progress", lambda _: b"[]"), "cannot be read"),
    "negative offset": (change_progress(offset=-1), "cannot be read"),
    "no snapshot": (change_progress(snapshot=None), "names no snapshot"),
    "newer format": (change_progress(format=3), "format 3.*upgrade"),
    "short chunk": (lambda driver: change_last(driver, b"chunk-1", lambda value: value[1:]), "manifest"),
    "objects": (change_manifest(b"|u1", b"|O"), "manifest"),
    "huge array": (change_manifest(b",[", b",[99999999999,"), "manifest"),
    "renamed array": (change_manifest(b"about", b"abort"), "checksum"),
    "other arrays": (plant({"x": np.zeros(3)}), "damaged"),
    "input expired": (lambda driver: driver.log.expire(EXAMPLES, before=9), "offsets 0 to 8 .* --skip-lost"),
    "input compacted": (lambda driver: driver.log.compact(EXAMPLES), "held 90 records and now hold 1"),
    "input truncated": (lambda driver: driver.log.ends.subtract([(EXAMPLES, 0)]), "ends at offset 89"),
    "input recreated": (
        lambda driver: driver.log.identities.update({EXAMPLES: Identity("new", 1)}),
        "made again",
    ),
    "input enlarged": (
        lambda driver: driver.log.identities.update({EXAMPLES: Identity(EXAMPLES, 2)}),
        "1 to 2",
    ),
}


@pytest.mark.parametrize(("harm", "message"), HARMS.values(), ids=HARMS)
def test_what_cannot_be_recovered_is_refused_with_the_cause(harm, message):
    driver = Driver().feed(RECORDS[:90]).run()
    harm(driver)
    end = driver.log.ends[STATE, 0]
    with pytest.raises(UserError, match=message):
        driver.restart()
    assert driver.log.ends[STATE, 0] == end


def test_another_learner_than_the_snapshots_is_refused():
    with pytest.raises(
        UserError, match=rf"made with --learner {SETTINGS.learner}.*not --learner brknn.*--stream"
    ):
        Driver().restart(replace(SETTINGS, learner="brknn"))


def test_skip_lost_goes_on_from_what_is_left_and_is_needed_only_once():
    driver = Driver().feed(RECORDS[:50]).run().feed(RECORDS[50:100])
    driver.log.expire(EXAMPLES, before=70)
    driver.restart(skip_lost=True)
    driver.restart()
    offsets = [output["offset"] for output in driver.run().json("labelsets")]
    assert offsets == [offset for offset in (*range(50), *range(70, 100)) if "text" in RECORDS[offset]]


def test_metrics_stay_with_their_labels_when_lost_input_has_reordered_the_models():
    driver = Driver().feed([{"text": "x", "labels": [label]} for label in "aab"]).run()
    driver.log.expire(EXAMPLES)
    driver.restart(skip_lost=True)
    driver.feed([{"text": "x", "labels": [label]} for label in "bc"] + [{"flush": True}]).run()
    labels = driver.results()["metrics"][-1]["total"]["labels"]
    assert {name: counts["tp"] + counts["fn"] for name, counts in labels.items()} == {"a": 2, "b": 2, "c": 1}


def learnt(records):
    prequential = Prequential(Model(SETTINGS))
    evaluate(prequential, records)
    return prequential.model


def scores(model):
    rows = Prequential(model).process([(0, 0.0, {"id": "x", "text": "card locked", "features": {"size": 2}})])
    return score_objects(next(rows))


def test_a_warm_start_applies_to_a_new_stream_only(tmp_path):
    write_model(learnt(tickets(100)), tmp_path / "model")
    driver = Driver(warm_start=tmp_path / "model").feed([{"text": "password locked"}]).run()
    (tmp_path / "model").unlink()
    driver.restart(warm_start=tmp_path / "model")
    driver.feed([{"text": "invoice refund"}]).run()
    assert [output["labels"][0] for output in driver.json("labelsets")] == ["login", "billing"]


def test_export_replays_up_to_the_last_commit_and_writes_nothing(caplog):
    driver = Driver().feed(tickets(60)).run()
    driver.stop()
    driver.feed(tickets(60, 60)).run().feed(tickets(9, 120))
    ends = driver.log.ends.copy()
    assert scores(ModelFollower(driver.log, driver.stream).latest()) == scores(
        learnt(tickets(60) + tickets(60, 60))
    )
    assert driver.log.ends == ends
    driver.log.expire(EXAMPLES)
    assert scores(ModelFollower(driver.log, driver.stream).latest()) == scores(learnt(tickets(60)))
    assert "lacks its last" in caplog.text


@pytest.mark.parametrize("agent", AGENTS)
def test_a_deleted_state_topic_is_refused_for_as_long_as_anything_shows_that_the_task_has_run(agent):
    driver = Driver().feed(RECORDS).run()
    task = driver.task(agent)
    driver.log.delete(task.agent.state_topic)
    for _ in range(2):
        with pytest.raises(UserError, match=f"s.state.{agent} was deleted.*repeat every answer"):
            driver.open(Task(task.agent, 0, driver.log, task.turn))
        driver.log.delete(task.agent.output)
        driver.log.groups[f"s.{agent}", task.agent.source] = {0: 5}


def test_progress_of_format_1_is_taken_up():
    driver = Driver().feed(RECORDS[:90]).run()
    names = ("writer", "topic_id", "partitions", "offset", "records", "snapshot")
    change_last(
        driver,
        b"progress",
        lambda value: orjson.dumps({"format": 1} | {name: orjson.loads(value)[name] for name in names}),
    )
    driver.restart()
    assert driver.feed(RECORDS[90:]).run().results() == Driver().feed(RECORDS).run().results()


def test_one_preview_follows_the_last_change_and_then_nothing_is_written(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    driver = Driver()

    def previews_after(seconds):
        now[0] += seconds
        return [report["total"]["counts"]["predicted"] for report in driver.run().json("metrics")]

    def feed():
        return driver.feed([{"text": "a", "labels": ["x"]}])

    feed().run()
    assert feed() and previews_after(1) == [1]
    assert previews_after(3) == [1, 2]
    ends = driver.log.ends.copy()
    assert previews_after(60) == [1, 2]
    assert driver.log.ends == ends
    driver.restart()
    assert previews_after(60) == [1, 2]
    feed().run()
    feed().run().restart()  # a crash before the preview is due
    assert previews_after(0) == [1, 2, 3, 4]
    feed().run().stop()
    assert len(driver.json("metrics")) == 5


WAITING = [{"id": name, "text": f"invoice {name}"} for name in "abcd"]


def late(name):
    return {"id": name, "labels": ["billing"]}


def waiting_driver(monkeypatch):
    monkeypatch.setattr("isoup.pipelines.stages.learn.RECENT_BYTES", 0)
    driver = Driver().feed(WAITING).run()
    driver.stop()
    return driver


def test_an_example_that_retention_took_is_missed_alike_after_a_crash(monkeypatch):
    def results(crash):
        driver = waiting_driver(monkeypatch).feed([late("a")]).run()
        driver.log.expire(EXAMPLES, before=3)
        for name in "bcd":
            driver.feed([late(name), {"text": "invoice"}]).run()
            if crash:
                driver.restart()
        return driver.feed([{"flush": True}]).run().results()

    assert results(crash=True) == results(crash=False)
    counts = results(crash=True)["metrics"][-1]["total"]["counts"]
    assert counts["expired"] == 2


def test_a_replay_that_cannot_fetch_what_was_fetched_is_refused_or_skips_it(monkeypatch):
    driver = waiting_driver(monkeypatch).feed([late("a")]).run()
    driver.log.expire(EXAMPLES, before=1)
    with pytest.raises(UserError, match=r"s\.examples were deleted while still needed.*--skip-lost"):
        driver.restart()
    driver.restart(skip_lost=True)
    driver.restart()


def test_a_snapshot_of_strided_arrays_reads_back():
    table = np.arange(6000.0).reshape(500, 12)
    state = {"column": table[:, 3], "block": table[:, 2:9], "scalar": np.array(7), "empty": table[:0]}
    snapshot, records = snapshots.write_snapshot(state, 0, 0, None)
    log = Driver().log
    for key, value in records:
        log.append("t", 0, key, value)
    np.testing.assert_equal(snapshots.read_snapshot(log, "t", 0, log.bounds("t", 0), snapshot), state)
