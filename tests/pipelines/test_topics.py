import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource, ResourceType
from hypothesis import given
from hypothesis import strategies as st

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.topics import DAY, Stream, ensure_topics, log_config
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until

pytestmark = pytest.mark.kafka


def topics_of(cluster, stream):
    admin = cluster.connect()
    return {name: t for name, t in admin.list_topics().topics.items() if name.startswith(stream.prefix)}


def config_of(cluster, topic):
    admin = cluster.connect()
    (answer,) = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    return {name: entry.value for name, entry in answer.result().items()}


@given(st.text("ab.-_*", max_size=3), st.text("ab.-_*", max_size=3))
def test_no_prefix_reaches_another_stream(name, more):
    try:
        first, second = Stream(name), Stream(name + more)
    except UserError:
        assert "." in name + more or "*" in name + more or not name[:1].isalpha()
    else:
        assert second.examples.startswith(first.prefix) == (first == second)


@pytest.mark.parametrize("name", ["", "a.b", "a b", "é", "-a", "a\n", "a" * 201])
def test_bad_stream_name_is_refused(name):
    with pytest.raises(UserError, match="--stream"):
        Stream(name)


def test_workers_that_start_together_make_what_isoup_topics_prints(cluster, stream, isoup):
    create_topic(cluster, tickets := f"{stream.name}-tickets", 3)
    with ThreadPoolExecutor() as pool:
        counts = pool.map(lambda _: ensure_topics(cluster, stream, 2, sources=[tickets]), range(3))
    assert list(counts) == [2, 2, 2]
    options = ("--stream", stream.name, "--partitions", 2, "--replicas", 1, "--input-topic", "tickets")
    printed = json.loads(isoup("topics", *options, "--json").stdout)["topics"]
    made = {name: len(topic.partitions) for name, topic in topics_of(cluster, stream).items()}
    assert made == {topic["name"]: topic["partitions"] for topic in printed}
    for topic in printed:
        assert config_of(cluster, topic["name"]).items() >= topic["config"].items()
        assert (topic["config"]["cleanup.policy"] == "compact") == (".state." in topic["name"])


def test_printed_script_passes_each_value_whole(isoup, tmp_path):
    for tool in ("kafka-topics.sh", "kafka-acls.sh"):
        (tmp_path / tool).write_text('#!/bin/sh\nprintf "<%s>" "$@" >&2')
        (tmp_path / tool).chmod(0o755)
    principal = "User:CN=ann, O=$(echo it's)"
    script = isoup("topics", "--stream", "s", "--input-topic", "tickets", "--principal", principal).stdout
    variables = {"PATH": f"{tmp_path}:{os.defpath}"}
    calls = subprocess.run(
        ["sh", "-c", script], env=variables, capture_output=True, text=True, check=True
    ).stderr
    assert calls.count(f"<--allow-principal><{principal}>") == 4
    assert "<--topic><s.state.route><--partitions><1><--replication-factor><3>" in calls
    assert "<min.insync.replicas=2>" in calls
    assert calls.count("<unclean.leader.election.enable=false>") == calls.count("<--create>")
    assert "Delete" not in calls


def test_topic_made_beforehand_is_used_as_it_is(cluster, stream):
    create_topic(cluster, stream.examples, 3, {"retention.ms": "123456789"})
    assert ensure_topics(cluster, stream) == 3
    assert config_of(cluster, stream.examples)["retention.ms"] == "123456789"
    assert {len(topic.partitions) for topic in topics_of(cluster, stream).values()} == {3}


@pytest.mark.parametrize(
    ("topic", "partitions", "policy", "cause"),
    [
        ("examples", 1, "delete", "has 1 partitions, but the stream needs 2"),
        ("labelsets", 3, "delete", "has 3 partitions"),
        ("examples", 2, "compact", "set it to delete"),
        ("state.learn", 2, "delete", "set it to compact"),
        ("state.learn", 2, "compact,delete", "set it to compact"),
    ],
)
def test_topic_that_does_not_fit_is_refused_and_nothing_is_made(
    cluster, stream, topic, partitions, policy, cause
):
    create_topic(cluster, stream.prefix + topic, partitions, {"cleanup.policy": policy})
    with pytest.raises(UserError, match=f"{stream.prefix}{topic} .*{cause}"):
        ensure_topics(cluster, stream, 2)
    assert list(topics_of(cluster, stream)) == [stream.prefix + topic]


