"""The bins of a column that has shown a leaf several values: a run of them, in the order of their cuts."""

from math import inf

from isoup.learners.compiling import signed, subroutine, unsigned
from isoup.learners.trees.forest import Forest, afford
from isoup.learners.trees.lanes import copy_row, load, store
from isoup.learners.trees.tables import Record

MISSING = -inf  # the cut of the bin of missing values


@subroutine
def find_bin(forest: Forest, owner: int, value: float) -> int:
    """The bin for a value, or 0 if the budget is spent.

    The first distinct values become the cuts. Later ones join the next bin up, or else stretch the highest;
    no bin spans zero, so the sums are exact for every cut.
    """
    bins, pair = forest.bins, forest.pairs[owner]
    if not pair.first_bin and not _start_run(forest, owner):
        return 0
    first = above = signed(pair.first_bin)
    length = signed(bins[first].length)
    for number in range(unsigned(first), unsigned(first + length)):  # no branch to mispredict
        above += bins[number].cut < value
    full = length >= forest.rules[0].max_cuts and value != MISSING
    if above < first + length:
        cut = bins[above].cut
        if (cut == value) | (full & ((cut > 0) == (value > 0))):
            return above
    if full and above > first:
        below = bins[above - 1]
        if (below.cut > 0) == (value > 0) and below.cut != MISSING:
            below.cut = value
            return above - 1
    return _insert(forest, owner, above - first, value)


@subroutine
def _start_run(forest: Forest, owner: int) -> bool:
    """Move the pair's own bin to a run."""
    pair, first = forest.pairs[owner], _new_run(forest, owner, 1)
    if first:
        forest.bins[first].cut, forest.bins[first].count, forest.bins[first].length = pair.cut, pair.count, 1
        for block in range(len(forest.work)):
            store(forest.sums[first, block].sum, load(forest.pair_sums[owner, block].sum))
        pair.first_bin, pair.cut, pair.count = first, 0.0, 0.0
    return first > 0


@subroutine
def _insert(forest: Forest, owner: int, place: int, cut: float) -> int:
    bins, pair = forest.bins, forest.pairs[owner]
    old = first = signed(pair.first_bin)
    length = signed(bins[old].length)
    if _size_class(length + 1) > _size_class(length):
        first = _new_run(forest, owner, length + 1)
        if not first:
            return 0
    for at in range(length - 1, -1 if first != old else place - 1, -1):
        copy_row(bins, first + at + (at >= place), old + at)
        copy_row(forest.sums, first + at + (at >= place), old + at)
    if first != old:
        free_run(forest, pair)
    pair.first_bin, bins[first].length = first, length + 1
    bins[first + place].cut, bins[first + place].count = cut, 0.0
    for block in range(len(forest.work)):
        store(forest.sums[first + place, block].sum, 0.0)
    return first + place


@subroutine
def _size_class(length: int) -> int:
    size = 1
    while 1 << size < length:
        size += 1
    return size


@subroutine
def _capacity(forest: Forest, size: int) -> int:
    """Past the most cuts, there may still come a bin for missing values and one for the other sign."""
    return min(1 << size, forest.rules[0].max_cuts + 2)


@subroutine
def run_capacity(forest: Forest, pair: Record) -> int:
    return _capacity(forest, _size_class(forest.bins[pair.first_bin].length)) if pair.first_bin else 0


@subroutine
def _new_run(forest: Forest, owner: int, length: int) -> int:
    """Its first bin, or 0 if the budget is spent."""
    status, free, size = forest.status[0], forest.free_runs[0].first, _size_class(length)
    first, capacity = signed(free[size]), _capacity(forest, size)
    if first:
        free[size] = forest.bins[first].length
    elif afford(status, capacity * status.bin_bytes):
        first = status.bins
        status.bins += capacity
    else:
        return 0
    for number in range(first, first + capacity):
        forest.bins[number].pair = owner
    return first


@subroutine
def free_run(forest: Forest, pair: Record) -> None:
    first, free = signed(pair.first_bin), forest.free_runs[0].first
    size = _size_class(forest.bins[first].length)
    for number in range(first, first + _capacity(forest, size)):
        forest.bins[number].pair = 0
    forest.bins[first].length, free[size], pair.first_bin = free[size], first, 0
