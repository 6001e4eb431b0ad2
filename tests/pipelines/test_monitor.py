import json
import signal
import time
from contextlib import closing

import pytest
from confluent_kafka import Producer
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from isoup.learners.settings import Task
from isoup.pipelines.figures import significant
from isoup.pipelines.monitor.board import HISTORY
from isoup.pipelines.monitor.prometheus import exposition
from isoup.pipelines.monitor.watch import Watch
from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
from isoup.pipelines.runtime.kafka.reset import Reset
from isoup.pipelines.runtime.kafka.topics import ensure_topics
from tests.fixtures.kafka import create_topic, produce, wait_until
from tests.fixtures.reports import AWKWARD, make_reports
from tests.fixtures.statuses import chronicle_of, in_terminal

kafka = pytest.mark.kafka


def board_of(*partitions):
    return chronicle_of(*partitions).board


def f1(pairs, average="micro"):
    binarizer = MultiLabelBinarizer(classes=["high", "low", AWKWARD])
    return f1_score(*map(binarizer.fit_transform, zip(*pairs, strict=True)), average=average)


def test_merged_figures_equal_scikit_learns_on_the_same_rows():
    first, second = [], []
    board = board_of(make_reports(0, 450, decided=first), make_reports(1, 230, decided=second))
    merged, each = board.views(now=4)
    assert merged["total"]["measures"]["f1_micro"] == pytest.approx(f1(first + second))
    assert merged["recent"]["measures"]["f1_micro"] == pytest.approx(f1(first[300:] + second[100:]))
    assert each[1]["total"]["measures"]["f1_micro"] == pytest.approx(f1(second))
    by_window = [f1(first[at : at + 100] + second[at : at + 100]) for at in range(0, 500, 100)]
    assert [point["measures"]["f1_micro"] for point in merged["history"]] == pytest.approx(by_window)
    assert merged["weakest"][0]["label"] == AWKWARD
    assert merged["weakest"][0]["f1"] == pytest.approx(f1(first[300:] + second[100:], None)[2])


def test_a_preview_is_replaced_and_never_counted_twice():
    early, late = make_reports(rows=150), make_reports(rows=250)
    with_previews = board_of([*early, early[-1], *late[1:]]).views(100)[0]
    plain = board_of(late).views(100)[0]
    assert with_previews | {"reported": 0} == plain | {"reported": 0}


def test_throughput_follows_the_reports_and_falls_to_zero_when_they_stop():
    board = board_of(make_reports(0)[:-1], make_reports(1)[:-1])
    assert board.views(now=4)[0]["throughput"] == 200
    assert board.views(now=60)[0]["throughput"] == 0


def test_history_is_bounded():
    board = board_of(make_reports(rows=3 * HISTORY, window=1))
    assert len(board.windows) == len(board.partitions[0].points) == HISTORY
    assert board.views(0)[0]["history"][-1]["window"] == 3 * HISTORY - 1
    assert [point["examples"] for point in board.views(0)[0]["history"]] == [30, 30, 59]


@pytest.fixture
def watch(cluster, stream):
    with closing(Watch(cluster, stream)) as watch:
        yield watch.statuses(0.1)


def until(statuses, condition):
    return wait_until(lambda: condition(status := next(statuses)) and status)


@kafka
@pytest.mark.parametrize("task", Task)
def test_terminal_and_prometheus_keep_label_names_as_text(cluster, stream, watch, task):
    assert "has no stream named" in in_terminal(next(watch))
    ensure_topics(cluster, stream)
    produce(cluster, stream.metrics, reports := make_reports(task=task))
    status = until(watch, lambda status: status["merged"] and status["merged"]["total"]["examples"] == 500)
    name = "f1_micro" if task is Task.CLASSIFICATION else "mae"
    value = reports[-1]["total"]["measures"][name]
    assert significant(value) in in_terminal(status)
    assert "…" not in in_terminal(status), "it fits 80 columns"
    assert AWKWARD[:25] in in_terminal(status, 200) and r"\x1b[2J[/bold]\\n" in in_terminal(status, 200)

    families = text_string_to_metric_families(exposition(status).decode())
    samples = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert samples["isoup_stream_measure", name, "total", stream.name] == pytest.approx(value)
    assert samples["isoup_records_total", "labelled", "0", stream.name] == 500
    assert samples["isoup_weakest_label", AWKWARD, "support", stream.name] > 0


