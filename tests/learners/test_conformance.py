import pytest

from isoup.learners.conformance import CHECKS
from isoup.learners.registry import LEARNERS
from isoup.learners.settings import ModelSettings, Task

QUICK = {"ca-wnb": {"population": 20, "generations": 10, "period": 300}}
SETTINGS = [ModelSettings(name, QUICK.get(name, {})) for name in LEARNERS] + [
    ModelSettings(name, task=Task.REGRESSION) for name in ("isoup-rt", "isoup-mt", "bag-rt", "bag-mt")
]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: f"{settings.learner}-{settings.task}")
def test_learner(settings, check):
    check(settings)
