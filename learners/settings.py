"""What defines a model. Plain values, so that snapshots and model files can state them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

THRESHOLD_RULES = ("auto", "per-label", "cardinality")
PRECISION_RULE = "precision="  # and a number


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


@dataclass(frozen=True)
class ModelSettings:
    """`threshold`, `max_mb` and what is said of known labels may change during a model's life."""

    learner: str = "isoup"
    parameters: dict[str, Any] = field(default_factory=dict)
    task: Task = Task.CLASSIFICATION
    seed: int = 0
    threshold: str | float = "auto"
    max_mb: float = 256.0
    embeddings: str | None = None  # a sentence encoder's name or folder
    known_labels: dict[str, str] = field(default_factory=dict)  # with their descriptions, which may be empty
    only_known_labels: bool = False

    @property
    def max_bytes(self) -> int:
        return int(self.max_mb * 1e6)

    @property
    def options(self) -> str:
        """The command-line options that a model must keep for life."""
        options = [f"--learner {self.learner}"]
        options += [f"--set {key}={value}" for key, value in sorted(self.parameters.items())]
        options += [f"--seed {self.seed}"] * (self.seed != 0)
        options += [f"--embeddings {self.embeddings}"] * bool(self.embeddings)
        return " ".join(options + ["--task regression"] * (self.task is Task.REGRESSION))


@dataclass(frozen=True)
class HoldSettings:
    """How long, in record time, and in how much memory examples wait for their labels."""

    days: float = 14.0
    max_mb: float = 400.0
