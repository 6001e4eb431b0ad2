"""`isoup worker` on a real broker: its interface, its input, and what stops it."""

import re
import time

import orjson
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from isoup.learners.errors import UserError
from isoup.learners.model_file import write_model
from isoup.pipelines.runtime.export import read_model_from_stream
from isoup.pipelines.runtime.kafka.topics import AGENTS, Stream, ensure_topics
from tests.fixtures import faults
from tests.fixtures.driver import tickets
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until
from tests.fixtures.workers import peak_megabytes

pytestmark = pytest.mark.kafka
QUICK_WATCHDOG = planted(faults.constants, "watchdog", {"INTERVAL_SECONDS": 0.2, "MISSING_SECONDS": 1})


def test_a_stream_from_start_to_export_clean_stop_and_warm_start(cluster, stream, start_worker, tmp_path):
    worker = start_worker("--partitions", 2, *WINDOW)
    assert worker.probe("/healthz") == 200
    assert worker.ready().probe("/readyz") == 200
    produce(cluster, stream.examples, [*tickets(300), b"{", None, *tickets(300, 300)])
    probe = Probe(cluster, stream)
    assert not probe.differences()
    write_model(read_model_from_stream(cluster, stream, 1), tmp_path / "model")
    with pytest.raises(UserError, match="partitions 0 to 1, not 2"):
        read_model_from_stream(cluster, stream, 2)

    started = time.monotonic()
    worker.terminate()
    assert time.monotonic() - started < 5
    assert "WARNING" not in worker.output()
    assert [probe.progress(agent, partition).records for agent in AGENTS for partition in (0, 1)] == [0] * 8

    warm = Stream(f"{stream.name}-warm")
    start_worker("--warm-start", tmp_path / "model", "--agents", "learn,labelsets", stream=warm).ready()
    produce(cluster, warm.examples, [{"text": "password locked token"}])
    assert read_json(cluster, warm.labelsets, 1)[0]["labels"] == ["login"]
    assert not read(cluster, warm.predictions)


