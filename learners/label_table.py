"""A model's labels: their names and descriptions, and which were merged or retired."""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from isoup.learners import sparse
from isoup.learners.arrays import from_array, to_array
from isoup.learners.contract import Sparse, State
from isoup.learners.errors import UserError
from isoup.learners.records import Truth

MAX_LABELS = 50_000
MAX_LISTED = 5000  # a record that names so many labels still fits in a Kafka message
NAME_BYTES = 100  # on average, as JSON, once there are MAX_LISTED
RETIRED = -1
ONE = array("f", [1])
WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")


class TooManyLabelsError(UserError):
    """The model has no room for a record's new labels."""


class LabelTable:
    """A label keeps its number for life. One that is merged or retired keeps a nameless place."""

    def __init__(self, max_labels: int, affordable: int, closed: bool) -> None:
        """A `closed` table takes new labels only where they are declared."""
        self.max_labels, self.affordable = max_labels, affordable
        self.closed = closed
        self.names: list[str] = []  # by number
        self.numbers: dict[str, int] = {}  # by name, former ones too; RETIRED for those that are dropped
        self.descriptions: dict[str, str] = {}
        self.merged: dict[int, int] = {}  # the number that a nameless place now counts for, or RETIRED
        self.declared: set[int] = set()
        self._name_bytes = 0

    def __len__(self) -> int:
        return len(self.names)

    @property
    def amended(self) -> bool:
        """Whether any name or place now stands for another."""
        return len(self.numbers) != len(self.names) or bool(self.merged)

    def new(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that it lacks. Refuses more than it has room for."""
        new = [name for name in dict.fromkeys(names) if name not in self.numbers]
        if new:
            count = len(self) + len(new)
            if count > self.max_labels:
                raise TooManyLabelsError(f"this model takes at most {self.max_labels} labels")
            if self._name_bytes + name_bytes(new) > (limit := NAME_BYTES * max(count, MAX_LISTED)):
                raise TooManyLabelsError(f"this model's label names take at most {limit} bytes")
            if count > self.affordable:
                raise TooManyLabelsError(f"{count} labels do not fit the memory budget; raise --set max_mb=")
        return new

    def add(self, names: Iterable[str], descriptions: Mapping[str, str]) -> list[int]:
        """Returns the numbers of the labels that are new or newly described."""
        new = self.new(names)
        self.numbers.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
        self.names += new
        self._name_bytes += name_bytes(new)
        described = self._newly_described(descriptions)
        self.descriptions |= described
        return [self.numbers[name] for name in dict.fromkeys([*new, *described])]

    def has(self, described: Mapping[str, str]) -> bool:
        """Whether declaring these labels would change nothing."""
        return self.numbers.keys() >= described.keys() and not self._newly_described(described)

    def _newly_described(self, descriptions: Mapping[str, str]) -> dict[str, str]:
        present = {self.current(name): text for name, text in descriptions.items() if text}
        return {name: text for name, text in present.items() if name and self.descriptions.get(name) != text}

    def current(self, name: str) -> str:
        """What a label is called now; nothing if it is retired."""
        number = self.numbers.get(name)
        return name if number is None else "" if number == RETIRED else self.names[number]

    def name_of(self, number: int) -> str:
        """Of the label that a place counts for; nothing if it is retired."""
        heir = self.merged.get(number, number)
        return "" if heir == RETIRED else self.names[heir]

    def rename(self, old: str, new: str) -> None:
        """If a label is called `new` already, the two become one."""
        number, target = self.numbers.get(old), self.numbers.get(new, RETIRED)
        if number == RETIRED or old == new:
            return
        if number is None:  # this partition has yet to meet it
            self.numbers[old] = self._revived(new) if target == RETIRED else target
        elif target in (RETIRED, number) or self.names[target] != new:
            if description := self.descriptions.pop(self.names[number], None):
                self.descriptions[new] = description
            self.names[number], self.numbers[new] = new, number
            self._name_bytes = name_bytes(self.names)
        else:
            self._give_up(number, target)

    def _revived(self, name: str) -> int:
        self.numbers.pop(name, None)
        return self.add([name], {})[0]

    def retire(self, name: str) -> None:
        if (number := self.numbers.setdefault(name, RETIRED)) != RETIRED:
            self._give_up(number, RETIRED)

    def declare(self, names: Iterable[str]) -> None:
        self.declared.update(map(self.numbers.__getitem__, names))

    def withdraw(self, numbers: set[int]) -> None:
        """As if these labels had never come, unless they were declared: their names may come again."""
        numbers = numbers - self.declared - self.merged.keys() - {*self.merged.values()}
        self.numbers = {name: number for name, number in self.numbers.items() if number not in numbers}
        for number in sorted(numbers):
            self.names[number], self.merged[number] = "", RETIRED
        self._name_bytes = name_bytes(self.names)

    def _give_up(self, number: int, heir: int) -> None:
        self.descriptions.pop(self.names[number], None)
        self.names[number] = ""
        self.numbers = {name: heir if each == number else each for name, each in self.numbers.items()}
        self.merged = {old: heir if each == number else each for old, each in self.merged.items()}
        self.merged[number], self._name_bytes = heir, name_bytes(self.names)

    def wording(self, number: int) -> tuple[str, str]:
        """A label's name as words, and its description."""
        return WORD_BREAK.sub(" ", self.names[number]), self.descriptions.get(self.names[number], "")

    def truth(self, truths: Sequence[Truth | None]) -> tuple[Sparse, NDArray[np.bool_]]:
        """By number, and whether each row is complete. Every place that counts for a label is taught it."""
        complete = [type(truth) is list or getattr(truth, "complete", False) for truth in truths]
        given: list[Any] = [truth or () for truth in truths]
        if self.amended:
            given = [*map(self._by_place, given)]
            labels = np.fromiter(chain.from_iterable(given), np.int32)
        else:
            labels = np.fromiter(map(self.numbers.__getitem__, chain.from_iterable(given)), np.int32)
        ends, values = [0], array("f")  # for a row or two, numpy's calls would cost more than its loops save
        for truth in given:
            values += array("f", truth.values()) if isinstance(truth, dict) else ONE * len(truth)
            ends.append(len(values))
        return Sparse(np.array(ends), labels, np.asarray(values)), np.array(complete, bool)

    def _by_place(self, truth: Truth | tuple[()]) -> dict[int, float]:
        values: dict[int, float] = {}
        for name, value in truth.items() if isinstance(truth, dict) else dict.fromkeys(truth, 1.0).items():
            if (number := self.numbers[name]) != RETIRED:
                values[number] = np.fmax(values.get(number, value), value)
        return values | {place: values[heir] for place, heir in self.merged.items() if heir in values}

    def folded(self, rows: Sparse) -> Sparse:
        """Without the nameless places: a label gets the highest value of those that count for it."""
        if not self.merged:
            return rows
        heirs = np.arange(len(self), dtype=np.int32)
        heirs[[*self.merged]] = [*self.merged.values()]
        labels, numbers = heirs[rows.labels], sparse.row_numbers(rows.indptr)
        order = np.lexsort((-rows.values, labels, numbers))
        first = np.diff(numbers[order] * (len(self) + 1) + labels[order], prepend=-2) != 0
        ordered = Sparse(rows.indptr, labels[order], rows.values[order])
        return sparse.keep(ordered, first & (ordered.labels != RETIRED))

    def state(self) -> State:
        former = {name: number for name, number in self.numbers.items() if self.current(name) != name}
        merged = [*self.merged.items()]
        about = {
            "names": self.names,
            "former": former,
            "descriptions": self.descriptions,
            "merged": merged,
            "declared": sorted(self.declared),
        }
        return {"table": to_array(about)}

    def load(self, state: State) -> None:
        about = from_array(state["table"])
        self.names, self.descriptions, self.merged = (
            about["names"],
            about["descriptions"],
            dict(about["merged"]),
        )
        self.numbers = {name: number for number, name in enumerate(self.names) if name} | about["former"]
        self.declared, self._name_bytes = set(about.get("declared", ())), name_bytes(self.names)
        numbers = [*about["former"].values(), *self.merged, *self.merged.values()]
        if (
            not all(type(text) is str for text in (*self.names, *self.descriptions.values()))
            or not all(type(number) is int and RETIRED <= number < len(self) for number in numbers)
            or len(self.numbers) + len(self.merged) != len(self) + len(about["former"])
            or len(self) > self.max_labels
        ):
            raise ValueError("the labels do not fit together")
        if len(self) > self.affordable:
            raise UserError(f"the model's {len(self)} labels need a larger --set max_mb=")


def name_bytes(names: list[str]) -> int:
    """As JSON, each with its comma."""
    return len(orjson.dumps(names)) - 1 if names else 0
