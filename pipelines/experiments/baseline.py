"""What a learner must beat."""

BASELINE, MAJORITY = "majority", f"{__name__}:Majority"  # its name in tables, and as a learner


class Majority:
    """Ignores the features: a label's score is its rate so far, and a target's is its mean."""

    def __init__(self) -> None:
        self.totals: dict[str, float] = {}
        self.weights: dict[str, float] = {}

    def score(self, features: dict[str, float]) -> dict[str, float]:
        return {label: total / self.weights[label] for label, total in self.totals.items()}

    def learn(self, features: dict[str, float], labels: dict[str, float], weight: float) -> None:
        for label, value in labels.items():
            self.totals[label] = self.totals.get(label, 0.0) + weight * value
            self.weights[label] = self.weights.get(label, 0.0) + weight
