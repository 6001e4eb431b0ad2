"""The default learner on raw text, as saved models with their own thresholds: the tables of text.md."""

import lzma
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import mean
from typing import Any

import orjson
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.common import in_turn, parser, print_table, rate, timed
from benchmarks.text_peers import LinearSvms, omikuji_best, texts, words_and_grams
from isoup import Estimator
from isoup.learners.arrays import pack, unpack
from isoup.learners.evaluation.answering import labelsets, score_objects
from isoup.learners.evaluation.scored import Scored
from isoup.learners.model import Model
from isoup.learners.model_file import write_model
from isoup.learners.offline import evaluate
from isoup.learners.predicting import predict
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.settings import ModelSettings
from isoup.producers.generate import GeneratedStream, Shape

# The rows that are used, and how many of the last of those are the test.
SETS = {
    "banking": (None, 500),
    "goemotions": (10_000, 2000),
    "reuters": (5000, 2000),
    "cooking": (None, 2000),
}
SIZES = (100, 500, None)
ENCODER = "Xenova/all-MiniLM-L6-v2"

Stream = list[Record]
Reader = Callable[[str], tuple[Stream, Stream]]


def read(data_dir: Path, name: str) -> tuple[Stream, Stream]:
    """The training rows and the test rows."""
    (path,), (used, tested) = (data_dir / "text").glob(f"{name}.jsonl*"), SETS[name]
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    records = [row | {"id": str(row["id"])} for row in map(orjson.loads, data.splitlines()[:used])]
    return records[:-tested], records[-tested:]


def learn(records: Iterable[Record], **settings: Any) -> Model:
    model = Model(ModelSettings(**settings))
    evaluate(Prequential(model), records)
    return model


def saved(model: Model) -> Model:
    return Model.restore(unpack(pack(model.state())))


def ask(model: Model, records: Stream, answer: Callable[[Scored], list[Any]] = labelsets) -> list[Any]:
    return [each for scored in predict(model, records) for each in answer(scored)]


def f1(model: Model, test: Stream) -> float:
    pairs = [(set(tags), set(record["labels"])) for tags, record in zip(ask(model, test), test, strict=True)]
    return 2 * sum(len(tags & true) for tags, true in pairs) / sum(len(a) + len(b) for a, b in pairs)


