"""What a generated stream is like. Apart from `generate`, so that naming it needs no numpy."""

from dataclasses import dataclass
from enum import StrEnum

from isoup.learners.settings import Task


class Drift(StrEnum):
    NONE = "none"
    ABRUPT = "abrupt"
    GRADUAL = "gradual"
    RECURRING = "recurring"


@dataclass(frozen=True)
class Shape:
    rows: int = 50_000
    features: int = 1_000
    labels: int = 20
    seed: int = 0
    drift: Drift = Drift.NONE
    drift_every: int | None = None  # rows; by default half the stream, or a quarter if recurring
    regions: int = 1  # parts of the feature space, each with rules of its own
    words: int = 20  # drawn for a sparse row
    new_words: int = 0  # never seen before, in the text of each row
    dense: bool = False
    task: Task = Task.CLASSIFICATION

    @property
    def period(self) -> int:
        return self.drift_every or max(-(-self.rows // (4 if self.drift is Drift.RECURRING else 2)), 1)
