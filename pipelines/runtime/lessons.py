"""What a task takes from the other partitions of `NAME.lessons`.

When it does so follows the clock. So each intake is committed, as a record of the state partition, and a
replay repeats it at the same place in the input.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import orjson

from isoup.pipelines.runtime.log import Batch, Reader
from isoup.pipelines.runtime.progress import DamagedStateError, Progress
from isoup.pipelines.stages.contract import Message, Output

INTAKE_BYTES = 1 << 20  # of one intake, so that a step stays short
KEY = b"intake-"


class Intake(NamedTuple):
    offset: int  # of the input, before which it was taken
    parts: list[tuple[int, int, int, int]]  # partition, first offset, next offset, and messages among them

    @classmethod
    def of(cls, offset: int, batches: Mapping[int, Batch]) -> "Intake":
        filled = ((number, batch) for number, batch in batches.items() if batch.messages)
        return cls(
            offset, [(number, batch.start, batch.end, len(batch.messages)) for number, batch in filled]
        )

    def output(self, state_topic: str, index: int) -> Output:
        """`index` counts from the last snapshot, so compaction drops those from before it."""
        return Output(state_topic, [(KEY + b"%d" % index, orjson.dumps(tuple(self)))])


def read_intakes(
    reader: Reader, topic: str, partition: int, progress: Progress, stored: range
) -> list[Intake]:
    """Those since the snapshot. `stored` are the offsets of the state partition."""
    if not progress.snapshot or not progress.intakes:
        return []
    after_chunks = range(progress.snapshot.start + progress.snapshot.chunks, stored.stop)
    messages = chain.from_iterable(reader.read(topic, partition, after_chunks))
    values = {message.key: message.value or b"" for message in messages if message.key != b"progress"}
    try:
        pairs = (orjson.loads(values[KEY + b"%d" % index]) for index in range(progress.intakes))
        return [Intake(int(offset), [(p, a, b, n) for p, a, b, n in parts]) for offset, parts in pairs]
    except (KeyError, ValueError, TypeError):
        raise DamagedStateError("the record of a shared lesson is missing") from None


def taken_again(reader: Reader, topic: str, intakes: Sequence[Intake]) -> Iterator[list[Message]]:
    """The messages of each intake, as far as the topic still has them."""
    spans: dict[int, range] = {}
    for number, start, stop, _ in chain.from_iterable(intake.parts for intake in intakes):
        spans[number] = range(spans[number].start if number in spans else start, stop)
    held = reader.extents(topic)
    queues = {}  # in reverse
    for number, span in spans.items():
        offsets = range(max(span.start, held[number].start), min(span.stop, held[number].stop))
        queues[number] = list(chain.from_iterable(reader.read(topic, number, offsets)))[::-1]
    for intake in intakes:
        messages = []
        for number, _, stop, _ in intake.parts:
            while queues[number] and queues[number][-1].offset < stop:
                messages.append(queues[number].pop())
        yield messages
