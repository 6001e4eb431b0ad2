"""The labels with the highest values, by a heap whose root is the lowest of those kept."""

from isoup.learners.compiling import signed, subroutine, unsigned
from isoup.learners.trees.tables import Array, table

TABLES = {"heap": table("heap", value="f4", label="i4", saved=False)}


@subroutine
def start_heap(heap: Array, floor: float) -> None:
    """Only values above `floor` will get in. A place that none has taken has the label -1."""
    for place in heap:
        place.value, place.label = floor, -1


@subroutine
def offer(heap: Array, label: int, value: float) -> None:
    if value > heap[0].value:
        at, last = 0, len(heap) - 1
        while 2 * at < last:
            left, right = unsigned(2 * at + 1), unsigned(min(2 * at + 2, last))
            child = right if heap[right].value < heap[left].value else left
            if heap[child].value >= value:
                break
            heap[unsigned(at)] = heap[child]
            at = signed(child)
        heap[at].value, heap[at].label = value, label
