"""Late labels in Quix Streams and Vowpal Wabbit: `python quix_tickets.py BROKERS TOPIC HOLD LABEL...`.

It is exactly-once, and is told the labels beforehand. HOLD is `state` to keep waiting tickets in Quix's
store, so that they survive a crash as ours do, or `memory` for a dict. Its model does not survive one.
It tags the best label and any other at 0.5.
"""

import re
import sys
import tempfile
from collections import Counter

from pylibvw import example, vw
from quixstreams import Application
from vowpalwabbit import Workspace

WORDS = re.compile(r"\w+|[?!]")


class Tagger:
    def __init__(self, labels: list[str]) -> None:
        self.labels, self.numbers = labels, {label: str(index) for index, label in enumerate(labels)}
        options = "--probabilities --loss_function logistic --quiet -b 22"
        self.model = Workspace(f"--multilabel_oaa {len(labels)} {options}")
        self.waiting: dict[str, list] = {}
        self.counts: Counter[str] = Counter()

    def __call__(self, record: dict, state=None) -> list[dict]:
        if not self.counts:
            print("consuming", flush=True)
            self.counts["rows"] = 0
        if "text" not in record:
            held = state.get("ticket") if state else self.waiting.pop(record["id"])
            return self.learn(record["labels"], *held)
        words = " ".join(WORDS.findall(record["text"].lower()))
        values = self.run(vw.predict, f"| {words}")
        scores, cut = dict(zip(self.labels, values, strict=True)), min(max(values), 0.5)
        labels = [label for label, score in scores.items() if score >= cut]
        if state:
            state.set("ticket", [words, labels])
        else:
            self.waiting[record["id"]] = [words, labels]
        return [{"id": record["id"], "scores": scores, "labels": labels}]

    def learn(self, truth: list[str], words: str, shown: list[str]) -> list[dict]:
        self.run(vw.learn, f"{','.join([self.numbers[label] for label in truth])} | {words}")
        counts = self.counts
        counts.update(rows=1, hits=len(set(shown).intersection(truth)), sizes=len(shown) + len(truth))
        return [] if counts["rows"] % 100 else [{"f1_micro": 2 * counts["hits"] / counts["sizes"]}]

    def run(self, step, line: str) -> list[float]:
        step(self.model, parsed := example(self.model, 0, line))
        values = parsed.get_scalars()
        vw._finish_example(self.model, parsed)
        return values


def main(state_dir: str, brokers: str, source: str, hold: str, *labels: str) -> None:
    app = Application(
        brokers,
        consumer_group=f"{source}.{hold}",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=state_dir,
        loglevel="WARNING",
    )
    rows = app.dataframe(app.topic(source)).apply(Tagger([*labels]), expand=True, stateful=hold == "state")
    answers = rows.filter(lambda row: "id" in row)
    answers[["id", "scores"]].to_topic(app.topic(f"{source}.{hold}.predictions"))
    answers[["id", "labels"]].to_topic(app.topic(f"{source}.{hold}.labelsets"))
    rows.filter(lambda row: "id" not in row).to_topic(app.topic(f"{source}.{hold}.metrics"))
    app.run()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, *sys.argv[1:])
