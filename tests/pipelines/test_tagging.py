"""The user's own topics, on a real broker."""

import random
import time
from datetime import UTC, datetime

import orjson
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from isoup.pipelines.runtime.kafka.topics import Stream
from tests.fixtures import faults
from tests.fixtures.driver import WORDS
from tests.fixtures.faults import planted
from tests.fixtures.guarantee import WINDOW, Probe
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until

pytestmark = pytest.mark.kafka
FIELDS = [
    "--id-field",
    "ticket.no",
    "--text-field",
    "subject",
    "--text-field",
    "body",
    "--labels-field",
    "tags",
]
HOUR = 3_600_000


def tag_of(number):
    return list(WORDS)[number % 3]


def ticket(number, tagged=False):
    words = WORDS[tag_of(number)]
    return {"ticket": {"no": number}, "subject": words, "body": "Hello", "tags": [tag_of(number)] * tagged}


def totals(cluster, stream):
    """The counts of the latest report of each partition, summed."""
    latest = {report["partition"]: report for report in read_json(cluster, stream.metrics)}
    counts = [report["total"]["counts"] for report in latest.values()]
    return {name: sum(each[name] for each in counts) for name in (counts[0] if counts else ())}, latest


def test_the_ticket_story_with_a_crash_between_a_ticket_and_its_label(cluster, stream, start_worker):
    tickets, tags = f"{stream.name}-tickets", f"{stream.name}-tags"
    create_topic(cluster, tickets, 3, {"retention.ms": "-1"})
    create_topic(cluster, tags, 5, {"retention.ms": "-1"})
    options = ["--input-topic", tickets, "--labels-topic", tags, *FIELDS, "--partitions", 2, *WINDOW]
    long_ago = int(time.time() * 1000) - 90 * 24 * HOUR  # beyond the retention of the stream's topics
    for customer in range(6):  # history, keyed by customer
        numbers = range(customer * 50, customer * 50 + 50)
        produce(
            cluster,
            tickets,
            [ticket(number, True) for number in numbers],
            key=f"c{customer}",
            timestamp=long_ago,
        )
    worker, probe = start_worker(*options).ready(), Probe(cluster, stream)
    probe.catch_up(route=tickets)

    produce(
        cluster, tickets, [*map(ticket, range(300, 312)), b"not JSON"], timestamp=long_ago + HOUR
    )  # unkeyed
    answers = {output["id"]: output["labels"] for output in read_json(cluster, stream.labelsets, 312)}
    assert all(answers[str(number)] == [tag_of(number)] for number in range(300, 312))
    worker.stop()

    late = [{"ticket": {"no": str(number)}, "tags": tag_of(number)} for number in range(300, 310)]
    produce(
        cluster, tags, [*late, {"ticket": {"no": 310}, "tags": ["brand new"]}], timestamp=long_ago + 3 * HOUR
    )
    produce(cluster, tickets, [ticket(311, True), ticket(0, True)], timestamp=long_ago + 3 * HOUR)
    start_worker(*options).ready()
    probe.catch_up(route=tickets, route_labels=tags)
    wanted = {"predicted": 312, "labelled": 312, "late": 12, "repeated": 1, "rejected": 1, "expired": 0}
    wait_until(lambda: wanted.items() <= totals(cluster, stream)[0].items(), 20, "the counts")
    reports = totals(cluster, stream)[1].values()
    assert sum(report["total"]["sums"]["label_delay_ms"] for report in reports) == 12 * 2 * HOUR
    assert [report["held"] for report in reports] == [0, 0]
    assert any("brand new" in report["total"]["labels"] for report in reports)
    assert not probe.differences()
    assert dict(read(cluster, stream.rejected)[0].headers())["topic"] == tickets.encode()
    assert (len(read(cluster, tickets)), len(read(cluster, tags))) == (315, 11)


def test_a_second_stream_with_another_learner_takes_over_without_a_gap(cluster, stream, start_worker):
    tickets, second = f"{stream.name}-tickets", Stream(f"{stream.name}-next")
    create_topic(cluster, tickets, 2)
    options = ["--input-topic", tickets, *FIELDS, *WINDOW]
    old = start_worker(*options, "--learner", "isoup-rt").ready()
    produce(cluster, tickets, [ticket(number, True) for number in range(200)])
    new = start_worker(*options, stream=second)
    produce(cluster, tickets, [ticket(number, True) for number in range(200, 300)])
    new.ready()

    def f1(name):
        closed = [report for report in read_json(cluster, name.metrics) if report["closed"]]
        return len(closed) == 6 and closed[-1]["total"]["measures"]["f1_micro"]

    assert wait_until(lambda: f1(second)) > wait_until(lambda: f1(stream))
    old.terminate()
    produce(cluster, tickets, [ticket(300)])
    for name, count in ((stream, 300), (second, 301)):
        ids = [int(output["id"]) for output in read_json(cluster, name.labelsets, count)]
        assert sorted(ids) == list(range(count))


