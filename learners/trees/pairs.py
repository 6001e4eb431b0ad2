"""Finds the pair of a leaf and a column.

Each leaf has a stretch of the index: a hash table at most half full, and then its pairs in order.
A column's first slot is its own number, so the leaf's common columns lie together and seldom collide.
A leaf that outgrows its stretch takes one twice as long, and leaves the old one unused until `link_pairs`.
"""

from isoup.learners.compiling import kernel, signed, subroutine, unsigned
from isoup.learners.trees.forest import Forest, afford
from isoup.learners.trees.lanes import prefetch
from isoup.learners.trees.tables import Array, Record


@subroutine
def _slot(forest: Forest, directory: Record, column: int) -> int:
    """Where the column's pair is in the index, or else where it belongs."""
    mask, probe = unsigned(max(directory.slots - 1, 0)), unsigned(column)
    while True:
        slot = directory.start + (probe & mask)
        pair = forest.lookup.flat[slot]
        if forest.pairs[pair].column == column or not pair:
            return slot
        probe += unsigned(signed(column) * 0x1E3779B97F4A7C15 >> 32 | 1)


@subroutine
def find_pairs(forest: Forest, leaf: int, entries: Array) -> None:
    """Set each entry's `pair`."""
    directory = forest.directories[leaf]
    for entry in entries:
        entry.pair = forest.lookup.flat[_slot(forest, directory, entry.column)]


@subroutine
def send_for_pairs(forest: Forest, leaf: int, entries: Array, weights: Array, sums: bool) -> None:
    """Start to load the entries' likely pairs, their `weights` and, if asked, their `sums`."""
    directory = forest.directories[leaf]
    start, mask = directory.start, unsigned(max(directory.slots - 1, 0))
    for entry in entries:
        likely = forest.lookup.flat[start + (entry.column & mask)]
        prefetch(forest.pairs, likely)
        prefetch(weights, likely)
        if sums:
            prefetch(forest.pair_sums, likely)


@subroutine
def listed_pair(forest: Forest, directory: Record, place: int) -> int:
    return forest.lookup.flat[directory.start + directory.slots + unsigned(place)]


@subroutine
def add_pair(forest: Forest, leaf: int, column: int) -> int:
    """The new pair, or 0 if the budget is spent."""
    status = forest.status[0]
    if not afford(status, status.pair_bytes):
        return 0
    pair = forest.pairs[status.pairs]
    pair.leaf, pair.column = leaf, column
    link_pair(forest, status.pairs)
    status.pairs += 1
    return status.pairs - 1


@subroutine
def link_pair(forest: Forest, number: int) -> None:
    directory = forest.directories[forest.pairs[number].leaf]
    if 2 * directory.pairs == directory.slots:
        old_list, count = directory.start + directory.slots, directory.pairs
        open_directory(forest, directory, count + 1)
        for place in range(count):
            _enter(forest, directory, forest.lookup.flat[old_list + unsigned(place)])
    _enter(forest, directory, number)


@subroutine
def open_directory(forest: Forest, directory: Record, pairs: int) -> None:
    """Give a leaf an empty stretch with room for so many pairs."""
    slots = 2 if pairs else 0
    while slots < 2 * pairs:
        slots *= 2
    directory.start, directory.slots, directory.pairs = forest.status[0].cells if pairs else 0, slots, 0
    forest.status[0].cells += slots + slots // 2


@subroutine
def _enter(forest: Forest, directory: Record, number: int) -> None:
    forest.lookup.flat[_slot(forest, directory, forest.pairs[number].column)] = number
    forest.lookup.flat[directory.start + directory.slots + directory.pairs] = number
    directory.pairs += 1


@kernel
def link_pairs(forest: Forest) -> None:
    """Fill the index and the directories, which must be all zeros."""
    status = forest.status[0]
    status.cells = 1  # the first is the empty slot of every leaf with no pairs
    for pair in forest.pairs[1 : status.pairs]:
        forest.directories[pair.leaf].pairs += 1
    for directory in forest.directories[: status.nodes]:
        open_directory(forest, directory, directory.pairs)
    for number in range(1, status.pairs):
        _enter(forest, forest.directories[forest.pairs[number].leaf], number)
