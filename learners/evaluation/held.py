"""Examples that wait for their labels, and labels that wait for their examples."""

from collections import OrderedDict
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
import orjson

from isoup.learners.arrays import from_array, to_array
from isoup.learners.contract import State
from isoup.learners.records import Record
from isoup.learners.rows import Prediction
from isoup.learners.settings import HoldSettings

ENTRY_BYTES = 350  # an entry's Python objects, besides their contents


class Shelf(IntEnum):
    WAITING = 0  # an example and its prediction
    EARLY = 1  # labels
    SETTLED = 2  # an example and its labels, in case they are corrected


@dataclass(slots=True)
class Entry:
    shelf: Shelf
    time: float
    content: bytes  # the record as JSON
    prediction: bytes = b""

    @property
    def record(self) -> Record:
        return orjson.loads(self.content)


def prediction_size(labels: int, note_depth: int) -> int:
    return labels * (5 + 4 * note_depth)


def pack_prediction(prediction: Prediction) -> bytes:
    return prediction.scores.tobytes() + prediction.notes.tobytes() + prediction.decisions.tobytes()


def unpack_prediction(data: bytes, note_depth: int) -> Prediction:
    labels = len(data) // prediction_size(1, note_depth)
    numbers = np.frombuffer(data, np.float32, labels * (1 + note_depth)).reshape(1 + note_depth, labels)
    return Prediction(numbers[0], np.frombuffer(data, bool, labels, numbers.nbytes), numbers[1:])


class Held:
    """Entries by id, bounded by bytes and by record time. `expired` counts those dropped while waiting."""

    def __init__(self, settings: HoldSettings) -> None:
        self.max_age = settings.days * 86400
        self.max_bytes = settings.max_mb * 1e6
        self.shelves: list[OrderedDict[str, Entry]] = [OrderedDict() for _ in Shelf]
        self.waiting, self.early, self.settled = self.shelves
        self.nbytes = 0
        self.expired = 0

    def find(self, key: str, now: float) -> Entry | None:
        entry = self.waiting.get(key) or self.settled.get(key) or self.early.get(key)
        if entry and now - entry.time > self.max_age:
            self._drop(key, entry)
            return None
        return entry

    def put(self, key: str, entry: Entry) -> None:
        """Add or replace an entry. Past the byte limit the oldest go, settled ones first."""
        for shelf in self.shelves:
            if old := shelf.pop(key, None):
                self.nbytes -= size(key, old)
        if size(key, entry) > self.max_bytes:
            self.expired += entry.shelf is not Shelf.SETTLED
        else:
            self._add(key, entry)
        while self.nbytes > self.max_bytes:
            self._drop(*next(iter((self.settled or max(self.waiting, self.early, key=len)).items())))

    def expire(self, now: float) -> None:
        for shelf in self.shelves:
            while shelf and now - shelf[key := next(iter(shelf))].time > self.max_age:
                self._drop(key, shelf[key])

    def _add(self, key: str, entry: Entry) -> None:
        self.shelves[entry.shelf][key] = entry
        self.nbytes += size(key, entry)

    def _drop(self, key: str, entry: Entry) -> None:
        del self.shelves[entry.shelf][key]
        self.nbytes -= size(key, entry)
        self.expired += entry.shelf is not Shelf.SETTLED

    def state(self) -> State:
        entries = [entry for shelf in self.shelves for entry in shelf.values()]
        pieces = [piece for entry in entries for piece in (entry.content, entry.prediction)]
        return {
            "ids": to_array([list(shelf) for shelf in self.shelves]),
            "times": np.array([entry.time for entry in entries], np.float64),
            "ends": np.cumsum([0, *map(len, pieces)]),
            "bytes": np.frombuffer(b"".join(pieces), np.uint8),
        }

    def load(self, state: State) -> None:
        data, ends = state["bytes"].tobytes(), state["ends"].tolist()
        pieces = (data[start:end] for start, end in pairwise(ends))
        times = iter(state["times"].tolist())
        for shelf, keys in zip(Shelf, from_array(state["ids"]), strict=True):
            for key in keys:
                self._add(key, Entry(shelf, next(times), next(pieces), next(pieces)))


def size(key: str, entry: Entry) -> int:
    return ENTRY_BYTES + len(key) + len(entry.content) + len(entry.prediction)