def test_a_backlog_of_200_days_in_three_partitions_loses_no_label(cluster, stream, start_worker):
    tickets, tags, count = f"{stream.name}-tickets", f"{stream.name}-tags", 12_000
    create_topic(cluster, tickets, 3, {"retention.ms": "-1"})
    create_topic(cluster, tags, 2, {"retention.ms": "-1"})
    chance, start = random.Random(0), int(time.time() * 1000) - 220 * 24 * HOUR
    opened = [start + number * 200 * 24 * HOUR // count for number in range(count)]
    tagged = sorted((at + chance.randrange(10 * 24 * HOUR), number) for number, at in enumerate(opened))
    producer = Producer({**cluster.confluent(), "enable.idempotence": True})
    for number, at in enumerate(opened):
        value = orjson.dumps(ticket(number) | {"history": "x" * 2000})  # more than is fetched at once
        ahead = 200 * 24 * HOUR * (number == 900)  # one wrong clock
        producer.produce(
            tickets, value, partition=chance.choices(range(3), [6, 3, 1])[0], timestamp=at + ahead
        )
    for at, number in tagged:
        label = {"ticket": {"no": number}, "tags": [tag_of(number)]}
        producer.produce(tags, orjson.dumps(label), partition=number % 2, timestamp=at)
    assert producer.flush(60) == 0
    forgetful = "from isoup.pipelines.stages import learn; learn.RECENT_BYTES = 0"  # so every label fetches
    worker = start_worker("--input-topic", tickets, "--labels-topic", tags, *FIELDS, patch=forgetful).ready()
    Probe(cluster, stream).catch_up(route=tickets, route_labels=tags)
    worker.terminate()
    counts = totals(cluster, stream)[0]
    assert (counts["predicted"], counts["labelled"], counts["expired"]) == (count, count, 0)


@pytest.mark.slow
def test_a_stream_grows_from_1_to_8_partitions_with_its_model(cluster, stream, start_worker, isoup, tmp_path):
    tickets, grown = f"{stream.name}-tickets", Stream(f"{stream.name}-8")
    create_topic(cluster, tickets, 2)
    options, now = ["--input-topic", tickets, *FIELDS], time.time()
    produce(
        cluster, tickets, [ticket(number, True) for number in range(200)], timestamp=int(now * 1000) - HOUR
    )
    old = start_worker(*options).ready()
    produce(cluster, tickets, map(ticket, range(200, 250)))
    Probe(cluster, stream).catch_up(route=tickets)

    isoup("model", "export", "--stream", stream.name, "--brokers", cluster.brokers, "-o", tmp_path / "model")
    produce(cluster, tickets, map(ticket, range(250, 300)))
    since = datetime.fromtimestamp(now - 60, UTC).isoformat()
    start_worker(
        *options, "--partitions", 8, "--warm-start", tmp_path / "model", "--from", since, stream=grown
    ).ready()
    old.terminate()
    produce(cluster, tickets, [*map(ticket, range(300, 350)), ticket(200, True)])

    Probe(cluster, grown).catch_up(route=tickets)
    answers = read_json(cluster, grown.labelsets, 150)
    assert {int(each["id"]): each["labels"] for each in answers} == {n: [tag_of(n)] for n in range(200, 350)}
    assert {each["partition"] for each in answers} == set(range(8))
    assert {int(each["id"]) for each in read_json(cluster, stream.labelsets)} >= set(range(200))
    wait_until(lambda: totals(cluster, grown)[0]["late"] == 1, 20, "the label of a ticket from before")


def test_from_latest_and_a_topic_that_grows(cluster, stream, start_worker):
    tickets, admin = f"{stream.name}-tickets", cluster.connect()
    create_topic(cluster, tickets)
    produce(cluster, tickets, [ticket(0)])
    options = ["--input-topic", tickets, *FIELDS, "--from", "latest", "--agents", "route"]
    worker = start_worker(
        *options, patch=planted(faults.constants, "watchdog", {"INTERVAL_SECONDS": 0.2})
    ).ready()
    produce(cluster, tickets, [ticket(1)])
    read(cluster, stream.examples, 1)
    admin.create_partitions([NewPartitions(tickets, 2)])[tickets].result()
    assert "went from 1 to 2 partitions; restart the workers" in worker.failure()
    produce(cluster, tickets, [ticket(2)], partition=1)
    start_worker(*options).ready()
    assert [example["id"] for example in read_json(cluster, stream.examples, 2)] == ["1", "2"]


def has_empty_control_batch(folder):
    """Walks the batch headers of a partition's segments."""
    for path in folder.glob("*.log"):
        data = path.read_bytes() if path.exists() else b""
        while data:
            if data[22] & 0x20 and not int.from_bytes(data[57:61]):
                return True
            data = data[12 + int.from_bytes(data[8:12]) :]
    return False


def test_a_compacted_transactional_topic_keyed_by_id(broker, cluster, stream, start_worker):
    tickets = f"{stream.name}-tickets"
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
    create_topic(cluster, tickets, config={"cleanup.policy": "compact", **eager})
    # A marker with a newer epoch than its records is emptied but kept, as each of a Java producer's is.
    writers = [Producer({**cluster.confluent(), "transactional.id": tickets}) for _ in range(2)]
    writers[0].init_transactions()
    writers[0].begin_transaction()
    writers[0].produce(tickets, orjson.dumps(ticket(9)), "aborted")
    writers[0].flush()
    writers[1].init_transactions()
    produce(cluster, tickets, [ticket(1), ticket(1, True)], key="one")

    def compacted():
        produce(cluster, tickets, [ticket(2)], key="two")
        time.sleep(0.2)
        return has_empty_control_batch(next(broker.folder.glob(f"*/{tickets}-0")))

    wait_until(compacted, 60, "an empty control batch")
    produce(cluster, tickets, [ticket(3)], key="three")
    start_worker("--input-topic", tickets, *FIELDS[2:], "--id-field", "@key", "--agents", "route").ready()
    examples = wait_until(
        lambda: (found := read_json(cluster, stream.examples, 3))[-1]["id"] == "three" and found
    )
    assert list(dict.fromkeys(example["id"] for example in examples)) == ["one", "two", "three"]
    assert [example["labels"] for example in examples if example["id"] == "one"] == [["login"]]
