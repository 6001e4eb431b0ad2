"""`isoup evaluate`: a prequential run with no broker."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isoup.pipelines.cli.model_options import HoldOptions, ModelOptions
from isoup.pipelines.cli.outputs import TOP, Top, WithoutLessons, output, prediction_lines, top_count
from isoup.pipelines.cli.source_options import FileArgument, SourceOptions
from isoup.pipelines.cli.terminal import AsJson, compile_kernels, following, result_of, show_result

if TYPE_CHECKING:
    from isoup.learners.evaluation.scored import Scored


def evaluate(
    file: FileArgument,
    source: SourceOptions,
    model: ModelOptions,
    hold: HoldOptions,
    predictions: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write each row's id, scores and labels as JSON Lines.")
    ] = None,
    top: Top = TOP,
    save: Annotated[Path | None, typer.Option(metavar="MODEL", help="Write the final model.")] = None,
    without_lessons: WithoutLessons = False,
    warm_start: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Start from a saved model, and its field options.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Predict, then learn, each row of a file, with no broker."""
    from isoup.learners import offline
    from isoup.learners.model import Model
    from isoup.learners.model_file import model_bytes, read_model
    from isoup.learners.prequential import Prequential

    settings, best = model.settings(), top_count(top)
    start = read_model(warm_start, settings) if warm_start else None
    rows = source.open(file, settings.task, model=start)
    prequential = Prequential(start or Model(settings), hold.settings())
    with ExitStack() as stack:
        lines = stack.enter_context(output(predictions, rows.paths)) if predictions else None
        saved = stack.enter_context(output(save, rows.paths)) if save else None
        compile_kernels(settings)
        stack.enter_context(following(rows))

        def write(scored: "Scored") -> None:
            if lines:
                lines.write(prediction_lines(scored, best))

        report = offline.evaluate(prequential, rows.records(), on_scored=write)
        if saved:
            prequential.model.featuriser.settle_types()
            saved.write(model_bytes(prequential.model, not without_lessons))
    show_result(result_of([report]), as_json)
