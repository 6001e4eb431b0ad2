"""The tables of the prototype-selection and cultural-algorithm papers beside ours, and the methods' speed."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import isoup, parser, print_table, rate, repeated, timed
from isoup.learners.contract import SCORE
from isoup.learners.model import Model
from isoup.learners.settings import ModelSettings
from isoup.learners.window import sliced
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.pipelines.experiments.dataset import load, training_batch
from isoup.pipelines.experiments.presets import PRESETS, Paper
from isoup.producers.generate import GeneratedStream
from isoup.producers.shape import Shape

# Hamming loss and reduction rate in Table 5 of the prototypes paper, in the order of the preset's learners.
TABLE_5 = {
    "cal500": (
        [0.19, 0.19, 0.19, 0.19, 0.19, 0.19, 0.19, 0.19, 0.19, 0.18, 0.19],
        [0, 8.28, 0.75, 19.45, 0.0, 0.10, 14.26, 1.20, 32.92, 0.0, 0.35],
    ),
    "emotions": (
        [0.24, 0.26, 0.26, 0.25, 0.29, 0.24, 0.26, 0.26, 0.26, 0.30, 0.24],
        [0, 39.88, 40.26, 60.62, 26.64, 14.67, 51.05, 51.64, 69.06, 39.97, 21.67],
    ),
    "water-quality": (
        [0.33, 0.34, 0.33, 0.34, 0.36, 0.33, 0.35, 0.33, 0.34, 0.37, 0.33],
        [0, 45.71, 18.99, 54.65, 5.33, 12.74, 58.16, 26.68, 66.20, 10.85, 17.73],
    ),
    "scene": (
        [0.11, 0.12, 0.12, 0.12, 0.13, 0.12, 0.14, 0.14, 0.14, 0.17, 0.14],
        [0, 51.93, 51.93, 53.03, 50.44, 43.05, 70.75, 70.75, 74.50, 75.69, 58.85],
    ),
    "yeast": (
        [0.24, 0.27, 0.26, 0.26, 0.30, 0.26, 0.27, 0.26, 0.27, 0.30, 0.26],
        [0, 48.26, 31.27, 54.72, 16.61, 33.95, 59.09, 39.80, 65.07, 24.90, 43.61],
    ),
    "birds": (
        [0.05, 0.06, 0.05, 0.05, 0.08, 0.05, 0.06, 0.05, 0.05, 0.08, 0.05],
        [0, 55.70, 15.50, 22.71, 58.18, 34.81, 61.59, 18.80, 26.28, 62.87, 40.62],
    ),
    "chd49": (
        [0.35, 0.36, 0.36, 0.38, 0.40, 0.37, 0.37, 0.37, 0.38, 0.40, 0.38],
        [0, 42.18, 32.20, 58.64, 14.74, 30.98, 57.20, 44.97, 70.82, 24.89, 45.33],
    ),
}
# Mean Hamming score on emotions, scene, yeast and cal500 in Tables 3 and 6 to 9 of the cultural paper.
# Its two prediction methods are not defined; the first stands beside our average, the second beside our vote.
CULTURAL = {
    "nbmlc:density=gaussian": (0.6884, 0.8212, 0.7688, 0.8622),
    "nbmlc:density=cauchy": (0.6892, 0.8151, 0.7673, 0.8635),
    "nbmlc:density=discrete,bins=10": (0.8168, 0.8614, 0.7958, 0.8740),
    "ca-wnb:density=gaussian,top=1": (0.7938, 0.8630, 0.7901, 0.8813),
    "ca-wnb:density=cauchy,top=1": (0.8040, 0.8732, 0.7948, 0.8800),
    "ca-wnb:density=gaussian,top=10": (0.7939, 0.8647, 0.7953, 0.8821),
    "ca-wnb:density=gaussian,top=20": (0.7939, 0.8653, 0.7955, 0.8823),
    "ca-wnb:density=gaussian,top=30": (0.7937, 0.8654, 0.7951, 0.8822),
    "ca-wnb:density=gaussian,top=10,combine=vote": (0.8011, 0.8656, 0.7938, 0.8829),
    "ca-wnb:density=gaussian,top=20,combine=vote": (0.8013, 0.8658, 0.7972, 0.8832),
    "ca-wnb:density=gaussian,top=30,combine=vote": (0.7938, 0.8660, 0.7921, 0.8829),
    "ca-wnb:density=cauchy,top=10": (0.8039, 0.8725, 0.7943, 0.8801),
    "ca-wnb:density=cauchy,top=20": (0.8071, 0.8724, 0.7927, 0.8801),
    "ca-wnb:density=cauchy,top=30": (0.7984, 0.8701, 0.7904, 0.8793),
    "ca-wnb:density=cauchy,top=10,combine=vote": (0.8070, 0.8746, 0.7941, 0.8811),
    "ca-wnb:density=cauchy,top=20,combine=vote": (0.8088, 0.8750, 0.7943, 0.8812),
    "ca-wnb:density=cauchy,top=30,combine=vote": (0.8040, 0.8735, 0.7932, 0.8800),
}


def compared(arguments, paper, *options):
    """The results of `isoup compare --paper`, by dataset and learner."""
    folder = arguments.output / paper
    for name in ("data_dir", "jobs"):
        if value := getattr(arguments, name):
            options += (f"--{name.replace('_', '-')}", value)
    isoup("compare", "--paper", paper, "--output", folder, *options)
    return pd.read_csv(folder / "results.csv", index_col=["dataset", "learner"])


def prototypes(arguments):
    results = compared(arguments, Paper.PROTOTYPES, "--trials", 5)
    figures = [
        ("Hamming loss", 1 - results["hamming_score"], 0.02, "{:.3f} ({:.2f})"),
        ("Reduction rate", results["reduction_rate"].fillna(0), 4, "{:.1f} ({:.1f})"),
    ]
    for which, (title, ours, tolerance, form) in enumerate(figures):
        rows = [[learner] for learner in PRESETS[Paper.PROTOTYPES].learners]
        for dataset, published in TABLE_5.items():
            for row, theirs in zip(rows, published[which], strict=True):
                value = ours[dataset, row[0]]
                row.append(form.format(value, theirs) + " †" * bool(abs(value - theirs) > tolerance))
        print_table(f"{title}: ours (the paper's); † is more than {tolerance} away", ["", *TABLE_5], rows)


def cultural(arguments):
    scores = compared(arguments, Paper.CULTURAL)["hamming_score"]
    datasets, rows = PRESETS[Paper.CULTURAL].datasets, []
    for learner in scores.index.unique("learner"):
        theirs = [f" ({value:.3f})" for value in CULTURAL.get(learner, ())] or [""] * len(datasets)
        rows.append(
            [learner, *(f"{scores[name, learner]:.4f}{theirs[at]}" for at, name in enumerate(datasets))]
        )
    print_table("Hamming score: ours (the paper's)", ["", *datasets], rows)


def condensing(arguments):
    """The whole command, warm, on a set of Mediamill's shape."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "source.arff"), Path(folder, "out.arff")
        GeneratedStream(Shape(rows=44_000, features=120, labels=101, dense=True)).write(source)
        isoup("condense", source, "-o", out, "--limit", 100)
        for learner in arguments.learner or [
            f"{m}-{r}" for m in ("mlcnn", "mlib2") for r in ("h", "j", "l", "br")
        ]:
            command = [sys.executable, "-m", "isoup", "condense", source, "-o", out, "--learner", learner]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                seconds, (_, _, usage) = timed(partial(os.wait4, process.pid, 0))
                reduction = process.stdout.read().split()[-1].rstrip(".")
            peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
            rows.append([learner, f"{seconds.wall:.1f}", f"{seconds.cpu:.1f}", f"{peak:.0f}", reduction])
    print_table("Condensing 44,000 × 120, 101 labels", ["", "wall s", "CPU s", "peak MB", "reduction"], rows)