def test_every_codec_aborted_transactions_and_a_huge_record(cluster, stream, start_worker):
    ensure_topics(cluster, stream)
    for index, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        produce(cluster, stream.examples, tickets(40, 40 * index), {"compression.type": codec})
    huge = orjson.dumps({"text": "a " * 2_500_000})
    produce(cluster, stream.examples, [huge], {"compression.type": "zstd", "message.max.bytes": 10**7})
    producer = Producer({**cluster.confluent(), "transactional.id": stream.prefix + "test"})
    producer.init_transactions()
    for name, end in (("gone", producer.abort_transaction), ("kept", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(stream.examples, orjson.dumps({"id": name, "text": "a"}))
        producer.flush()
        end()
    start_worker(*WINDOW).ready()
    assert not Probe(cluster, stream).differences()
    ids = [output["id"] for output in read_json(cluster, stream.labelsets)]
    assert ids == [*(f"t{row}" for row in range(160)), "kept"]
    (rejected,) = read(cluster, stream.rejected)
    assert dict(rejected.headers())["length"] == b"%d" % len(huge)


def test_partitions_that_take_turns_at_a_small_room_answer_a_backlog_as_if_each_were_alone(
    cluster, stream, start_worker
):
    ensure_topics(cluster, stream, 6)
    produce(cluster, stream.examples, tickets(3000))
    cramped = planted(faults.constants, "crew", {"ROOM_BYTES": 1, "TASK_ROOM_BYTES": 1})
    start_worker(*WINDOW, patch=cramped).ready()
    assert not Probe(cluster, stream).differences()


def test_retention_spares_a_slow_stream_and_lost_input_stops_the_worker(cluster, stream, start_worker):
    prompt = planted(faults.constants, "task", {"SNAPSHOT_AGE_SECONDS": 0.5})
    worker, probe = start_worker(*WINDOW, patch=prompt).ready(), Probe(cluster, stream)
    produce(cluster, stream.examples, tickets(70))
    probe.catch_up()
    wait_until(lambda: not probe.progress("learn").records and not probe.progress("metrics").records)
    idle = probe.progress("learn"), probe.progress("metrics").snapshot
    time.sleep(1.5)
    assert (probe.progress("learn"), probe.progress("metrics").snapshot) == idle
    worker.stop()
    examples = read(cluster, stream.examples)
    probe.delete_records(stream.examples)
    probe.delete_records(stream.scored)  # it ends in a commit marker, which is not lost input

    worker = start_worker(*WINDOW).ready()
    produce(cluster, stream.examples, tickets(70, 70))
    assert not probe.differences(examples + read(cluster, stream.examples))
    worker.terminate()

    produce(cluster, stream.examples, tickets(5, 140))
    probe.delete_records(stream.examples)
    assert re.search(r"isoup: learn\[0\]: offsets .* deleted .* --skip-lost", start_worker(*WINDOW).failure())
    start_worker(*WINDOW, "--skip-lost").ready()
    produce(cluster, stream.examples, [{"id": "later", "text": "a"}])
    assert read_json(cluster, stream.labelsets, 141)[-1]["id"] == "later"


def test_an_input_topic_made_again_stops_the_worker_and_the_next(cluster, stream, start_worker):
    worker = start_worker("--agents", "learn", patch=QUICK_WATCHDOG).ready()
    produce(cluster, stream.examples, tickets(20))
    wait_until(lambda: Probe(cluster, stream).progress().offset)
    admin = cluster.connect()
    admin.delete_topics([stream.examples])[stream.examples].result()
    create_topic(cluster, stream.examples)
    produce(cluster, stream.examples, tickets(50))
    assert re.search("deleted.*isoup reset", worker.failure())
    assert "deleted and made again" in start_worker("--agents", "learn").failure()


def test_an_enlarged_input_topic_stops_the_worker(cluster, stream, start_worker):
    worker = start_worker("--agents", "learn", patch=QUICK_WATCHDOG).ready()
    admin = cluster.connect()
    admin.create_partitions([NewPartitions(stream.examples, 2)])[stream.examples].result()
    assert re.search("went from 1 to 2 partitions.*--stream", worker.failure())


def test_a_fatal_coordinator_error_ends_the_worker(start_worker):
    worker = start_worker(
        "--agents", "labelsets", patch=planted(faults.constants, "faust_app", {"SESSION_SECONDS": 0.6})
    )
    assert re.search("group .*labelsets cannot go on.*InvalidSessionTimeout", worker.failure(30))


def test_lag_without_progress_ends_the_worker(cluster, stream, start_worker):
    deaf = "from isoup.pipelines.runtime.lease import Lease; Lease.put = lambda *_: None\n"
    impatient = planted(faults.constants, "watchdog", {"INTERVAL_SECONDS": 0.2, "STALL_SECONDS": 2})
    worker = start_worker("--agents", "labelsets", patch=deaf + impatient).ready()
    produce(cluster, stream.scored, [b"x"])
    assert "labelsets[0] has had records to read but made no progress" in worker.failure()


def test_a_task_that_keeps_failing_ends_the_worker(start_worker):
    fenced = planted(faults.always_fenced) + planted(faults.constants, "crew", {"FAULT_SECONDS": 2})
    worker = start_worker("--agents", "labelsets", patch=fenced)
    assert re.search(r"labelsets\[0\] failed \d+ times in a row: fenced", worker.failure())
    assert worker.output().count("goes back") == 1


def test_a_bug_in_a_stage_ends_the_worker_and_commits_nothing(cluster, stream, start_worker):
    bug = "from isoup.pipelines.stages.outputs import Labelsets; Labelsets.process = lambda *_: 1 / 0"
    worker = start_worker("--agents", "labelsets", patch=bug).ready()
    produce(cluster, stream.scored, [b"x"])
    assert worker.ended() == 1
    assert "ZeroDivisionError" in worker.output().splitlines()[-1]
    assert Probe(cluster, stream).progress("labelsets").offset == 0


def test_a_slow_stage_holds_back_the_fetching_and_still_stops_soon(cluster, stream, start_worker):
    worker = start_worker(
        "--agents", "learn", "--partitions", 2, patch=planted(faults.slow_stage, 0.005)
    ).ready()
    produce(cluster, stream.examples, tickets(5), partition=0)
    wait_until(lambda: Probe(cluster, stream).progress().offset)
    before = peak_megabytes(worker.process.pid)
    record = orjson.dumps({"text": "a", "labels": ["x"], "unused": "x" * 20_000})
    produce(cluster, stream.examples, [record] * 15_000, {"compression.type": "zstd"}, partition=0)  # 300 MB
    produce(cluster, stream.examples, tickets(1), partition=1)
    wait_until(lambda: Probe(cluster, stream).progress(partition=1).offset, 20, "the quiet partition")
    time.sleep(1)
    assert peak_megabytes(worker.process.pid) - before < 100
    started = time.monotonic()
    worker.terminate()
    assert time.monotonic() - started < 5


def test_a_taken_health_port_is_a_one_line_error(broker, start_worker):
    assert (
        "change --health-port" in start_worker("--health-port", broker.port, "--agents", "metrics").failure()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--agents lern", "choose from learn"),
        ("--agents route", "needs --input-topic"),
        ("--input-topic a --labels-topic a", "leave it out"),
        ("--input-topic s.rejected", "name a topic of yours"),
        ("--input-topic a --from yesterday", "give earliest, latest or a time"),
        ("--from latest", "pass --input-topic"),
        ("--warm-start missing.model", "missing.model"),
        ("--input-topic absent --agents route", "topic absent does not exist"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_made(isoup, cluster, options, message):
    result = isoup("worker", "--stream", "s", "--brokers", cluster.brokers, *options.split(), status=2)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    admin = cluster.connect()
    assert "s.examples" not in admin.list_topics().topics
