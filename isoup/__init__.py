"""Multi-label classification on Kafka streams."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isoup.learners.conformance import check_learner
    from isoup.learners.evaluation.measures import merge
    from isoup.library.estimator import Estimator

__all__ = ["Estimator", "check_learner", "merge"]

# Imported on first use, so that `isoup --help` does not wait for numba.
_HOMES = {
    "Estimator": "isoup.library.estimator",
    "check_learner": "isoup.learners.conformance",
    "merge": "isoup.learners.evaluation.measures",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'isoup' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")
