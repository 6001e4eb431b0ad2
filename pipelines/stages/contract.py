"""A stage: one agent's work on one partition, messages in and outputs out, with no Kafka in it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from isoup.learners.contract import State

METRICS_VERSION = 1
CHUNK_BYTES = 900_000  # of one value; with its key and headers it fits Kafka's default limit

Headers = Sequence[tuple[str, bytes | None]]


class Message(NamedTuple):
    """What a stage reads of a Kafka record. aiokafka's records have these attributes too."""

    offset: int
    timestamp: int  # in milliseconds
    key: bytes | None
    value: bytes | None
    headers: Headers = ()


class Output(NamedTuple):
    """Keys and values for one topic, in the input's partition unless another is named."""

    topic: str
    pairs: Iterable[tuple[bytes | str | None, bytes | None]]
    headers: Headers = ()
    partition: int | None = None


class Stage:
    """What readers finally see depends on the messages alone, never on the clock or on how they are batched.

    A stage with state gets `begin`, or else `load`, a silent replay and `update_settings`.
    """

    stateful = False
    parallel = False  # whether most of its time goes on compiled code, which other threads can run beside

    # Set by the runtime: earlier messages of the stage's partition by offset, if they are still there.
    fetch: Callable[[Sequence[int]], Mapping[int, Message]] | None = None

    def process(self, messages: Sequence[Message]) -> Iterable[Output]:
        raise NotImplementedError

    def preview(self) -> Iterable[Output]:
        """Asked for every few seconds. It must change nothing."""
        return ()

    def begin(self) -> None:
        """Start a new stream."""

    def state(self) -> State:
        return {}

    def load(self, state: State) -> None:
        """Continue from `state`, under the settings that it was saved with."""

    def update_settings(self) -> bool:
        """Go over to this worker's settings, and say whether they differ."""
        return False
