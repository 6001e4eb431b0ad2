"""A stage's `fetch`: earlier messages of its own partition, as long as retention leaves them."""

from collections.abc import Mapping, Sequence

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.log import Interrupted, Reader
from isoup.pipelines.stages.contract import Message


class Lookback:
    """Offsets before `gone` are missed without asking. Committed, it makes a replay miss the same ones."""

    def __init__(self, reader: Reader, topic: str, partition: int, gone: int) -> None:
        self.reader, self.topic, self.partition, self.gone = reader, topic, partition, gone

    def __call__(self, offsets: Sequence[int]) -> Mapping[int, Message]:
        wanted = [offset for offset in offsets if offset >= self.gone]
        try:
            found = self.reader.pick(self.topic, self.partition, wanted) if wanted else {}
        except Interrupted:
            first = self.reader.bounds(self.topic, self.partition).start
            if first <= wanted[0]:
                raise
            self.gone = first
            return self(wanted)
        if len(found) < len(wanted):
            missing = min(set(wanted) - found.keys())
            raise UserError(
                f"topic {self.topic} no longer has its record at offset {missing}, though it has earlier "
                "ones; the topic must not be compacted"
            )
        return found
