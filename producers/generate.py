"""Synthetic streams that can be learnt, in constant memory.

A row is about one to three topics, some more popular than others. Its features come from those topics and
from noise, and its labels are the topics' labels. Drift and regions change which label a topic has.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoup.learners.records import Features, Record, Schema
from isoup.learners.settings import Task
from isoup.producers.arff import writer
from isoup.producers.record import schema_records
from isoup.producers.shape import Drift, Shape

__all__ = ["Drift", "GeneratedStream", "Shape"]

Integers = NDArray[np.int64]

BLOCK_CELLS = 200_000  # feature values drawn at a time
TOPIC_WORDS = 12
ON_TOPIC = 0.45  # the share of a row's words that come from its topics
SEPARATION = 4.0  # the length of a dense topic's mean, in standard deviations of the noise
RECENT_ROWS = 1_000  # a new word comes up again within this many rows


class GeneratedStream:
    """The same shape always gives the same rows."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.labels = [f"label{index}" for index in range(shape.labels)]
        self.features = [f"f{index}" for index in range(shape.features)]
        self.schema: Schema = {
            "labels": self.labels,
            "features": self.features + ["region"] * (shape.regions > 1),
        }
        self.popularity = zipf(shape.labels, 0.7)
        random = np.random.default_rng([shape.seed, 0])
        self.companions = random.permutation(shape.labels)
        if shape.dense:
            self.means = random.normal(0, SEPARATION / shape.features**0.5, (shape.labels, shape.features))
        else:
            self.topic_words = np.resize(random.permutation(shape.features), (shape.labels, TOPIC_WORDS))
            self.word_frequency = zipf(shape.features, 0.8)

    def examples(self, on_progress: Callable[[int], None] | None = None) -> Iterator[Record]:
        """Each with its row number as its id."""
        random = np.random.default_rng([self.shape.seed, 1])
        size = max(BLOCK_CELLS // (self.shape.features if self.shape.dense else self.shape.words), 1)
        for start in range(0, self.shape.rows, size):
            if on_progress:
                on_progress(start)
            yield from islice(self.block(np.arange(start, start + size), random), self.shape.rows - start)

    def records(self) -> Iterator[Record]:
        yield from schema_records(self.schema)
        yield from self.examples()
        yield {"flush": True}

    def write(self, path: Path, on_progress: Callable[[int], None] | None = None) -> None:
        shape, rows = self.shape, self.examples(on_progress)
        writer.write(
            path, self.schema, rows, task=shape.task, sparse=not shape.dense, text=shape.new_words > 0
        )

    def block(self, rows: Integers, random: np.random.Generator) -> Iterator[Record]:
        shape = self.shape
        topics = self.topics(len(rows), random)
        features = self.measurements(topics, random) if shape.dense else self.word_sets(topics, random)
        regions = random.integers(shape.regions, size=len(rows))
        shifts = regions * max(shape.labels // shape.regions, 1) + self.concepts(rows, random)
        labels = np.sort((topics + shifts[:, None]) % shape.labels).tolist()
        echoes = np.maximum(rows - random.integers(RECENT_ROWS, size=len(rows)), 0).tolist()
        name, fresh = self.labels.__getitem__, range(shape.new_words)
        for row, values, region, present, echo in zip(
            rows.tolist(), features, regions.tolist(), labels, echoes, strict=True
        ):
            record: Record = {"id": str(row), "features": values}
            if shape.regions > 1:
                values["region"] = region + 1
            if fresh:
                record["text"] = " ".join([f"w{row}x{word}" for word in fresh]) + f" w{echo}x0"
            if shape.task is Task.REGRESSION:
                targets = random.normal(size=shape.labels)
                targets[present] += 10
                record["targets"] = dict(zip(self.labels, targets.round(3).tolist(), strict=True))
            else:
                record["labels"] = [*map(name, dict.fromkeys(present))]
            yield record

    def topics(self, count: int, random: np.random.Generator) -> Integers:
        """Three for each row: its main topic, and then its companion and any other, or the main one again."""
        main, other = draw(self.popularity, (2, count), random)
        chance = random.random((2, count))
        return np.stack(
            [
                main,
                np.where(chance[0] < 0.4, self.companions[main], main),
                np.where(chance[1] < 0.3, other, main),
            ],
            axis=1,
        )

    def word_sets(self, topics: Integers, random: np.random.Generator) -> Iterator[Features]:
        size = len(topics), self.shape.words
        about = topics[:, np.arange(self.shape.words) % topics.shape[1]]
        on_topic = self.topic_words[about, random.integers(TOPIC_WORDS, size=size)]
        words = np.where(random.random(size) < ON_TOPIC, on_topic, draw(self.word_frequency, size, random))
        name = self.features.__getitem__
        return (dict.fromkeys(map(name, row), 1) for row in np.sort(words).tolist())

    def measurements(self, topics: Integers, random: np.random.Generator) -> Iterator[Features]:
        values = random.normal(size=(len(topics), self.shape.features))
        for place, topic in enumerate(topics.T):
            values += self.means[topic] * (topics[:, :place] != topic[:, None]).all(axis=1, keepdims=True)
        values = values.round(4)
        values[values == 0] = 1e-4  # records leave zeros out
        return (dict(zip(self.features, row, strict=True)) for row in values.tolist())

    def concepts(self, rows: Integers, random: np.random.Generator) -> Integers:
        """How far each row's labels have moved. A gradual change mixes two concepts for half a period."""
        drift, period = self.shape.drift, self.shape.period
        blur = random.uniform(-0.25, 0.25, len(rows)) * (drift is Drift.GRADUAL)
        phases = (rows / period + blur).astype(np.int64).clip(0, (self.shape.rows - 1) // period)
        return phases % 2 if drift is Drift.RECURRING else phases * (drift is not Drift.NONE)


def zipf(count: int, exponent: float) -> NDArray[np.float64]:
    """The cumulative shares of a power law."""
    totals = np.cumsum(np.arange(1, count + 1) ** -exponent)
    return totals / totals[-1]


def draw(shares: NDArray[np.float64], size: tuple[int, int], random: np.random.Generator) -> Integers:
    return np.searchsorted(shares, random.random(size))
