import json
import os
import re
import signal
import socket
from collections import Counter

import pytest

from isoup.learners.settings import Task
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.producers.generate import GeneratedStream, Shape
from tests.fixtures.kafka import read, read_json, wait_until

pytestmark = pytest.mark.kafka

ROWS = 2000
PAPER_001 = [
    "20NG-F.arff",
    "Enron.arff.bz2",
    "Imdb.arff.bz2",
    "OHSUMED-F.arff",
    "SLASHDOT-F.arff",
    "tmc2007-500.arff",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    for task in Task:
        GeneratedStream(Shape(rows=ROWS, features=200, labels=6, task=task)).write(folder / f"{task}.arff")
    return {task: folder / f"{task}.arff" for task in Task}


def assert_equals_evaluate(printed, isoup, *arguments):
    streamed, offline = json.loads(printed), json.loads(isoup("evaluate", *arguments, "--json").stdout)
    assert streamed.keys() == offline.keys()
    assert offline["examples"] > 0 and streamed["seconds"] > 0
    for key in ("learner", "examples", "measures"):
        assert streamed[key] == offline[key]


def process_of(command, argument):
    def find():
        assert command.process.poll() is None, command.err.read_text()
        return [process for process in command.family() if argument in (process.info["cmdline"] or ())]

    return wait_until(find, 200)[0]


def test_run_on_its_own_broker_equals_evaluate_and_leaves_nothing(start, isoup, files):
    file = files[Task.CLASSIFICATION]
    command = start("run", file, "--json", ISOUP_AGENTS="learn", ISOUP_INPUT_TOPIC="meant-for-another-worker")
    assert re.fullmatch("(Compiling .*\n)?", command.finish())
    assert_equals_evaluate(command.out.read_text(), isoup, file)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (Task.CLASSIFICATION, "--label-delay 300 --limit 1500 --threshold 0.4 --set max_mb=64 --seed 3"),
        (Task.REGRESSION, "--task regression"),
    ],
)
def test_run_on_a_cluster_equals_evaluate(isoup, cluster, files, task, options):
    arguments = (files[task], *options.split())
    result = isoup("run", *arguments, "--json", "--brokers", cluster.brokers)
    assert_equals_evaluate(result.stdout, isoup, *arguments)


def test_four_partitions_give_each_row_one_prediction_and_one_labelset(isoup, cluster, files):
    result = isoup("run", files[Task.CLASSIFICATION], "--partitions", 4, "--brokers", cluster.brokers)
    assert f"on {ROWS:,} examples" in result.stdout
    prefix = re.search(r"run-\w+\.", result.stderr)[0]
    for topic in ("predictions", "labelsets"):
        records = read_json(cluster, prefix + topic)
        assert Counter(record["id"] for record in records) == Counter(map(str, range(ROWS)))
        assert {record["partition"] for record in records} == {0, 1, 2, 3}


def test_malformed_row_stops_everything_with_its_line(start, files, tmp_path):
    lines = files[Task.CLASSIFICATION].read_text().splitlines()
    (broken := tmp_path / "broken.arff").write_text("\n".join([*lines, "{0 oops}"]))
    error = start("run", broken).finish(2).splitlines()[-1]
    assert re.match(rf"isoup: .*broken\.arff\D+{len(lines) + 1}\b.*{ROWS} rows were sent", error)


@pytest.mark.parametrize(
    ("argument", "name"),
    [("worker", "the worker"), pytest.param("kafka.Kafka", "the local Kafka", marks=pytest.mark.slow)],
)
def test_dead_worker_or_broker_stops_everything(start, files, argument, name):
    command = start("run", files[Task.CLASSIFICATION], "--rate", 10)
    options = dict(word.split("=", 1) for word in process_of(command, "worker").cmdline() if "=" in word)
    read(Cluster(options["--brokers"]), f"{options['--stream']}.examples", at_least=2)
    process_of(command, argument).kill()
    assert command.finish(2).endswith(f"isoup: {name} stopped: killed by signal 9\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_sigterm_stops_everything(start, files, number):
    command = start("run", files[Task.CLASSIFICATION], "--rate", 10)
    process_of(command, "worker")
    os.killpg(command.process.pid, number)
    assert "Traceback" not in command.finish(128 + number)


@pytest.mark.slow
def test_unreachable_cluster_is_one_line(start, files):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        error = start("run", files[Task.CLASSIFICATION], "--brokers", address).finish(2)
    assert re.fullmatch(f"isoup: cannot connect to Kafka at {address}: .*refused\n", error)


@pytest.mark.slow
def test_generated_sample_gives_the_same_table_twice(isoup, cluster):
    first, second = (isoup("run", "--brokers", cluster.brokers).stdout for _ in range(2))
    assert "f1_micro" in first
    assert first.partition("seconds")[0] == second.partition("seconds")[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", PAPER_001)
def test_run_equals_evaluate_on_the_papers_datasets(isoup, cluster, dataset, name):
    result = isoup("run", dataset(name), "--json", "--brokers", cluster.brokers)
    assert_equals_evaluate(result.stdout, isoup, dataset(name))
