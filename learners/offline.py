"""A prequential run with no broker: the same objects as a stream's, joined directly."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from isoup.learners.errors import UserError
from isoup.learners.evaluation.answering import score_objects
from isoup.learners.evaluation.scored import Scored
from isoup.learners.evaluation.windows import Report, Windows
from isoup.learners.model import Model
from isoup.learners.prequential import Prequential
from isoup.learners.records import Record
from isoup.learners.settings import ModelSettings, Task


def evaluate(
    prequential: Prequential,
    records: Iterable[Record],
    window: int = 1000,
    on_scored: Callable[[Scored], Any] | None = None,
    on_report: Callable[[Report], Any] | None = None,
) -> Report:
    """The last report over `records`; its `total` covers them all. `on_report` gets the closed windows."""
    windows = Windows(window)
    for scored in prequential.process((offset, 0.0, record) for offset, record in enumerate(records)):
        if scored.refusals:
            raise UserError(next(iter(scored.refusals.values())))
        if on_scored:
            on_scored(scored)
        for report in windows.add(scored):
            if on_report and report["closed"]:
                on_report(report)
    if last := windows.preview():
        return last
    raise UserError("there are no records to evaluate")


def warm_up(settings: ModelSettings) -> None:
    """Compile, or load from the cache, the kernels that a stream with these settings calls."""
    truth: Record = {"targets": {"a": 1.0}} if settings.task is Task.REGRESSION else {"labels": ["a"]}
    records: list[Record] = [{"id": str(row), "features": {"x": row + 1.0}} | truth for row in range(3)]
    records += [{"id": "late", "features": {"x": 1.0}}, {"id": "late"} | truth]
    records += [{"id": f"text{row}", "text": "a text"} | truth for row in range(2)]
    settings = replace(settings, known_labels={}, only_known_labels=False)
    evaluate(Prequential(Model(settings)), records, on_scored=score_objects)
