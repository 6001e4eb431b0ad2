"""`isoup model export`, `isoup model show` and `isoup predict`."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.records import has_content
from isoup.learners.registry import is_foreign
from isoup.learners.settings import ModelSettings
from isoup.pipelines.cli.cluster_options import ClusterOptions, StreamName
from isoup.pipelines.cli.model_options import ModelOptions, threshold_rule
from isoup.pipelines.cli.outputs import TOP, Explain, Top, WithoutLessons, output, prediction_lines, top_count
from isoup.pipelines.cli.source_options import FileArgument, SourceOptions
from isoup.pipelines.cli.terminal import compile_kernels, printable, say

if TYPE_CHECKING:
    from isoup.learners.model import Model

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
OwnLearner = Annotated[
    str | None,
    typer.Option(
        "--learner", metavar="package.module:Class", help="The class to import, for a learner of your own."
    ),
]
Threshold = Annotated[
    str | None, typer.Option(metavar="NUMBER", show_default="the model's", help="Tag from this score up.")
]
OwnParameters = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Its parameters, as the worker has them."),
]


def own_settings(learner: str | None, assignments: list[str] | None) -> ModelSettings | None:
    """A stream's model needs settings only if its learner is the user's own."""
    return ModelOptions(learner, assignments).settings() if learner and is_foreign(learner) else None


def export(
    name: StreamName,
    kafka: ClusterOptions,
    path: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    partition: Annotated[int, typer.Option(min=0, help="Each partition has a model of its own.")] = 0,
    without_lessons: WithoutLessons = False,
    learner: OwnLearner = None,
    assignments: OwnParameters = None,
) -> None:
    """Write a partition's model, as of its last commit, to a file. Workers may go on running."""
    from isoup.learners.model_file import model_bytes
    from isoup.pipelines.runtime.export import read_mapping, read_model_from_stream
    from isoup.pipelines.runtime.kafka.topics import Stream
    from isoup.producers.saved_fields import adopt

    settings = own_settings(learner, assignments)
    cluster = kafka.cluster()
    with output(path, ()) as file:
        cluster.connect()
        model = read_model_from_stream(cluster, Stream(name), partition, settings)
        adopt(model.featuriser, read_mapping(cluster, Stream(name)))
        file.write(model_bytes(model, not without_lessons))
    say(f"Wrote {path}: {model.settings.learner}, {len(model.labels):,} labels, {model.nbytes / 1e6:.2f} MB.")


def show(
    path: ModelFile,
    top: Annotated[int, typer.Option(min=1, metavar="K", help="Features to list for each label.")] = 8,
    depth: Annotated[int, typer.Option(min=0, help="Levels of the tree to print.")] = 6,
    learner: OwnLearner = None,
) -> None:
    """Print a model's tree and each label's strongest features."""
    from isoup.pipelines.cli.model_view import lines

    for line in lines(open_model(path, learner), top, depth):
        print(printable(line))


def predict(
    path: ModelFile,
    file: FileArgument,
    source: SourceOptions,
    out: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", show_default="stdout", help="The file to write."),
    ] = None,
    top: Top = TOP,
    threshold: Threshold = None,
    learner: OwnLearner = None,
    explain: Explain = False,
) -> None:
    """Tag a file's rows with a saved model, as JSON Lines. It learns nothing and ignores their labels.

    The file is read by the model's field options, except for those that are given.
    """
    from isoup.learners import predicting

    best, model = top_count(top), open_model(path, learner, threshold)
    rows = source.open(file, model.settings.task, labelled=False, model=model)
    compile_kernels(model.settings)
    with output(out, [path, *rows.paths]) if out else nullcontext(sys.stdout.buffer) as lines:
        for scored in predicting.predict(model, filter(has_content, rows.examples()), explain):
            lines.write(prediction_lines(scored, best))


def open_model(path: Path, learner: str | None, threshold: str | None = None) -> "Model":
    from isoup.learners.model import Model, saved_settings
    from isoup.learners.model_file import read_state

    state = read_state(path)
    settings = saved_settings(state)
    if is_foreign(settings.learner) and learner != settings.learner:
        raise UserError(
            f"{path} needs a class to be imported; if you trust it, pass --learner {settings.learner}"
        )
    if threshold:
        settings = replace(settings, threshold=threshold_rule(threshold))
    return Model.restore(state, settings)
