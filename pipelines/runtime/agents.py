"""The topology: which agent reads which topic, and with which stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.stages.contract import Stage
from isoup.pipelines.stages.learn import Learn, LearnSettings, LearnTopics
from isoup.pipelines.stages.outputs import Labelsets, Metrics, Predictions
from isoup.pipelines.stages.route import Route, RouteLabels, RouteSettings


@dataclass(frozen=True)
class Agent:
    stream: Stream
    name: str
    source: str
    stage: Callable[[int], Stage]  # for a partition
    since: int | None = None  # where a new stream starts, in milliseconds; None is the earliest record
    skip_lost: bool = False

    @property
    def state_topic(self) -> str:
        return self.stream.state(self.name)

    @property
    def reads_users_topic(self) -> bool:
        return self.name.startswith("route")


def learn_agent(stream: Stream, settings: LearnSettings) -> Agent:
    topics = LearnTopics(stream.examples, stream.scored, stream.rejected)
    return Agent(stream, "learn", stream.examples, partial(Learn, topics, settings))


def output_agents(stream: Stream, window: int, top: int | None) -> list[Agent]:
    return [
        Agent(stream, "predictions", stream.scored, partial(Predictions, stream.predictions, top)),
        Agent(stream, "labelsets", stream.scored, partial(Labelsets, stream.labelsets, None)),
        Agent(stream, "metrics", stream.scored, partial(Metrics, stream.metrics, stream.name, window)),
    ]


def route_agents(
    stream: Stream, sources: Mapping[str, str], settings: RouteSettings, since: int | None
) -> list[Agent]:
    """`sources` gives the user's topic for `route`, `route-labels` or both."""
    stages = {"route": Route, "route-labels": RouteLabels}
    return [
        Agent(stream, name, source, partial(stages[name], settings, source), since)
        for name, source in sources.items()
    ]
