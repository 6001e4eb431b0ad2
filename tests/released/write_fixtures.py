"""Wrote the archives in this folder, from generated data. They never change, as the release does not.

Run it in a checkout of commit 114363f, with that commit installed: `PYTHONPATH=. python THIS_FILE FOLDER`.
"""

import base64
import csv
import json
import random
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from learners.adapters import Estimator

from learners.registry import LEARNERS
from pipelines.runtime.kafka.local.broker import LocalBroker
from pipelines.runtime.kafka.topics import AGENTS, ROUTE_AGENTS, Stream, plan_topics
from tests.fixtures.guarantee import Probe
from tests.fixtures.kafka import create_topic, produce, read, read_json, wait_until
from tests.fixtures.workers import SHORT_SESSION, Worker

WORDS = {"billing": "invoice refund card", "login": "password locked token", "crash": "freeze error trace"}
EPOCH = 1_767_225_600_000  # 2026, in milliseconds


def ticket(number):
    chance = random.Random(number)
    tags = sorted(chance.sample(list(WORDS), chance.choice([1, 1, 2])))
    words = [chance.choice(WORDS[tag].split()) for tag in tags * 2] + [f"w{chance.randrange(40)}"]
    subject = " ".join(words).capitalize()
    return {"ref": f"t{number}", "subject": subject, "size": chance.randrange(9), "tags": tags}


def plant(number):
    chance = random.Random(number)
    height, pot, potted = (
        round(chance.uniform(1, 90), 1),
        chance.choice(["clay", "tin"]),
        chance.random() < 0.5,
    )
    return {"id": number, "height": height, "pot": pot, "indoors": str(potted).lower()} | {
        "tall": int(height > 50),
        "dry": int(pot == "clay" and potted),
        "water": round(height / 10 + 3 * (pot == "clay") + chance.gauss(0, 0.2), 2),
        "light": round(100 - height + chance.gauss(0, 2), 2),
    }


