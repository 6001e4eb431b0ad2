"""How a dataset is divided into training and test rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Folds:
    count: int
    trials: int = 1

    @property
    def overlap(self) -> float:
        """Test rows per training row, by which a test over the splits widens its error."""
        return 1 / (self.count - 1)

    def __str__(self) -> str:
        return f"stratified {self.count}-fold cross-validation{repeats(self.trials)}"


@dataclass(frozen=True)
class Holdout:
    share: float
    trials: int

    @property
    def overlap(self) -> float:
        return self.share / (1 - self.share)

    def __str__(self) -> str:
        return f"stratified hold-out of {self.share:.0%}{repeats(self.trials)}"


@dataclass(frozen=True)
class InOrder:
    overlap = 0.0

    def __str__(self) -> str:
        return "prequential (predict each row, then learn it)"


Protocol = Folds | Holdout | InOrder


def repeats(trials: int) -> str:
    return f", {trials} times" if trials > 1 else ""
