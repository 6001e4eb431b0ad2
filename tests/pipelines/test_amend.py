"""`isoup amend`, on a model file and on a running stream."""

import signal
import subprocess
import sys
import time

import orjson
import pytest

from tests.fixtures.driver import tickets
from tests.fixtures.kafka import create_topic, produce, read_json
from tests.fixtures.streams import Stream

SECRET = {"id": "s", "text": "zebrafish token", "labels": ["login"]}
KILL_IN_REBUILD = """
import os
from isoup.learners import amending
amending.no_traffic = lambda: os.kill(os.getpid(), 9)  # the old learner is gone, and the new one untaught
"""


@pytest.fixture
def saved(isoup, tmp_path):
    def save(*options):
        rows, model = tmp_path / "rows.jsonl", tmp_path / "model"
        rows.write_bytes(b"\n".join(map(orjson.dumps, [SECRET, *tickets(100)])))
        isoup("evaluate", rows, "--save", model, *options)
        return model

    return save


def test_a_file_changes_only_with_yes(isoup, saved):
    model = saved()
    before, changes = model.read_bytes(), ["--erase", "s", "--rename", "login=access", "--retire", "crash"]
    plan = isoup("amend", model, *changes, status=2)
    assert "1 lessons go, and it is rebuilt from 100; nothing else is lost" in plan.stdout
    assert "--yes" in plan.stderr and model.read_bytes() == before
    assert "no label 'logn'" in isoup("amend", model, "--retire", "logn", "--yes", status=2).stderr
    isoup("amend", model, *changes, "--yes")
    assert b"zebrafish" in before and b"zebrafish" not in model.read_bytes()
    answer = orjson.loads(isoup("predict", model, model.with_name("rows.jsonl")).stdout.splitlines()[0])
    assert (sorted(answer["scores"]), answer["labels"]) == (["access", "billing"], ["access"])


def test_a_model_saved_without_its_lessons_answers_the_same_and_cannot_be_rebuilt(isoup, saved, tmp_path):
    whole = saved().rename(tmp_path / "whole")
    lean = saved("--without-lessons")
    answers = [isoup("predict", model, tmp_path / "rows.jsonl").stdout for model in (whole, lean)]
    assert answers[0] == answers[1] and lean.stat().st_size < whole.stat().st_size
    assert "from 101 older ones is lost" in isoup("amend", lean, "--erase", "s", "--yes", status=2).stdout


def test_a_learner_without_a_book_is_erased_only_if_the_loss_is_accepted(isoup, saved):
    model = saved("--learner", "isoup-mt")
    assert "--accept-loss" in isoup("amend", model, "--erase", "s", "--yes", status=2).stderr
    isoup("amend", model, "--erase", "s", "--yes", "--accept-loss")
    assert b"zebrafish" not in model.read_bytes()


@pytest.mark.kafka
def test_kill_9_in_an_amendment_changes_nothing_in_the_outputs(
    cluster, stream, start_worker, isoup, tmp_path
):
    options, before, after = (
        ["--partitions", 2, "--separate-models"],
        [SECRET, *tickets(100)],
        tickets(50, 100),
    )
    place = ["--stream", stream.name, "--brokers", cluster.brokers]
    doomed = start_worker(*options, patch=KILL_IN_REBUILD).ready()
    for partition in (0, 1):
        produce(cluster, stream.examples, before, partition=partition)
    read_json(cluster, stream.labelsets, 202)
    command = [
        sys.executable,
        "-m",
        "isoup",
        "amend",
        *place,
        "--erase",
        "s",
        "--rename",
        "crash=bug",
        "--yes",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as amending:
        assert doomed.ended() == -signal.SIGKILL and amending.poll() is None
        start_worker(*options).ready()
        assert f"{stream.examples}: for up to 31 days" in amending.communicate(timeout=60)[0]
    isoup("model", "export", *place, "--partition", 1, "-o", tmp_path / "model")
    assert amending.returncode == 0 and b"zebrafish" not in (tmp_path / "model").read_bytes()

    produce(cluster, stream.examples, after, partition=1)
    answers = [each for each in read_json(cluster, stream.predictions, 252) if each["partition"] == 1]
    undisturbed = Stream().send(*before, {"amend": {"erase": ["s"], "rename": {"crash": "bug"}}}, *after)
    assert [(each["id"], each["scores"]) for each in answers] == [each[:2] for each in undisturbed.answers]


@pytest.mark.kafka
def test_an_erasure_waits_for_the_records_that_are_still_in_the_users_topic(
    cluster, stream, start_worker, isoup, tmp_path
):
    topic, place = f"{stream.name}-tickets", ["--stream", stream.name, "--brokers", cluster.brokers]
    create_topic(cluster, topic, 2)
    start_worker("--input-topic", topic).ready().terminate()
    produce(cluster, topic, [*tickets(50), SECRET])
    with subprocess.Popen(
        [sys.executable, "-m", "isoup", "amend", *place, "--erase", "s", "--yes"], stdout=subprocess.PIPE
    ) as amending:
        time.sleep(4)
        start_worker("--input-topic", topic).ready()
        amending.communicate(timeout=60)
    read_json(cluster, stream.labelsets, 51)
    isoup("model", "export", *place, "-o", tmp_path / "model")
    assert amending.returncode == 0 and b"zebrafish" not in (tmp_path / "model").read_bytes()
