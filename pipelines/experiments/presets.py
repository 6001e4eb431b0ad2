"""Each paper's experiment: its datasets, methods and protocol. All three use the threshold 0.5."""

from enum import StrEnum
from typing import NamedTuple

from isoup.pipelines.experiments.protocol import Folds, Holdout, InOrder, Protocol


class Paper(StrEnum):
    ISOUP = "isoup"
    PROTOTYPES = "prototypes"
    CULTURAL = "cultural"


class Preset(NamedTuple):
    datasets: list[str]
    learners: list[str]
    protocol: Protocol
    measure: str | None = None
    threshold: str = "0.5"


RULES = ["h", "j:jaccard=0.5", "j:jaccard=0.75", "br", "l"]
CURVES = ["density=gaussian", "density=cauchy"]
BINS = ["density=discrete,bins=10", "density=discrete,bins=20"]
ENSEMBLES = [f"top={top}{vote}" for vote in ("", ",combine=vote") for top in (10, 20, 30)]
PAPER_FITNESS = "top=1,fitness=hamming,leave_out=false"

NO_PAPER = Preset([], [], InOrder(), threshold="auto")
PRESETS = {
    Paper.ISOUP: Preset(
        ["20ng", "enron", "imdb", "ohsumed", "slashdot", "tmc"],
        ["isoup-rt", "isoup-mt", "bag-rt", "bag-mt", "htps", "adwin-htps"],
        InOrder(),
        "accuracy",
    ),
    Paper.PROTOTYPES: Preset(
        ["cal500", "emotions", "water-quality", "scene", "yeast", "birds", "chd49", "image", "mediamill"],
        ["brknn"] + [f"{method}-{rule}" for method in ("mlcnn", "mlib2") for rule in RULES],
        Folds(5),
        "hamming_score",
    ),
    Paper.CULTURAL: Preset(
        ["emotions", "scene", "yeast", "cal500"],
        [f"nbmlc:{density}" for density in CURVES + BINS]
        + [f"ca-wnb:{density},top=1" for density in CURVES + BINS]
        + [f"ca-wnb:{density},{ensemble}" for density in CURVES for ensemble in ENSEMBLES]
        + [f"ca-wnb:{PAPER_FITNESS}", f"ca-wnb:{PAPER_FITNESS},scale=one"],
        Holdout(0.3, 10),
        "hamming_score",
    ),
}