def isoup(*arguments):
    command = [Path(sys.executable).with_name("isoup"), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


def write_models(folder):
    """Each model, the options that `predict` needed, and what it answered to rows that were not learnt."""
    text = "--id-field ref --text-field subject --labels-field tags"
    plants = "--feature-field height --feature-field pot --feature-field indoors"
    labels, targets = "--labels-field tall --labels-field dry", "--labels-field water --labels-field light"
    own = "--learner examples.logistic:Logistic"
    cases = {
        "text": (ticket, "jsonl", text, ""),
        "text-per-label": (ticket, "jsonl", text, "--learner htps --set buffer=100 --threshold per-label"),
        "table": (plant, "csv", f"{plants} {labels}", "--set grace=50 --threshold cardinality"),
        "regression": (plant, "csv", f"{plants} {targets}", "--task regression --learner isoup-mt"),
        "own": (ticket, "jsonl", f"{text} {own}", "--set rate=0.5"),
    }
    about = {}
    for name, (make, suffix, options, training) in cases.items():
        learnt, asked, model = (folder / f"{name}.{end}" for end in (f"learnt.{suffix}", suffix, "model"))
        write_rows(learnt, [make(number) for number in range(600)])
        write_rows(asked, [make(number) for number in range(600, 660)])
        isoup("evaluate", learnt, "--save", model, *options.split(), *training.split())
        learnt.unlink()
        answers = list(map(json.loads, isoup("predict", model, asked, *options.split()).splitlines()))
        about[name] = {"file": asked.name, "options": options, "training": training, "answers": answers}
    (folder / "models.json").write_text(json.dumps(about))


def write_scores(folder):
    """Every tenth prequential score of each paper learner, on rows with numbers, categories and gaps."""
    chance, rows = np.random.default_rng(0), []
    for _ in range(1500):
        a, b, c = chance.normal(size=3).round(2).tolist()
        colour = ["red", "green", "blue"][chance.integers(3)]
        x = {"a": a, "b": round(50 + 10 * b, 1), "c": None if chance.random() < 0.05 else c, "colour": colour}
        targets = np.array([3 * a, b - c, a + 2 * (colour == "red")]) + chance.normal(size=3) / 3
        rows.append((x, dict(zip("pqr", (10 + targets).round(2).tolist(), strict=True))))
    cases = [(name, "classification") for name in LEARNERS if name != "isoup"]
    for name, task in cases + [(name, "regression") for name in ("isoup-rt", "isoup-mt", "bag-rt", "bag-mt")]:
        model, scores = Estimator(name, task=task), []
        for number, (x, y) in enumerate(rows):
            if number % 10 == 9 and task == "regression":
                scores.append(list(model.predict_one(x).values()))
            elif number % 10 == 9:
                scores.append([odds[True] for odds in model.predict_proba_one(x).values()])
            model.learn_one(x, y if task == "regression" else {key: value > 10.5 for key, value in y.items()})
        np.save(folder / f"{name}.{task}.npy", np.float32(scores))
    (folder / "rows.json").write_text(json.dumps(rows))


def unlabelled(numbers):
    return [ticket(number) | {"tags": None} for number in numbers]


def labels_of(numbers):
    return [{key: ticket(number)[key] for key in ("ref", "tags")} for number in numbers]


def write_stream(folder, ending):
    """A stream on the user's two topics, ended by a signal; and what the release did with the `sequel`."""
    stream, sources = Stream("s"), {"route": "s-tickets", "route-labels": "s-tags"}
    options = "--id-field ref --text-field subject --feature-field size --labels-field tags --window 50"
    options += " --partitions 2"
    with (
        LocalBroker(properties={"group.min.session.timeout.ms": 1000}) as broker,
        TemporaryDirectory() as logs,
    ):
        cluster, minutes = broker.cluster, iter(range(1000))
        probe = Probe(cluster, stream)
        inputs = sources | dict.fromkeys(AGENTS, stream.scored) | {"learn": stream.examples}

        def start(agents):
            topics = "--input-topic", sources["route"], "--labels-topic", sources["route-labels"]
            arguments = [*options.split(), *topics, "--agents", agents]
            return Worker(cluster, stream, Path(logs) / agents, arguments, SHORT_SESSION).ready()

        def send(agent, records, readers=AGENTS):
            produce(cluster, sources[agent], records, timestamp=EPOCH + 60_000 * next(minutes))
            for name in agent, *readers:
                wait_until(lambda name=name: probe.group_offsets(name) == probe.ends(inputs[name]))

        def end(worker, number):
            worker.signal(number)
            worker.ended()

        for agent, topic in sources.items():
            create_topic(cluster, topic, 2 if agent == "route" else 1, {"retention.ms": -1})
        everything = start("learn,predictions,labelsets,metrics,route")
        send("route", [ticket(number) for number in range(300)] + unlabelled(range(300, 340)) + [b"not JSON"])
        send("route-labels", labels_of([*range(300, 310), *range(900, 910)]))
        end(everything, signal.SIGTERM)

        front, back = start("learn,route"), start("predictions,labelsets,metrics")
        send("route", [ticket(number) for number in range(340, 420)] + unlabelled(range(420, 440)))
        send("route-labels", labels_of([*range(310, 320), *range(910, 915)]))
        end(back, ending)
        send("route", [ticket(number) for number in range(440, 500)] + unlabelled(range(500, 510)), ["learn"])
        send("route-labels", labels_of(range(320, 325)), ["learn"])
        end(front, ending)
        for agent in "learn", "metrics":
            assert all(bool(probe.progress(agent, at).records) == (ending == signal.SIGKILL) for at in (0, 1))

        topics = {topic: {} for topic in sources.values()}
        topics |= {
            topic.name: topic.config for topic in plan_topics(stream, 2, dict.fromkeys(ROUTE_AGENTS, 1))
        }
        for topic, config in topics.items():
            (folder / f"{topic}.topic").write_text(json.dumps(dumped(probe, topic) | {"config": config}))
        groups = {stream.group(agent): [topic, probe.group_offsets(agent)] for agent, topic in inputs.items()}

        wrong = [{"ref": f"t{number}", "tags": list(WORDS)} for number in (0, 1, 345, 445)]
        sequel = [
            ("route", unlabelled(range(600, 660))),  # for the model as it stands
            ("route", unlabelled(range(900, 915))),  # whose labels came early
            ("route-labels", labels_of([*range(325, 340), *range(420, 440), *range(500, 510)])),  # late
            ("route-labels", labels_of([2, 300, 346, 446]) + wrong),  # repeats and corrections
        ]
        worker = start("learn,predictions,labelsets,metrics,route")
        for agent, records in sequel:
            send(agent, records)
        time.sleep(8)  # for the last previews
        end(worker, signal.SIGTERM)
        about = {
            "options": options,
            "sources": sources,
            "groups": groups,
            "sequel": [(sources[agent], records) for agent, records in sequel],
            "sequel_time": EPOCH + 60_000 * next(minutes),
            "labelsets": read_json(cluster, stream.labelsets),
            "predictions": read_json(cluster, stream.predictions),
            "reports": [
                *{report["partition"]: report for report in read_json(cluster, stream.metrics)}.values()
            ],
        }
        (folder / "stream.json").write_text(json.dumps(about))


def dumped(probe, topic):
    """The committed records. Transactions leave gaps between their offsets."""

    def text(data):
        return None if data is None else base64.b64encode(data).decode()

    records = [
        {
            "partition": message.partition(),
            "offset": message.offset(),
            "timestamp": message.timestamp()[1],
            "key": text(message.key()),
            "value": text(message.value()),
            "headers": [(name, text(value)) for name, value in message.headers() or ()],
        }
        for message in read(probe.cluster, topic)
    ]
    ends = [end for _, end in sorted(probe.ends(topic).items())]
    return {"ends": ends, "records": records}


ARCHIVES = {
    "models": write_models,
    "scores": write_scores,
    "stopped": lambda folder: write_stream(folder, signal.SIGTERM),
    "killed": lambda folder: write_stream(folder, signal.SIGKILL),
}

if __name__ == "__main__":
    for name, write in ARCHIVES.items():
        if not (path := Path(sys.argv[1]) / f"{name}.zip").exists():
            with TemporaryDirectory() as temporary:
                write(Path(temporary))
                with zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive:
                    for file in sorted(Path(temporary).iterdir()):
                        archive.write(file, file.name)
