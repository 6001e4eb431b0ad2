"""Records that cannot be learnt: their copy for `NAME.rejected`, and a hint when they are the rule."""

import logging
import time
from collections import Counter

from isoup.pipelines.stages.contract import CHUNK_BYTES, Message, Output

KEY_BYTES = 10_000
SAMPLE = 10  # records to see before judging
NEARLY_ALL = 0.9
HINT_SECONDS = 60

logger = logging.getLogger(__name__)


def rejection(to: str, message: Message, reason: str, source: str, partition: int) -> Output:
    """The message as it came. If its key or value had to be cut, a header gives the true length."""
    facts = {"reason": reason, "topic": source, "partition": partition, "offset": message.offset}
    key, value = message.key, message.value
    if key and len(key) > KEY_BYTES:
        facts["key_length"], key = len(key), key[:KEY_BYTES]
    if value and len(value) > CHUNK_BYTES:
        facts["length"], value = len(value), value[:CHUNK_BYTES]
    return Output(to, [(key, value)], [(name, str(fact).encode()) for name, fact in facts.items()])


class RejectWatch:
    """Warns, at most once a minute, when nearly every record of a topic is rejected."""

    def __init__(self, topic: str, advice: str) -> None:
        self.topic, self.advice = topic, advice
        self._seen = 0
        self._reasons: Counter[str] = Counter()
        self._quiet_until = 0.0

    def note(self, seen: int, reasons: list[str]) -> None:
        self._seen += seen
        self._reasons.update(reasons)
        if self._seen < SAMPLE:
            return
        rejected = self._reasons.total()
        if rejected >= NEARLY_ALL * self._seen and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + HINT_SECONDS
            reason = self._reasons.most_common(1)[0][0]
            share = f"{rejected:,} of the last {self._seen:,} records of {self.topic}"
            logger.warning(f"{share} were rejected: {reason}. {self.advice}")
        self._seen = 0
        self._reasons.clear()
