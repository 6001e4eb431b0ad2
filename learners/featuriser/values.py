"""A record's features as numbers."""

import math

from isoup.learners.records import Features


def numeric(features: Features) -> dict[str, float]:
    """A nominal value is `name=value` with the value 1, and a missing one is NaN."""
    try:
        sum(features.values())  # the quickest test that all are numbers
    except TypeError:
        numbers = {}
        for name, value in features.items():
            if isinstance(value, str):
                numbers[f"{name}={value}"] = 1.0
            else:
                numbers[name] = math.nan if value is None else value
        return numbers
    return features