@kafka
def test_history_is_found_behind_many_previews_foreign_records_and_aborts(cluster, stream, watch):
    ensure_topics(cluster, stream)
    reports, values = make_reports(rows=450), []
    for report in reports:
        values += [report | {"closed": False}] * 1500 + [b"not json", b"[]", None, {"version": 1}, report]
    produce(cluster, stream.metrics, values)
    producer = Producer({**cluster.confluent(), "transactional.id": stream.prefix})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(stream.metrics, json.dumps(make_reports(rows=900)[-1]))
    producer.flush()
    producer.abort_transaction()
    merged = next(watch)["merged"]
    assert merged["total"]["examples"] == 450
    assert [point["measures"] for point in merged["history"]] == [
        each["window"]["measures"] for each in reports
    ]


@kafka
def test_old_reports_are_stale_and_a_reset_clears_them(cluster, stream, watch):
    ensure_topics(cluster, stream)
    produce(cluster, stream.metrics, make_reports(), timestamp=int(1000 * time.time()) - 600_000)
    assert next(watch)["state"] == "stale"
    admin = cluster.connect()
    Reset.plan(admin, stream, routes=False).apply(admin)
    ensure_topics(cluster, stream)
    produce(cluster, stream.metrics, make_reports(rows=50))
    status = until(watch, lambda status: status["state"] == "live")
    assert [point["examples"] for point in status["merged"]["history"]] == [50]


@kafka
def test_an_idle_stream_is_live_until_input_waits_or_its_workers_go(
    cluster, stream, start_worker, watch, monkeypatch
):
    monkeypatch.setattr("isoup.pipelines.monitor.watch.STALE_SECONDS", 1)
    create_topic(cluster, source := f"{stream.name}-tickets", 2)
    produce(cluster, source, [{"text": "a"}])
    deaf = "from isoup.pipelines.runtime.lease import Lease; Lease.put = lambda *_: None"
    worker = start_worker("--input-topic", source).ready()
    idle = until(watch, lambda status: status["merged"] and status["time"] > status["merged"]["reported"] + 2)
    assert (idle["state"], idle["lag"]["route"], set(idle["workers"].values())) == ("live", 0, {1})
    worker.terminate()
    assert b'isoup_stale{stream="%b"} 1.0' % stream.name.encode() in exposition(next(watch))
    start_worker("--input-topic", source, patch=deaf).ready()
    assert next(watch)["state"] == "live"
    produce(cluster, source, [{"text": "b"}])
    assert until(watch, lambda status: status["state"] == "stale")["lag"]["route"] == 1


@kafka
def test_reports_of_another_version_are_named(cluster, stream, watch):
    ensure_topics(cluster, stream)
    produce(cluster, stream.metrics, [{"version": 2}])
    assert "another version" in next(watch)["problem"]


@kafka
def test_monitor_started_before_during_and_after_a_worker_agrees(cluster, stream, start, isoup, start_worker):
    options = ("--stream", stream.name, "--brokers", cluster.brokers, "--json")
    before = start("monitor", *options, "--interval", 0.2)

    before.status(lambda status: status["state"] == "waiting")
    ensure_topics(cluster, stream, 2, input_only=True)
    rows = [{"id": str(row), "features": {"x": row % 2}, "labels": [f"y{row % 2}"]} for row in range(300)]
    produce(cluster, stream.examples, [*rows, {"id": "held", "text": "no labels"}, b"broken"])
    before.status(lambda status: status["lag"] == {"learn": 302})

    worker = start_worker("--learner", "isoup-mt", "--window", 50).ready()

    def done(status):
        counts = status["merged"]["total"]["counts"] if status["merged"] else {}
        return counts.get("predicted") == 301 and counts["rejected"] == 1 and not any(status["lag"].values())

    live = before.status(done)
    assert (live["state"], live["merged"]["held"], len(live["partitions"])) == ("live", 1, 2)
    during = json.loads(isoup("monitor", *options, "--once").stdout)
    worker.terminate()
    after = json.loads(isoup("monitor", *options, "--once").stdout)
    for key in ("total", "recent", "weakest", "held"):
        assert live["merged"][key] == during["merged"][key] == after["merged"][key]
    before.process.send_signal(signal.SIGINT)
    assert before.finish(0) == ""


@kafka
@pytest.mark.slow
def test_monitor_shows_an_outage_and_goes_on_after_it(stream):
    with LocalBroker() as broker, closing(Watch(broker.cluster, stream)) as watch:
        statuses, reports = watch.statuses(0.1), make_reports()
        ensure_topics(broker.cluster, stream)
        produce(broker.cluster, stream.metrics, reports[:2])
        assert next(statuses)["state"] == "live"
        broker.stop()
        status = until(statuses, lambda status: status["state"] == "unreachable")
        assert b'isoup_kafka_up{stream="%b"} 0.0' % stream.name.encode() in exposition(status)
        broker.start()
        produce(broker.cluster, stream.metrics, reports[2:])
        until(statuses, lambda status: not status["problem"] and status["merged"]["total"]["examples"] == 500)
