"""Logistic regression for each label: `isoup evaluate FILE --learner examples.logistic:Logistic`."""

import math


class Logistic:
    def __init__(self, rate=0.2):  # --set rate=0.5
        self.rate = rate
        self.weights = {}  # label -> feature -> weight

    def score(self, features):
        inputs = squash(features)
        margins = {
            label: sum(weights.get(name, 0.0) * value for name, value in inputs.items())
            for label, weights in self.weights.items()
        }
        return {label: (1 + math.tanh(margin / 2)) / 2 for label, margin in margins.items()}

    def learn(self, features, labels, weight):
        scores, inputs = self.score(features), squash(features)
        for label, truth in labels.items():
            step = self.rate * min(weight, 10) * (truth - scores.get(label, 0.5)) / math.sqrt(len(inputs))
            weights = self.weights.setdefault(label, {})
            for name, value in inputs.items():
                weights[name] = weights.get(name, 0.0) + step * value

    def forget(self, features):  # called at the memory budget
        for weights in self.weights.values():
            for name in features:
                weights.pop(name, None)

    def state(self):  # any JSON value
        return self.weights

    def load(self, state):
        self.weights = state


def squash(features):
    return {"(bias)": 1.0} | {name: math.tanh(value) for name, value in features.items()}
