"""Our job in Quix Streams and Vowpal Wabbit, exactly-once: `python quix_peer.py BROKERS TOPIC`.

It runs in an environment of its own (quixstreams, vowpalwabbit, orjson), as Quix pins an older Kafka client.
It does less than a worker: no record checks, late labels or snapshots, and one measure. It tags the best
label and any other at 0.5, which on 20NG is the best of the rules in `peers.py`.
Given a broker's address, Quix talks to that broker alone.
"""

import sys
import tempfile
from collections import Counter

from pylibvw import example, vw
from quixstreams import Application
from vowpalwabbit import Workspace

WINDOW = 1000


class Tagger:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def declare(self, schema: dict) -> None:
        self.labels = schema["labels"]
        self.numbers = {label: str(index) for index, label in enumerate(self.labels)}
        self.columns = {name: str(index) for index, name in enumerate(schema["features"])}
        options = "--probabilities --loss_function logistic --quiet"
        self.model = Workspace(f"--multilabel_oaa {len(self.labels)} {options}")
        print("consuming", flush=True)

    def __call__(self, record: dict) -> list[dict]:
        if "schema" in record:
            self.declare(record["schema"])
        if "features" not in record:
            return []
        columns, truth = self.columns, record["labels"]
        terms = [
            columns[name] if value == 1 else f"{columns[name]}:{value}"
            for name, value in record["features"].items()
        ]
        line = f"{','.join([self.numbers[label] for label in truth])} | {' '.join(terms)}"
        vw.learn(
            self.model, parsed := example(self.model, 0, line)
        )  # leaves the scores from before it learnt
        values = parsed.get_scalars()
        vw._finish_example(self.model, parsed)
        scores, cut = dict(zip(self.labels, values, strict=True)), min(max(values), 0.5)
        labels = [label for label, score in scores.items() if score >= cut]
        self.counts["rows"] += 1
        self.counts["hits"] += len(set(labels).intersection(truth))
        self.counts["sizes"] += len(labels) + len(truth)
        return [{"id": record["id"], "scores": scores, "labels": labels}]

    def report(self, _: dict) -> dict:
        return {"examples": self.counts["rows"], "f1_micro": 2 * self.counts["hits"] / self.counts["sizes"]}


def main(brokers: str, source: str, state_dir: str) -> None:
    app = Application(
        brokers,
        consumer_group=f"{source}.peer",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=state_dir,
        loglevel="WARNING",
    )
    tagger = Tagger()

    rows = app.dataframe(app.topic(source)).apply(tagger, expand=True)
    rows[["id", "scores"]].to_topic(app.topic(f"{source}.predictions"))
    rows[["id", "labels"]].to_topic(app.topic(f"{source}.labelsets"))
    full = rows.filter(lambda _: tagger.counts["rows"] % WINDOW == 0)
    full.apply(tagger.report).to_topic(app.topic(f"{source}.peer.metrics"))
    app.run()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:3], folder)
