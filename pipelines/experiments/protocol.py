"""How a dataset is divided into training and test rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Folds:
    count: int
    trials: int = 1

    def __str__(self) -> str:
        return f"stratified {self.count}-fold cross-validation{repeats(self.trials)}"


@dataclass(frozen=True)
class Holdout:
    share: float
    trials: int

    def __str__(self) -> str:
        return f"stratified hold-out of {self.share:.0%}{repeats(self.trials)}"


@dataclass(frozen=True)
class InOrder:
    def __str__(self) -> str:
        return "prequential (predict each row, then learn it)"


Protocol = Folds | Holdout | InOrder


def repeats(trials: int) -> str:
    return f", {trials} times" if trials > 1 else ""