def test_year_old_records_of_the_user_outlast_retention_until_learnt(cluster, stream, start_worker):
    long_ago = int(1000 * time.time()) - 365 * DAY
    create_topic(cluster, tickets := f"{stream.name}-tickets", config={"retention.ms": "-1"})
    produce(cluster, tickets, [{"id": "a", "text": "old"}, b"broken"], timestamp=long_ago)
    start_worker("--input-topic", tickets, "--agents", "route")
    read(cluster, stream.examples, 2)

    create_topic(cluster, control := f"{stream.name}-control", config=log_config(days=30))
    produce(cluster, control, [{"id": "a"}], timestamp=long_ago)
    wait_until(lambda: not read(cluster, control), what="retention to delete the control")
    assert len(read(cluster, stream.examples)) == 2


@pytest.mark.slow
def test_three_brokers_get_three_replicas_and_take_writes_with_one_down(stream):
    with ExitStack() as stack:
        nodes = [stack.enter_context(closing(node)) for node in LocalBroker.group(3)]
        for node in nodes:
            node.launch()
        for node in nodes:
            node.wait()
        cluster = nodes[0].cluster
        ensure_topics(cluster, stream)
        assert {len(topic.partitions[0].replicas) for topic in topics_of(cluster, stream).values()} == {3}
        assert config_of(cluster, stream.state("learn"))["min.insync.replicas"] == "2"
        nodes[0].stop()
        produce(cluster, stream.examples, [{"id": "a"}])
        assert read_json(cluster, stream.examples, 1) == [{"id": "a"}]


def test_reset_lists_refuses_while_a_group_has_members_and_keeps_input(cluster, stream, isoup):
    create_topic(cluster, users := f"{stream.prefix}incoming")
    ensure_topics(cluster, stream, sources=[users])
    produce(cluster, stream.examples, [{"id": "a"}])
    before = set(topics_of(cluster, stream))
    reset = ("reset", "--stream", stream.name, "--brokers", cluster.brokers)

    with closing(Consumer({**cluster.confluent(), "group.id": stream.group("learn")})) as member:
        member.subscribe([stream.examples])
        wait_until(lambda: member.poll(0.1) or member.assignment())
        member.commit(offsets=[TopicPartition(stream.examples, 0, 1)], asynchronous=False)
        assert f"workers are running in group {stream.name}.learn" in isoup(*reset, "--yes", status=2).stderr
    listed = isoup(*reset, status=2)
    assert "add --yes" in listed.stderr
    assert set(topics_of(cluster, stream)) == before

    assert isoup(*reset, "--yes").stdout == listed.stdout
    kept = {stream.examples, users, stream.state("route")}
    assert set(topics_of(cluster, stream)) == kept
    assert set(listed.stdout.splitlines()) == {
        f"group {stream.name}.learn",
        *(f"topic {x}" for x in before - kept),
    }
    assert "nothing to delete" in isoup(*reset).stderr
    assert isoup(*reset, "--yes", "--routes").stdout == f"topic {stream.state('route')}\n"
    assert read_json(cluster, stream.examples) == [{"id": "a"}]


@pytest.mark.slow
def test_after_a_reset_a_worker_writes_the_same_outputs_once(cluster, stream, isoup, start_worker):
    create_topic(cluster, tickets := f"{stream.name}-tickets")
    produce(cluster, tickets, [{"id": row, "text": f"w{row % 3}", "labels": [row % 3]} for row in range(200)])
    runs = []
    for _ in range(2):
        worker = start_worker("--input-topic", tickets).ready()
        read(cluster, stream.predictions, 200)
        worker.terminate()
        runs.append(read_json(cluster, stream.predictions))
        isoup("reset", "--stream", stream.name, "--brokers", cluster.brokers, "--yes")
    assert len(runs[0]) == len(read(cluster, stream.examples)) == 200
    assert runs[0] == runs[1]
