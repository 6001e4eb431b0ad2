"""The topology: which agent reads which topics, and with which stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from isoup.pipelines.runtime.kafka.topics import ROUTE, Stream
from isoup.pipelines.stages.contract import Stage
from isoup.pipelines.stages.learn import Learn, LearnSettings, LearnTopics
from isoup.pipelines.stages.outputs import Labelsets, Metrics, Predictions
from isoup.pipelines.stages.route import RouteSettings


@dataclass(frozen=True)
class Agent:
    """It has a task for each partition of `source`."""

    stream: Stream
    name: str
    source: str
    output: str  # the topic of its answers
    stage: Callable[[int], Stage]  # for a partition
    skip_lost: bool = False

    @property
    def state_topic(self) -> str:
        return self.stream.state(self.name)

    @property
    def sources(self) -> list[str]:
        return [self.source]


@dataclass(frozen=True)
class RouteAgent:
    """It has one task, which merges all partitions of the user's topics."""

    stream: Stream
    topics: Mapping[str, str]  # by their role, one of ROUTES
    settings: RouteSettings
    since: int | None = None  # where a new stream starts, in milliseconds; None is the earliest record
    change_fields: bool = False  # whether its options may replace the stream's
    skip_lost: bool = False
    name: str = ROUTE

    @property
    def state_topic(self) -> str:
        return self.stream.state(self.name)

    @property
    def sources(self) -> list[str]:
        return list(self.topics.values())


AnyAgent = Agent | RouteAgent


def learn_agent(stream: Stream, settings: LearnSettings) -> Agent:
    topics = LearnTopics(stream.examples, stream.scored, stream.rejected, stream.lessons)
    return Agent(stream, "learn", stream.examples, stream.scored, partial(Learn, topics, settings))


def output_agents(stream: Stream, window: int, top: int | None) -> list[Agent]:
    def agent(name: str, topic: str, stage: Callable[..., Stage], *settings: object) -> Agent:
        return Agent(stream, name, stream.scored, topic, partial(stage, topic, *settings))

    return [
        agent("predictions", stream.predictions, Predictions, top),
        agent("labelsets", stream.labelsets, Labelsets, None),
        agent("metrics", stream.metrics, Metrics, stream.name, window),
    ]