def as_batch(arguments, name, learner):
    dataset, model = (
        load(SourceOptions(data_dir=arguments.data_dir).open(name)),
        Model(ModelSettings(learner)),
    )
    model.add_labels(dataset.labels)
    return model.learner, training_batch(model, dataset.rows)


def neighbours(arguments):
    """Both predict a fifth of the rows from the rest. Only ours has to scale them."""
    from scipy.sparse import csr_array
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import minmax_scale

    rows = []
    for name in ("emotions", "water-quality", "yeast", "scene", "imclef07a", "enron", "slashdot"):
        learner, batch = as_batch(arguments, name, "brknn")
        size = len(batch.modes)
        cut = size * 4 // 5
        test = sliced(batch._replace(modes=np.full(size, SCORE, np.uint8)), cut, size)
        learner.fit(sliced(batch, 0, cut))
        learner.process(test)
        ours, _ = repeated(arguments.repeats, partial(learner.process, test))
        matrix = csr_array((batch.values, batch.indices, batch.indptr.astype(np.int32)))
        forms = [minmax_scale(matrix.toarray()), *[matrix] * (name in ("enron", "slashdot"))]
        theirs = []
        for form in forms:  # it gets the quicker of its dense and sparse forms
            peer = KNeighborsClassifier(1, algorithm="brute").fit(form[:cut], batch.targets[:cut])
            theirs.append(repeated(arguments.repeats, partial(peer.predict, form[cut:]))[0])
        best = min(theirs, key=lambda seconds: seconds.wall)
        ratios = f"{best.wall / ours.wall:.1f}", f"{best.cpu / ours.cpu:.1f}"
        rows.append([name, rate(size - cut, ours.wall), rate(size - cut, best.wall), *ratios])
    print_table("Rows predicted a second", ["", "brknn", "scikit-learn", "ratio", "ratio in CPU time"], rows)


def fitting(arguments):
    learner, batch = as_batch(arguments, "yeast", "ca-wnb")
    learner.fit(sliced(batch, 0, 10))
    seconds, _ = repeated(arguments.repeats, partial(learner.fit, batch))
    print_table(
        "A ca-wnb fit on all of yeast", ["wall s", "CPU s"], [[f"{seconds.wall:.2f}", f"{seconds.cpu:.2f}"]]
    )


def streams(arguments):
    names, rows = ("yeast", "scene", "slashdot"), []
    options = ["--json", "--shuffle", 0, *(["--data-dir", arguments.data_dir] if arguments.data_dir else [])]
    for learner in arguments.learner or ("brknn", "mlib2-h", "mlcnn-h", "nbmlc", "ca-wnb"):
        results = [json.loads(isoup("evaluate", name, "--learner", learner, *options)) for name in names]
        cells = [
            f"{rate(one['examples'], one['seconds'])} ({one['measures']['f1_micro']:.3f})" for one in results
        ]
        rows.append([learner, *cells])
    print_table("Predict + learn: rows per CPU-second (micro-F1)", ["", *names], rows)


PARTS = {part.__name__: part for part in (prototypes, cultural, condensing, neighbours, fitting, streams)}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--part", action="append", choices=PARTS, help="repeatable; all by default")
    options.add_argument("--learner", action="append", help="for condensing and streams")
    options.add_argument("--output", type=Path, default=Path(".cache/papers"), help="keeps the comparisons")
    options.add_argument("--jobs", type=int, help="processes of a comparison")
    arguments = options.parse_args()
    for name in arguments.part or PARTS:
        PARTS[name](arguments)