def figure(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def coded(*streams: Stream) -> list[Stream]:
    """With label names that say nothing."""
    codes: dict[str, str] = {}
    return [
        [
            row | {"labels": [codes.setdefault(name, f"q{len(codes)}x") for name in row["labels"]]}
            for row in rows
        ]
        for rows in streams
    ]


def declaring(*streams: Stream) -> Record:
    return {
        "schema": {"labels": sorted({name for rows in streams for row in rows for name in row["labels"]})}
    }


@cache
def peer_f1(load: Reader, name: str, size: int | None) -> float:
    train, test = load(name)
    return LinearSvms(train[:size]).best_f1(test)


def leads(load: Reader, title: str, contestants: dict[str, Callable[[Stream, Stream], float]]) -> None:
    cells = [(name, size) for name in SETS for size in SIZES]
    results = {"Peer": [peer_f1(load, *cell) for cell in cells]}
    for contestant, run in contestants.items():
        results[contestant] = [run(load(name)[0][:size], load(name)[1]) for name, size in cells]
    rows = []
    for contestant, scores in results.items():
        ahead = [ours - theirs for ours, theirs in zip(scores, results["Peer"], strict=True)]
        by_set = [
            " ".join(map(figure, scores[at : at + len(SIZES)])) for at in range(0, len(cells), len(SIZES))
        ]
        rows.append([contestant, *by_set, f"{mean(ahead):+.3f}", f"{min(ahead):+.3f}"])
    print_table(f"{title}: micro-F1 after 100, 500 and all rows", ["", *SETS, "Mean lead", "Least"], rows)


def saved_f1(train: Stream, test: Stream, **settings: Any) -> float:
    return f1(saved(learn(train, **settings)), test)


def accuracy(load: Reader) -> None:
    contestants: dict[str, Callable[[Stream, Stream], float]] = {
        "isoup": saved_f1,
        "Labels as codes": lambda train, test: saved_f1(*coded(train, test)),
        "Labels declared": lambda train, test: saved_f1([declaring(train, test), *train], test),
        "Sorted by label": lambda train, test: saved_f1(sorted(train, key=lambda row: row["labels"]), test),
    }
    leads(load, "Few labelled rows", contestants)


def embeddings(load: Reader) -> None:
    leads(load, f"With {ENCODER}", {"isoup": partial(saved_f1, embeddings=ENCODER)})


def day_one(load: Reader) -> None:
    def after(lessons: int, name: str) -> str:
        train, test = load(name)
        return figure(saved_f1([declaring(train, test), *train[:lessons]], test))

    rows = [[lessons, *(after(lessons, name) for name in SETS)] for lessons in (0, 1, 5, 20)]
    print_table("Declared labels: micro-F1 after the first lessons", ["Lessons", *SETS], rows)


def odd_records(load: Reader) -> None:
    rows = []
    for name in SETS:
        train, test = load(name)[0][:1000], load(name)[1]
        typo = saved(learn([*train, {"id": "odd", "text": train[7]["text"], "labels": ["tpyo"]}]))
        strays: Record = train[7] | {"id": "odd", "labels": [f"stray{number}" for number in range(1000)]}
        scores = saved_f1(train, test), saved_f1([*train[:500], strays, *train[500:]], test)
        rows.append([name, f"{mean('tpyo' in tags for tags in ask(typo, test)):.1%}", *map(figure, scores)])
    header = ["Set", "Tagged with a label seen once", "Micro-F1", "With a record of 1,000 stray labels"]
    print_table("One odd record among 1,000", header, rows)


def speed(load: Reader, repeats: int = 3) -> None:
    """We answer as a library, as the peer does, and as `isoup predict` does, from records to labelsets."""
    rows = []
    for name in SETS:
        train, test = load(name)
        fitting, peer = timed(partial(LinearSvms, train))
        ((learning, model),) = in_turn(repeats, partial(timed, partial(learn, train)))
        with tempfile.TemporaryDirectory() as folder:
            write_model(model, path := Path(folder, "text.model"))
            estimator, size = Estimator.load(path), path.stat().st_size
        ways = partial(estimator.predict, texts(test)), partial(ask, model, test), partial(peer.margins, test)
        *ours, theirs = (
            seconds.cpu for seconds, _ in in_turn(repeats, *(partial(timed, way) for way in ways))
        )
        learnt = f"{learning.cpu:.2f}", f"{fitting.cpu:.2f}", f"{learning.cpu / fitting.cpu:.2f}"
        answered = (f"{rate(len(test), each)} ({theirs / each:.1f} ×)" for each in ours)
        rows.append([name, *learnt, rate(len(test), theirs), *answered, f"{size / 1e6:.0f}"])
    header = ["Set", "Learning, CPU s", "Peer's fit", "Share", "Peer's texts a second", "`Estimator.predict`"]
    print_table("Learning a whole set online, and answering", [*header, "`isoup predict`", "File, MB"], rows)


def calibration(load: Reader) -> None:
    """Over the test rows, as a stream that goes on learning."""
    rows = []
    for name in SETS:
        train, test = load(name)
        row = [name]
        for size in 500, None:
            report = evaluate(Prequential(learn(train[:size])), test[:500])
            sure = evaluate(Prequential(learn(train[:size], threshold="precision=0.9")), test)
            found = report["total"]["measures"]["f1_micro"], report["expected"]["f1"]
            row += map(figure, [*found, sure["total"]["measures"]["precision_micro"]])
        rows.append(row)
    header = [f"{what}, {size}" for size in ("500 rows", "all") for what in ("F1", "Expected", "Precision")]
    print_table("Expected F1, and the precision of `--threshold precision=0.9`", ["Set", *header], rows)


def drift(load: Reader) -> None:
    rows = []
    for name in SETS:
        train, test = load(name)
        names = declaring(train, test)["schema"]["labels"]
        following = dict(zip(names, names[1:] + names[:1], strict=True))
        half = len(train) // 2
        moved, asked = (
            [row | {"labels": [*map(following.get, row["labels"])]} for row in each]
            for each in (train[half : half + 500], test)
        )
        scores = saved_f1(*coded([*train[:half], *moved], asked)), saved_f1(*coded(moved, asked))
        rows.append([name, *map(figure, scores)])
    title = "Every label moves to the next halfway through: micro-F1 500 rows later"
    print_table(title, ["Set", "The model", "A new one, of those 500 rows"], rows)


def precision_at_1(best: Sequence[str | None], test: Stream) -> str:
    return figure(mean(label in record["labels"] for label, record in zip(best, test, strict=True)))


def best_labels(model: Model, test: Stream) -> list[str | None]:
    return [
        next(iter(orjson.loads(scores)), None) for scores in ask(model, test, partial(score_objects, top=1))
    ]


def many_labels(load: Reader) -> None:
    """`isoup generate` gives a label twelve features, so with 1,000 features many labels look alike."""
    rows: list[list[str]] = []
    for labels, features in (300, 1000), (30_000, 1000), (300, 100_000), (30_000, 100_000):
        stream = GeneratedStream(Shape(rows=60_000, labels=labels, features=features))
        records = [*stream.examples()]
        train, test = records[:-3000], records[-3000:]
        seconds, model = timed(partial(learn, [{"schema": {"labels": stream.labels}}, *train]))
        best = best_labels(saved(model), test), omikuji_best(train, test, TfidfVectorizer())
        title = f"Generated, {labels:,} labels, {features:,} features"
        rows.append([title, f"{seconds.cpu:.1f}", *(precision_at_1(each, test) for each in best)])
    train, test = load("cooking")
    seconds, model = timed(partial(learn, train))
    best = best_labels(saved(model), test), omikuji_best(train, test, words_and_grams())
    rows.append(["cooking, 736 labels", f"{seconds.cpu:.1f}", *(precision_at_1(each, test) for each in best)])
    print_table("Many labels", ["Stream", "Learning, CPU s", "Precision at 1", "Omikuji's"], rows)


SECTIONS = (accuracy, day_one, odd_records, drift, calibration, speed, many_labels, embeddings)


def main() -> None:
    sections = {section.__name__.replace("_", "-"): section for section in SECTIONS}
    options = parser(__doc__)
    options.add_argument("--table", action="append", choices=sections, help="repeatable; default: all")
    arguments = options.parse_args()
    if not arguments.data_dir:
        options.error("--data-dir must name a folder whose text/ has the four sets")
    load = cache(partial(read, arguments.data_dir))
    f1(learn(load("banking")[0][:50]), load("banking")[1])  # compiles
    for section in map(sections.__getitem__, arguments.table or sections):
        section(load)


if __name__ == "__main__":
    main()
