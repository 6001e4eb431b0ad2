"""Long runs of faults in workers, and the large cases."""

import random
import re
import signal
import time
from dataclasses import replace

import orjson
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.terminal import compile_kernels
from isoup.pipelines.runtime.kafka.topics import ensure_topics
from isoup.pipelines.runtime.progress import progress_output
from tests.fixtures import faults
from tests.fixtures.driver import WORDS, tickets
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe, load
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until
from tests.fixtures.workers import UNCOMPRESSED, peak_megabytes, write_large_model

pytestmark = [pytest.mark.kafka, pytest.mark.chaos]


@pytest.mark.parametrize(("seed", "sharing"), [(0, False), (1, False), (2, True), (3, True)])
def test_workers_killed_frozen_and_stopped_at_random_moments(cluster, stream, start_worker, seed, sharing):
    chance = random.Random(seed)
    eager = planted(faults.constants, "task", {"REPLAY_SECONDS": (0.05, 0.05)})

    def start():
        return start_worker("--partitions", 3, *(() if sharing else WINDOW), patch=eager)

    workers = [start().ready(), start()]
    with load(cluster, stream):
        for _ in range(10):
            time.sleep(chance.uniform(1, 5))
            worker = workers.pop(chance.randrange(2))
            assert worker.running, worker.output()
            number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
            worker.signal(number)
            if number == signal.SIGSTOP:
                time.sleep(chance.uniform(1, 6))  # on either side of the session timeout
                worker.signal(signal.SIGCONT)
            workers.append(worker if number == signal.SIGSTOP else start())
    if sharing:
        Probe(cluster, stream).check_sharing()
    else:
        assert not Probe(cluster, stream).differences()
    assert all(worker.running for worker in workers)


@pytest.mark.parametrize("learner", ["bag-mt", "adwin-htps", "mlcnn-j", "mlib2-br", "nbmlc", "ca-wnb"])
def test_every_family_of_learners_recovers_from_kill_9(cluster, stream, start_worker, learner):
    parameters = {"population": "20", "generations": "10"} if learner == "ca-wnb" else {}
    options = [*WINDOW, "--learner", learner, *(f"--set={key}={value}" for key, value in parameters.items())]
    eager = planted(faults.constants, "task", {"REPLAY_SECONDS": (0.02, 0.02)})
    first = start_worker(
        *options, patch=eager + planted(faults.signal_in_transaction, "scored", "", 40)
    ).ready()
    with load(cluster, stream):
        assert first.ended() == -signal.SIGKILL
        start_worker(*options).ready().logged(r"learn\[0\] restored")
    assert not Probe(cluster, stream).differences(settings=ModelSettings(learner, parameters))


def test_the_route_agent_passes_each_record_once_under_kill_9(cluster, stream, start_worker):
    source = f"{stream.name}-tickets"
    create_topic(cluster, source, 3)
    options = ["--input-topic", source, "--partitions", 2, *WINDOW]
    with load(cluster, stream, topic=source):
        for nth in (3, 20, 50):
            worker = start_worker(*options, patch=planted(faults.signal_in_transaction, "examples", "", nth))
            assert worker.ended() == -signal.SIGKILL
        start_worker(*options).ready()
    probe = Probe(cluster, stream)
    probe.catch_up(route=source)
    sent, routed = (
        sorted(record.key() for record in read(cluster, name)) for name in (source, stream.examples)
    )
    assert routed == sent
    assert not probe.differences()


def test_settings_change_in_a_rolling_restart(cluster, stream, start_worker):
    old, probe = start_worker("--partitions", 2, *WINDOW).ready(), Probe(cluster, stream)
    with load(cluster, stream):
        probe.advances()
        new = start_worker("--threshold", 0, "--top", 1, "--window", 20).ready()
        probe.advances()
        new.stop()  # its partition goes back to the old settings, after a replay under the new ones
        time.sleep(4)
        probe.advances()
        start_worker("--threshold", 0, "--top", 1, "--window", 20).ready()
        old.terminate()
        time.sleep(2)
        probe.advances()
    probe.catch_up()
    expected = [orjson.loads(value) for _, value in probe.uninterrupted()["predictions"]]
    for ours, full in zip(read_json(cluster, stream.predictions), expected, strict=True):
        assert ours["id"] == full["id"]
        assert ours["scores"].items() <= full["scores"].items()
    assert len(ours["scores"]) == 1
    assert len(read_json(cluster, stream.labelsets)[-1]["labels"]) == 3
    for partition in (0, 1):
        reports = [report for report in probe.results()["metrics"] if report["partition"] == partition]
        assert [report["window"]["index"] for report in reports] == list(range(len(reports)))
        assert (reports[0]["window"]["examples"], reports[-1]["window"]["examples"]) == (50, 20)


