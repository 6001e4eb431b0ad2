"""Names and terms as column numbers, within a memory budget.

A column is known by a 64-bit hash. Fields and words also keep their spelling; pairs and 4-grams do not.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoup.learners.compiling import compiled, signed, subroutine
from isoup.learners.contract import EMBEDDING, FIELD, WORD, State
from isoup.learners.sparse import places, pointers
from isoup.learners.window import resized

Text = NDArray[np.uint8]

ENTRY_BYTES = 48  # of a column and its slots, besides its spelling
FULL_SHARE, KEPT_SHARE = 0.95, 0.7  # of the room: when names are evicted, and what is left then
WORD_PREFIX = "text:"
MAX_USES = 2**62

COLUMNS, SPENT, ROOM, PRICES = range(4)  # then a price for each kind of column
u64 = np.uint64
FNV_START, FNV_PRIME, GOLDEN = u64(0xCBF29CE484222325), u64(0x100000001B3), u64(0x9E3779B97F4A7C15)


class Columns(NamedTuple):
    """The arrays have spare capacity."""

    sizes: NDArray[np.int64]  # COLUMNS in use; in bytes, what is SPENT, the ROOM, and the PRICES
    hashes: NDArray[np.uint64]
    kinds: NDArray[np.uint8]
    uses: NDArray[np.int64]  # by lessons
    starts: NDArray[np.int64]  # of each column's spelling, and the end of the last
    spellings: Text
    slots: NDArray[np.int32]  # a hash table of columns plus one
    positions: NDArray[np.int32]  # scratch: where a column was last written in a batch


class Vocabulary:
    def __init__(self) -> None:
        self.sizes = np.zeros(PRICES + EMBEDDING + 1, np.int64)
        self.replace([], [], [])

    def __len__(self) -> int:
        return self.sizes.item(COLUMNS)

    @property
    def nbytes(self) -> int:
        return ENTRY_BYTES * len(self) + int(self.columns.starts[len(self)])

    @property
    def full(self) -> bool:
        return self.sizes.item(SPENT) > FULL_SHARE * self.sizes.item(ROOM)

    def limit(self, room: int, column_bytes: int, term_bytes: int) -> None:
        """The learner spends `column_bytes` on a field or word, and `term_bytes` on any other column."""
        self.sizes[ROOM], prices = room, [ENTRY_BYTES + column_bytes] * 2 + [ENTRY_BYTES + term_bytes] * 3
        if prices != self.sizes[PRICES:].tolist():
            self.sizes[PRICES:] = prices
            self._count_costs()

    def _costs(self, columns: Any) -> NDArray[np.int64]:
        starts = self.columns.starts
        return starts[1:][columns] - starts[:-1][columns] + self.sizes[PRICES:][self.columns.kinds[columns]]

    def _count_costs(self) -> None:
        costs = self._costs(slice(len(self)))
        self.sizes[SPENT], self._pinned_bytes = costs.sum(), costs[self.pinned[: len(self)]].sum()

    def __contains__(self, name: str) -> bool:
        kind, spelling = kind_and_spelling(name)
        return _holds((*self.columns,), np.frombuffer(spelling.encode(), np.uint8), kind)

    def names(self, first: int = 0) -> list[str]:
        """By column, from `first` on: `size`, `pot=clay` or `text:printer`; empty if it has no spelling."""
        columns = self.columns
        starts = columns.starts[first : len(self) + 1]
        text = columns.spellings[starts[0] : starts[-1]].tobytes()
        spans = zip(pairwise((starts - starts[0]).tolist()), columns.kinds[first:].tolist(), strict=False)
        return [WORD_PREFIX * (kind == WORD) + text[a:b].decode(errors="replace") for (a, b), kind in spans]

    def pin(self, columns: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Spare these columns from eviction, while the pinned take under half the room. Says which are."""
        new = np.unique(columns[~self.pinned[columns]])
        if 2 * (total := self._pinned_bytes + self._costs(new).sum()) <= self.sizes[ROOM]:
            self.pinned[new], self._pinned_bytes = True, total
        return self.pinned[columns]

    def most_needed(self) -> NDArray[np.int32]:
        """The columns that an eviction leaves: the pinned, then the most used, then the newest."""
        count, columns = len(self), self.columns
        sizes = self._costs(slice(count))
        need = np.where(self.pinned[:count], MAX_USES, columns.uses[:count])
        best_first = np.argsort(need, kind="stable")[::-1]
        return np.sort(best_first[np.cumsum(sizes[best_first]) <= KEPT_SHARE * self.sizes[ROOM]]).astype("i4")

    def keep(self, kept: NDArray[np.int32]) -> None:
        """Renumber column `kept[i]` as `i`. Uses fade, so that yesterday's words make way for today's."""
        state = self.state()
        starts, at = places(state.pop("starts"), kept)
        spellings = state.pop("spellings")[at]
        state = {name: array[kept] for name, array in state.items()}
        self.load(state | {"uses": state["uses"] * 3 // 4, "starts": starts, "spellings": spellings})

    def recount(self, columns: NDArray[np.int32]) -> NDArray[np.int32]:
        """Keep only these columns, used as often as they are listed, and the embedding's. Renumbers them."""
        uses, embedding = np.bincount(columns, minlength=len(self)), self.state()["kinds"] == EMBEDDING
        kept = np.flatnonzero(uses + embedding).astype(np.int32)
        self.pinned[: len(self)] = embedding
        self.keep(kept)
        self.columns.uses[: len(kept)] = uses[kept]
        return (np.cumsum(uses + embedding > 0, dtype=np.int32) - 1)[columns]

    def replace(self, names: Sequence[str], kinds: Sequence[int], uses: Sequence[int]) -> None:
        """Hold these fields and words alone. Of two that are the same, the first is found."""
        spelled = [name.encode() for name in names]
        starts, kinds_ = pointers([*map(len, spelled)]), np.array(kinds, np.uint8)
        spellings = np.frombuffer(bytearray().join(spelled), np.uint8)
        hashes = _hash_all(spellings, starts, kinds_) if names else np.zeros(0, u64)
        arrays = {"hashes": hashes, "kinds": kinds_, "starts": starts, "spellings": spellings}
        self.load(arrays | {"uses": np.array(uses, np.int64), "pinned": np.zeros(len(names), bool)})

    def fill(self, names: Sequence[str], uses: NDArray[np.int64]) -> None:
        """Hold the most used of these names alone, as far as there is room."""
        order = np.argsort(-uses, kind="stable")
        named = [kind_and_spelling(names[column]) for column in order.tolist()]
        self.replace([spelling for _, spelling in named], [kind for kind, _ in named], uses[order].tolist())
        if self.full:
            self.keep(self.most_needed())

    def reserve(self, columns: int, spelling: int) -> None:
        """Have the capacity for so many more columns, and bytes of spelling."""
        self._allocate(self.state(), 2 * len(self) + columns, 2 * self.columns.starts[len(self)] + spelling)

    def state(self) -> State:
        count, columns = len(self), self.columns
        by_column = {name: getattr(columns, name)[:count] for name in ("hashes", "kinds", "uses")}
        spellings = columns.spellings[: columns.starts[count]]
        return by_column | {
            "pinned": self.pinned[:count],
            "starts": columns.starts[: count + 1],
            "spellings": spellings,
        }

    def load(self, state: State) -> None:
        count, starts = len(state["hashes"]), state["starts"]
        kinds = {"hashes": "u8", "kinds": "u1", "uses": "i8", "pinned": "?"}
        if (
            any((state[name].shape, state[name].dtype) != ((count,), kind) for name, kind in kinds.items())
            or (starts.shape, starts.dtype, state["spellings"].dtype) != ((count + 1,), "i8", "u1")
            or (starts[0], (starts[-1],)) != (0, state["spellings"].shape)
            or (np.diff(starts) < 0).any()
            or (state["kinds"] > EMBEDDING).any()
        ):
            raise ValueError("the vocabulary's arrays do not fit together")
        self.sizes[COLUMNS] = count
        self._allocate(state, count, starts[-1])
        self._count_costs()

    def _allocate(self, state: State, capacity: int, spelling: int) -> None:
        self.pinned = resized(state["pinned"], capacity)
        self.columns = Columns(
            self.sizes,
            resized(state["hashes"], capacity),
            resized(state["kinds"], capacity),
            resized(state["uses"], capacity),
            resized(state["starts"], capacity + 1),
            resized(state["spellings"], spelling),
            np.zeros(1 << int(1.5 * capacity).bit_length(), np.int32),
            np.zeros(capacity, np.int32),
        )
        if len(self):
            _index((*self.columns,))


@subroutine
def hash_of(text: Text, start: int, stop: int, kind: int) -> np.uint64:
    value = (FNV_START ^ u64(kind + 1)) * GOLDEN
    for at in range(u64(start), u64(stop)):
        value = (value ^ u64(text[at])) * FNV_PRIME
    return value


@subroutine
def slot_of(columns: Columns, key: np.uint64) -> np.uint64:
    """The slot that holds the column with this hash, or the empty one that would."""
    mask = u64(len(columns.slots) - 1)
    slot = ((key ^ key >> u64(32)) * GOLDEN) >> u64(32) & mask
    while columns.slots[slot] and columns.hashes[u64(columns.slots[slot] - 1)] != key:
        slot = slot + u64(1) & mask
    return slot


@subroutine
def add(columns: Columns, key: np.uint64, kind: int, spelling: Text) -> int:
    """The new column of a hash that has none, or -1 if there is no room."""
    column, cost = columns.sizes[COLUMNS], columns.sizes[PRICES + kind] + len(spelling)
    if columns.sizes[SPENT] + cost > columns.sizes[ROOM]:
        return -1
    columns.sizes[SPENT] += cost
    start = columns.starts[column]
    for at in range(len(spelling)):
        columns.spellings[start + at] = spelling[at]
    columns.starts[column + 1], columns.hashes[column], columns.kinds[column] = (
        start + len(spelling),
        key,
        kind,
    )
    columns.slots[slot_of(columns, key)] = columns.sizes[COLUMNS] = column + 1
    return signed(column)


@compiled
def _index(arrays: tuple[Any, ...]) -> None:
    """Fills the `slots`."""
    columns = Columns(*arrays)
    for column in range(columns.sizes[COLUMNS] - 1, -1, -1):
        columns.slots[slot_of(columns, columns.hashes[column])] = column + 1


@compiled
def _holds(arrays: tuple[Any, ...], spelling: Text, kind: int) -> bool:
    columns = Columns(*arrays)
    return columns.slots[slot_of(columns, hash_of(spelling, 0, len(spelling), kind))] > 0


@compiled
def _hash_all(text: Text, starts: NDArray[np.int64], kinds: NDArray[np.uint8]) -> NDArray[np.uint64]:
    hashes = np.empty(len(kinds), u64)
    for column, kind in enumerate(kinds):
        hashes[column] = hash_of(text, starts[column], starts[column + 1], kind)
    return hashes


def kind_and_spelling(name: str) -> tuple[int, str]:
    """The inverse of `Vocabulary.names`."""
    return (WORD, name.removeprefix(WORD_PREFIX)) if name.startswith(WORD_PREFIX) else (FIELD, name)
