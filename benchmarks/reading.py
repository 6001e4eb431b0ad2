"""ARFF reading beside liac-arff, from uncompressed files to rows."""

import tempfile
from collections import deque
from functools import partial
from pathlib import Path

import arff

from benchmarks.common import in_turn, labels_come_last, parser, print_table, rate, timed
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers.datasets import catalogue
from isoup.producers.textfile import TextFile

SPARSE = ("20ng", "imdb", "tmc")
DENSE = ("yeast", "scene", "emotions")


def read_ours(path: Path, labels: str) -> None:
    deque(SourceOptions(labels=labels).open(path).examples(), maxlen=0)


def read_liac(path: Path, sparse: bool) -> None:
    with path.open() as file:
        deque(arff.load(file, return_type=arff.LOD_GEN if sparse else arff.DENSE_GEN)["data"], maxlen=0)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for name in SPARSE + DENSE:
            dataset, path = catalogue()[name], Path(folder, f"{name}.arff")
            path.write_text("".join(TextFile(dataset.fetch(arguments.data_dir)[0]).lines))
            labels = str(-dataset.labels if labels_come_last(dataset) else dataset.labels)
            readers = partial(read_ours, path, labels), partial(read_liac, path, name in SPARSE)
            (ours, _), (peer, _) = in_turn(arguments.repeats, *(partial(timed, read) for read in readers))
            rates = [rate(dataset.rows, seconds.cpu) for seconds in (ours, peer)]
            table.append(
                [name, "sparse" if name in SPARSE else "dense", *rates, f"{peer.cpu / ours.cpu:.1f} ×"]
            )
    print_table("ARFF reading", ["Set", "Rows are", "Ours, rows/s CPU", "liac-arff", "Ratio"], table)


if __name__ == "__main__":
    main()
