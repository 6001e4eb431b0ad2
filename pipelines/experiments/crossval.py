"""Train on one part of a dataset and test on the other, for any learner."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from statistics import fmean
from typing import Any

import numpy as np

from isoup.learners.contract import LEARN, SCORE
from isoup.learners.decision import TAGGED
from isoup.learners.evaluation.tally import Tally
from isoup.learners.model import Model
from isoup.learners.refit import Fits
from isoup.learners.registry import built_in, is_foreign
from isoup.learners.rows import Answers, Row
from isoup.learners.settings import ModelSettings, Task
from isoup.pipelines.experiments.dataset import Dataset, training_batch
from isoup.pipelines.experiments.protocol import Folds, Holdout
from isoup.pipelines.experiments.splits import Split, splits

Trial = dict[str, Any]  # a summary of the test rows, with seconds, model_mb and reduction_rate
BATCH = 4096
MOST_MODELS = 5  # at once, since each may fill its budget
THRESHOLD_SHARE = 0.25  # of the training rows, held back while a fitted method's threshold is chosen


def dataset_splits(protocol: Folds | Holdout, dataset: Dataset, settings: ModelSettings) -> list[Split]:
    classifies = settings.task is Task.CLASSIFICATION
    positives = dataset.positives if classifies else np.zeros((len(dataset.records), 0), np.bool_)
    return list(splits(protocol, positives, settings.seed))


def given_split(training: Dataset, test: Dataset, seed: int) -> tuple[Dataset, list[Split]]:
    both = Dataset(list(dict.fromkeys(training.labels + test.labels)), training.records + test.records)
    order = np.random.default_rng(seed).permutation(len(training.records))
    return both, [Split(order, np.arange(len(order), len(both.records)))]


def trials(
    settings: ModelSettings, dataset: Dataset, parts: Iterable[Split], threads: int = 1
) -> Iterator[Trial]:
    """Only the built-in online learners use the `threads`: the others have their own, or may not bear any."""
    rows = dataset.rows
    few = np.arange(min(len(rows), 32))
    trial(settings, dataset.labels, rows, Split(few, few))  # loads the kernels, so that no trial times that
    work = partial(trial, settings, dataset.labels, rows)
    if (
        threads == 1
        or is_foreign(settings.learner)
        or settings.embeddings
        or issubclass(built_in(settings), Fits)
    ):
        yield from map(work, parts)
        return
    with ThreadPool(min(threads, MOST_MODELS)) as pool:  # unlike an executor, it does not hold up Ctrl-C
        yield from pool.imap(work, parts)


def trial(settings: ModelSettings, labels: list[str], rows: list[Row], split: Split) -> Trial:
    """The model sees nothing of the test rows until it is asked to score them, and never their labels.

    A method that fits gets its rows in the order of the file, and shuffles them if it cares to.
    """
    training, test = ([rows[at] for at in part] for part in split)
    model, reduction = Model(settings), None
    model.add_labels(labels)
    if isinstance(model.learner, Fits):
        if isinstance(settings.threshold, str) and (held := int(THRESHOLD_SHARE * len(training))):
            fit(model, model.learner, training[held:])
            for scores, decisions, truth, complete, *_ in predict(model, training[:held]):
                lessons = np.full(len(complete), LEARN, np.uint8)
                model.rule.apply(scores, decisions & np.uint8(TAGGED), truth, complete, lessons)
        reduction = fit(model, model.learner, [rows[at] for at in np.sort(split.training)])
    else:
        for start in range(0, len(training), BATCH):
            model.process(training[start : start + BATCH])
    size, tally = model.nbytes, Tally(settings.task)
    for answers in predict(model, test):
        tally.add(answers, np.arange(len(model.labels)))
    costs = {"seconds": model.seconds, "model_mb": size / 1e6, "reduction_rate": reduction}
    return tally.summary(model.labels.names) | costs


def fit(model: Model, learner: Fits, rows: Sequence[Row]) -> float | None:
    batch, started = training_batch(model, rows), time.process_time()
    reduction = learner.fit(batch)
    model.seconds += time.process_time() - started
    return reduction


def predict(model: Model, rows: Sequence[Row]) -> Iterator[Answers]:
    """With the truth beside the scores."""
    for start in range(0, len(rows), BATCH):
        some = rows[start : start + BATCH]
        truth, complete = model.labels.truth([row.truth for row in some])
        answers = model.process([row._replace(truth=None, mode=SCORE) for row in some])
        yield answers._replace(truth=truth, complete=complete)


def overall(learner: str, done: Sequence[Trial]) -> dict[str, Any]:
    """The means over the trials, but the total of `examples` and `seconds`."""
    result = {
        "learner": learner,
        "examples": sum(one["examples"] for one in done),
        "measures": {name: mean(one["measures"][name] for one in done) for name in done[0]["measures"]},
        "seconds": sum(one["seconds"] for one in done),
        "model_mb": mean(one["model_mb"] for one in done),
    }
    reduction = mean(one["reduction_rate"] for one in done)
    return result if reduction is None else result | {"reduction_rate": reduction}


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
