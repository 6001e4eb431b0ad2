"""Runs a learner on dense arrays."""

import numpy as np
from scipy import sparse

from isoup.learners.contract import FOLLOWS, LEARN, SCORE
from isoup.learners.default.dense.learner import DenseModels, IsoupParameters
from isoup.learners.dense import DenseBatch
from isoup.learners.registry import create
from isoup.learners.settings import ModelSettings, Task


def make(name, task="classification", max_mb=256.0, seed=0, **parameters):
    """Of the default learner, only the part that is built on a tree."""
    settings = ModelSettings(name, parameters, Task(task), seed, max_mb=max_mb)
    return DenseModels(IsoupParameters(**parameters), settings, 1.0) if name == "isoup" else create(settings)


def batch(learner, x, y, weights=None, mode=SCORE | LEARN | FOLLOWS):
    rows, y = sparse.csr_matrix(x, dtype=float), np.asarray(y, np.float32)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    modes = np.full(len(y), mode, np.uint8)
    return DenseBatch(rows.indptr.astype(np.int64), rows.indices, rows.data, y, weights, modes, rows.shape[1])


def run(learner, x, y, **options):
    return learner.process(batch(learner, x, y, **options))


def predict(learner, x, labels):
    return run(learner, x, np.full((x.shape[0], labels), np.nan), mode=SCORE).scores


def tree(learner, member=0):
    return learner.describe(0)["trees"][member]


def words(random, rows, columns=20, share=0.3):
    return (random.random((rows, columns)) < share).astype(float)


def error(scores, y):
    return float(np.nanmean((scores - y) ** 2))
