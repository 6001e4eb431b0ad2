"""Each Python method on a small and a large input."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import isoup.river
import isoup.sklearn
from benchmarks.common import parser, print_table, timed
from benchmarks.tickets import SIZES, tickets
from isoup import Estimator

ONE_BY_ONE = 2000  # rows at most, for the methods that take one


def calls(rows: int, labels: int, file: Path) -> Iterator[tuple[str, Callable[[], Any], int]]:
    """A name, a call, and the rows that it takes. Later calls use the models of earlier ones."""
    records = tickets(rows, labels)
    texts, tags = [row["text"] for row in records], [row["labels"] for row in records]
    frame = pd.DataFrame({"text": texts, "plan": [f"p{at % 5}" for at in range(rows)], "seats": range(rows)})
    few = [*zip(texts, tags, strict=True)][:ONE_BY_ONE]
    model, framed, river, batch = (
        Estimator(),
        Estimator(),
        isoup.river.Classifier(),
        isoup.sklearn.Classifier(),
    )

    def in_turns(learner: Any) -> Callable[[], Any]:
        return lambda: [(learner.predict_one(x), learner.learn_one(x, y)) for x, y in few]

    yield "partial_fit", lambda: model.partial_fit(texts, tags), rows
    yield "partial_fit, of a data frame", lambda: framed.partial_fit(frame, tags), rows
    yield "predict", lambda: model.predict(texts), rows
    yield "predict, of a data frame", lambda: framed.predict(frame), rows
    yield "predict_proba", lambda: model.predict_proba(texts), rows
    yield "predict_one", lambda: [model.predict_one(x) for x, _ in few], len(few)
    yield "predict_proba_one", lambda: [model.predict_proba_one(x) for x, _ in few], len(few)
    yield "learn_one", lambda: ([model.learn_one(x, y) for x, y in few], model.model), len(few)
    yield "predict_one + learn_one", in_turns(model), len(few)
    yield "river: predict_one + learn_one", in_turns(river), len(few)
    yield "sklearn: fit", lambda: batch.fit(texts, tags), rows
    yield "sklearn: predict", lambda: batch.predict(texts), rows
    yield "sklearn: predict_proba", lambda: batch.predict_proba(texts), rows
    yield "sklearn: predict, of one row", lambda: [batch.predict([x]) for x, _ in few], len(few)
    yield "save, the whole call", lambda: model.save(file), 1
    yield "load, the whole call", lambda: Estimator.load(file), 1
    yield "copy.deepcopy, the whole call", lambda: copy.deepcopy(model), 1


def microseconds(rows: int, labels: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        each = calls(rows, labels, Path(folder, "model"))
        return {name: 1e6 * timed(call)[0].cpu / count for name, call, count in each}


def main() -> None:
    parser(__doc__).parse_args()
    _, small, large = (microseconds(*SIZES[size]) for size in ("small", *SIZES))  # one compiles
    table = [[name, f"{small[name]:,.0f}", f"{large[name]:,.0f}"] for name in small]
    print_table("Each method, in CPU microseconds a row", ["", *SIZES], table)


if __name__ == "__main__":
    main()
