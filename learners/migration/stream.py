"""A stream's own state in release 0.1.0: held examples, metrics totals and scored records."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import orjson

from isoup.learners import sparse
from isoup.learners.arrays import from_array, nest, part, to_array
from isoup.learners.contract import State
from isoup.learners.decision import no_traffic
from isoup.learners.join import feedback
from isoup.learners.join.examples import digest_of
from isoup.learners.join.held import EARLY, SETTLED, SHELVES, Entry, Held
from isoup.learners.join.steps import key_of
from isoup.learners.records import without_truth
from isoup.learners.rows import SHOWN
from isoup.learners.settings import HoldSettings

SUMS = ("cells", "accuracy", "precision", "recall", "exact", "ranking_loss", "average_precision", "log_loss")
NOTES = 16  # that the default learner kept for each label of a waiting example


def stream_from_v2(state: State) -> State:
    """All but the model. The examples keep their content, and every score."""
    about, old = from_array(state["about"]), part("held", state)
    model = from_array(state["model.about"])["settings"]
    plain = str(model["parameters"].get("plain")).lower() in ("1", "on", "t", "true", "y", "yes")
    notes = NOTES * (model["learner"] == "isoup" and not plain)
    data, times = old["bytes"].tobytes(), iter(old["times"].tolist())
    pieces = (data[start:stop] for start, stop in pairwise(old["ends"].tolist()))
    held = Held(HoldSettings(max_mb=np.inf))
    for shelf, ids in zip(SHELVES, from_array(old["ids"]), strict=True):
        for id in ids:
            entry = entry_from_v2(shelf, next(times), next(pieces))
            held.put(key_of(id), replace(entry, shown=shown_from_v2(next(pieces), notes)))
    about["hold"]["max_mb"] = max(about["hold"]["max_mb"], held.nbytes / 1e6)
    join = {"about": to_array({"trust": {}, "follows": 0, "asked": [0, 0]})} | nest("held", held.state())
    return {"about": to_array(about), "traffic": no_traffic(), **nest("join", join)}


def entry_from_v2(shelf: int, time: float, content: bytes) -> Entry:
    if shelf == EARLY:
        return Entry(shelf, time, feedback=b"[%b]" % content)
    record = orjson.loads(content)
    given = orjson.dumps(feedback.revised({}, record, feedback.Labelset())) * (shelf == SETTLED)
    return Entry(
        shelf, time, digest=digest_of(record), feedback=given, content=orjson.dumps(without_truth(record))
    )


def shown_from_v2(prediction: bytes, notes: int) -> bytes:
    """It was the scores, the notes and the decisions."""
    count = len(prediction) // (5 + 4 * notes)
    shown = np.zeros(count, SHOWN)
    shown["label"], shown["score"] = np.arange(count), np.frombuffer(prediction, np.float32, count)
    shown["decision"] = np.frombuffer(prediction, np.uint8, count, len(prediction) - count)
    return shown[np.lexsort((-shown["score"], shown["decision"] == 0))].tobytes()


def windows_from_v1(state: State, sums: int, signs: State) -> State:
    """The closed windows' total was a summary, and is now a tally with so many `sums`."""
    about, tally = from_array(state["about"]), part("tally", state)
    closed = about.pop("closed") or {"examples": 0, "sums": {}, "labels": {}, "counts": {}}
    about["past"] = {"counts": closed["counts"], "delay_ms": closed["sums"].get("label_delay_ms", 0)}
    if not tally:
        return {"about": to_array(about)} | signs
    tally["sums"] = np.pad(tally["sums"], (0, sums - len(SUMS)))
    past = {name: np.zeros_like(array) for name, array in tally.items()}
    past["examples"][0] = closed["examples"]
    past["sums"][: len(SUMS)] = [closed["sums"].get(name, 0) for name in SUMS]
    for slot, terms in closed["sums"].get("large_losses", {}).items():
        past["losses"][int(slot)] = terms["count"], terms["sum"]
    for place, name in enumerate(about["labels"]):
        if name in closed["labels"]:
            past["by_label"][place] = [*closed["labels"][name].values()]
    return {"about": to_array(about)} | signs | nest("tally", tally) | nest("past_tally", past)


def scored_from_v1(arrays: State) -> State:
    """Its scores, decisions and truth were matrices, with NaN for what was not known."""
    scores, truth = arrays["scores"], arrays["truth"]
    complete = np.isnan(truth).sum(1) == 0
    return {
        **arrays,
        "about": to_array(from_array(arrays["about"]) | {"remarks": []}),
        **nest("scores", sparse.from_matrix(scores)._asdict()),
        **nest("truth", sparse.from_matrix(truth)._asdict()),
        "decisions": arrays["decisions"][~np.isnan(scores)].astype(np.uint8),
        "complete": complete,
        "label_counts": np.full(len(truth), truth.shape[1], np.int32),
        "drift": np.zeros(len(truth), bool),
    }
