"""`isoup amend`."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isoup.learners.errors import UserError
from isoup.learners.records import Amendment
from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.cluster_options import ClusterOptions
from isoup.pipelines.cli.models import OwnLearner, OwnParameters, open_model, own_settings
from isoup.pipelines.cli.terminal import say
from isoup.pipelines.cli.times import epoch_seconds
from isoup.producers.record import BadRecord, check_amendment, show

if TYPE_CHECKING:
    from isoup.learners.model import Model

PATIENCE_SECONDS = 15  # before it says what it waits for


@dataclass(frozen=True)
class Changes:
    erase: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Forget a record and its labels. Repeatable.")
    ] = None
    undo_from: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Unlearn the labels given since then: ISO 8601, or earliest."),
    ] = None
    undo_to: Annotated[
        str | None, typer.Option(metavar="TIME", show_default="now", help="The end of that span.")
    ] = None
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Rename a label, or merge it into another. Repeatable."),
    ] = None
    retire: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Stop giving and learning a label. Repeatable.")
    ] = None

    def amendment(self) -> Amendment:
        pairs = [pair.partition("=") for pair in self.rename or ()]
        if not all(old and new for old, _, new in pairs):
            raise UserError("--rename: write OLD=NEW")
        changes: Any = {"erase": self.erase or [], "retire": self.retire or []}
        changes["rename"] = {old: new for old, _, new in pairs}
        if self.undo_from:
            earliest = self.undo_from.lower() == "earliest"
            changes["undo_from"] = 0 if earliest else epoch_seconds("--undo-from", self.undo_from, "earliest")
        if self.undo_to and not self.undo_from:
            raise UserError("--undo-to needs --undo-from")
        if self.undo_to and self.undo_to.lower() != "latest":
            changes["undo_to"] = epoch_seconds("--undo-to", self.undo_to, "latest")
            if changes["undo_to"] < changes["undo_from"]:
                raise UserError("--undo-to is before --undo-from")
        if not (self.undo_from or any(changes.values())):
            raise UserError("say what to change: --erase, --undo-from, --rename or --retire")
        try:
            return check_amendment(changes)
        except BadRecord as reason:
            raise UserError(str(reason)) from None


def amend(
    changes: Changes,
    kafka: ClusterOptions,
    path: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="A model file, to change in place.")
    ] = None,
    name: Annotated[str | None, typer.Option("--stream", metavar="NAME", help="Or a stream.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Make the change. Without it, only say what it would do.")
    ] = False,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on even if much older learning cannot be rebuilt.")
    ] = False,
    learner: OwnLearner = None,
    assignments: OwnParameters = None,
) -> None:
    """Erase records, undo a span of lessons, or rename, merge and retire labels."""
    from isoup.learners import amending
    from isoup.learners.model_file import write_model
    from isoup.pipelines.runtime.log import Interrupted

    amendment = changes.amendment()
    if path:
        model = open_model(path, learner)
        review([model], amendment, yes, accept_loss)
        amending.amend(model, amendment)
        write_model(model, path)
        say(
            f"Amended {path}."
            + " Earlier copies of the file still hold what was erased." * bool(changes.erase)
        )
    elif name:
        try:
            amend_stream(kafka, name, own_settings(learner, assignments), amendment, yes, accept_loss)
        except Interrupted as error:
            raise UserError(f"{error}; it is safe to repeat the command") from None
    else:
        raise UserError("give a MODEL file or --stream")


def amend_stream(
    kafka: ClusterOptions,
    name: str,
    settings: ModelSettings | None,
    amendment: Amendment,
    yes: bool,
    accept_loss: bool,
) -> None:
    from isoup.pipelines.runtime.amendments import lagging, remaining_copies, send, unrouted
    from isoup.pipelines.runtime.export import read_model_from_stream
    from isoup.pipelines.runtime.kafka.topics import Stream
    from isoup.pipelines.runtime.reader import KafkaReader

    cluster, stream = kafka.cluster(), Stream(name)
    with closing(KafkaReader(cluster, stream.group("reader"))) as reader:
        first = read_model_from_stream(cluster, stream, 0, settings)
        others = range(1, reader.identify(stream.examples).partitions)
        models = (read_model_from_stream(cluster, stream, partition, settings) for partition in others)
        review(chain([first], models), amendment, yes, accept_loss)
        for topic in impatiently(unrouted(reader, stream)):
            say(f"Waiting for a worker to read {topic} first; nothing is sent yet.")
        for partitions in impatiently(lagging(reader, stream, send(reader, stream, amendment))):
            say(f"Sent. Waiting for a worker of partitions {partitions}; Ctrl-C does not take it back.")
        say(f"Amended stream {name}.")
        for place in remaining_copies(reader, stream) if amendment["erase"] else ():
            print(f"Copies may remain in {place}.")


def impatiently(waits: Iterable[Any]) -> Iterator[Any]:
    """Goes through them all, and gives the first that comes after a long time."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    for wait in waits:
        if time.monotonic() > deadline:
            deadline = math.inf
            yield wait


def review(models: Iterable["Model"], amendment: Amendment, yes: bool, accept_loss: bool) -> None:
    """Say what the amendment would do to these models, and refuse it unless all of that is meant."""
    from isoup.learners.amending import effect, takes_back

    known, costly = set[str](), False
    for number, model in enumerate(models):
        known.update(filter(model.labels.current, model.labels.numbers))
        if not takes_back(amendment):
            continue
        found = effect(model, amendment)
        costly |= bool(found and found.costly)
        if found is None:
            outcome = "no lesson is concerned"
        elif found.lost is None:
            outcome = (
                f"{model.settings.learner} keeps no lessons to rebuild from, so all that it learnt is lost"
            )
        else:
            lost = (
                f"what it learnt from {found.lost:,} older ones is lost"
                if found.lost
                else "nothing else is lost"
            )
            outcome = f"{found.removed:,} lessons go, and it is rebuilt from {found.kept:,}; {lost}"
        print(f"Model {number}: {outcome}.")
    for label in (*amendment["rename"], *amendment["retire"]):
        if label not in known:
            raise UserError(f"there is no label {show(label)}")
    for old, new in amendment["rename"].items():
        print(f"{show(old)} {'joins' if new in known else 'becomes'} {show(new)}, in later labels too.")
    for label in amendment["retire"]:
        print(f"{show(label)} is neither given nor learnt any more.")
    if costly and not accept_loss:
        raise UserError(
            "nothing was changed, as too much learning would be lost; --accept-loss goes on regardless"
        )
    if not yes:
        raise UserError("nothing was changed; add --yes to do the above")