def test_a_100_mb_model_is_restored_after_compaction_and_after_it_has_shrunk(
    broker, cluster, stream, start_worker, tmp_path
):
    ensure_topics(cluster, stream)
    state, probe = stream.state("learn"), Probe(cluster, stream)
    eager = {"segment.ms": "500", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    entries = [ConfigEntry(*item, incremental_operation=AlterConfigOpType.SET) for item in eager.items()]
    resource = ConfigResource("topic", state, incremental_configs=entries)
    probe.reader.admin.incremental_alter_configs([resource])[resource].result()

    def compacted_to(megabytes):
        produce(cluster, stream.examples, tickets(1))  # the open segment is never compacted
        time.sleep(0.6)
        try:
            return (
                sum(path.stat().st_size for path in broker.folder.glob(f"*/{state}-0/*.log"))
                < megabytes * 1e6
            )
        except FileNotFoundError:
            return False

    def restored(worker):
        return float(worker.ready().logged(r"learn\[0\] restored (\S+) MB")[1])

    model = write_large_model(tmp_path / "model")
    worker = start_worker("--warm-start", model, *WINDOW, patch=UNCOMPRESSED).ready()
    produce(cluster, stream.examples, tickets(100))
    probe.catch_up()
    worker.terminate()
    worker = start_worker(*WINDOW)
    assert restored(worker) >= 100
    wait_until(lambda: compacted_to(120), what="one snapshot to be left")
    worker.stop()
    worker = start_worker(*WINDOW)
    assert restored(worker) >= 100
    assert not probe.differences(warm_start=model)
    worker.terminate()

    worker = start_worker("--set", "max_mb=20").ready()
    wait_until(lambda: compacted_to(25), what="the surplus chunks to go")
    worker.stop()
    assert restored(start_worker("--set", "max_mb=20")) < 25


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("partitions", "options", "megabytes"),
    [(1, [], 500), (32, ["--separate-models"], 700), (32, [], 700)],  # 32 models, 128 producers
)
def test_a_backlog_of_a_million_records_is_taken_in_bounded_memory(
    cluster, stream, start_worker, partitions, options, megabytes
):
    ensure_topics(cluster, stream, partitions)
    labelled = [record for record in tickets(1500) if {"text", "labels"} <= record.keys()][:1000]
    values = [
        orjson.dumps({"text": record["text"], "labels": record["labels"], "note": "x" * 600})
        for record in labelled
    ]
    for part in range(32):
        config = {"compression.type": "lz4"}
        produce(cluster, stream.examples, (values * 32)[:31_250], config, partition=part % partitions)
    compile_kernels(ModelSettings())  # or the compiler's memory would count
    worker = start_worker(*options).ready()
    Probe(cluster, stream).catch_up(400)
    peak = peak_megabytes(worker.process.pid)
    worker.terminate()
    reports = {report["partition"]: report for report in read_json(cluster, stream.metrics)}.values()
    assert sum(report["total"]["counts"]["predicted"] for report in reports) == 1_000_000
    assert "WARNING" not in worker.output()
    print(f"peak of {peak:.0f} MB")
    assert peak < megabytes


@pytest.mark.timeout(900)
def test_a_million_waiting_tickets_fit_in_800_mb_and_are_restored_in_ten_seconds(
    cluster, stream, start_worker
):
    ensure_topics(cluster, stream)
    produce(cluster, stream.examples, tickets(300))
    texts = [f"{WORDS[label]} {'and so on ' * 30}" for label in WORDS]
    for first in range(0, 1_000_000, 100_000):
        waiting = ({"id": f"w{row}", "text": texts[row % 3]} for row in range(first, first + 100_000))
        produce(cluster, stream.examples, waiting, {"compression.type": "lz4"})
    worker, probe = start_worker().ready(), Probe(cluster, stream)
    probe.catch_up(600)
    peaks = [peak_megabytes(worker.process.pid)]
    worker.stop()
    rows = random.Random(0).sample(range(1_000_000), 3000)
    produce(cluster, stream.examples, [{"id": f"w{row}", "labels": [list(WORDS)[row % 3]]} for row in rows])
    worker = start_worker().ready()
    seconds = float(worker.logged(r"learn\[0\] restored .* in (\S+) s")[1])
    probe.catch_up()
    peaks.append(peak_megabytes(worker.process.pid))
    worker.terminate()
    report = read_json(cluster, stream.metrics)[-1]
    print(f"peaks of {peaks} MB, restored in {seconds} s")
    assert (report["held"], report["total"]["counts"]["expired"]) == (997_000, 0)
    assert max(peaks) < 800
    assert seconds < 10


def test_a_damaged_snapshot_and_another_learner_stop_the_worker(cluster, stream, start_worker):
    start_worker().ready().terminate()
    assert "made with --learner isoup" in start_worker("--learner", "isoup-rt").failure()
    progress = Probe(cluster, stream).progress()
    damaged = replace(progress, snapshot=replace(progress.snapshot, checksum=1))
    produce(
        cluster,
        stream.state("learn"),
        [dict(progress_output("", damaged).pairs)[b"progress"]],
        key="progress",
    )
    assert re.search(r"learn\[0\]: its state is damaged.*isoup reset", start_worker().failure())
