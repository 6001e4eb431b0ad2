"""`isoup serve`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from isoup.learners.errors import UserError
from isoup.pipelines.cli.cluster_options import ClusterOptions
from isoup.pipelines.cli.model_options import threshold_rule
from isoup.pipelines.cli.models import OwnLearner, OwnParameters, Threshold, open_model, own_settings
from isoup.pipelines.cli.outputs import TOP, Explain, Top, top_count
from isoup.pipelines.cli.source_options import FieldOptions
from isoup.pipelines.cli.terminal import compile_kernels, say
from isoup.pipelines.cli.worker import run_and_exit, start_logging


def serve(
    kafka: ClusterOptions,
    fields: FieldOptions,
    path: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="A model file.")] = None,
    name: Annotated[
        str | None,
        typer.Option("--stream", metavar="NAME", help="With no MODEL: follow this stream's model."),
    ] = None,
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help="Where to listen. It has no login.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="0 takes a free one.")
    ] = 8000,
    top: Top = TOP,
    threshold: Threshold = None,
    explain: Explain = False,
    learner: OwnLearner = None,
    assignments: OwnParameters = None,
) -> None:
    """Answer POST /predict with the tags of one of your own records, or of a list. It learns nothing."""
    if not path and not name:
        raise UserError("give a MODEL, or --stream")

    import asyncio

    from isoup.pipelines.serving.answers import Answerer, AnswerSettings
    from isoup.pipelines.serving.server import Server

    settings = AnswerSettings(fields.mapping(), top_count(top), explain)
    start_logging()
    if path:
        answerer = Answerer(open_model(path, learner, threshold), settings)
        server = Server(lambda: answerer)
    else:
        from isoup.pipelines.runtime.kafka.topics import Stream
        from isoup.pipelines.serving.following import Following

        own, rule = own_settings(learner, assignments), threshold_rule(threshold) if threshold else None
        following = Following(kafka.cluster(), Stream(str(name)), own, settings, rule)
        following.start()
        server = Server(lambda: following.answerer, following.behind)
    compile_kernels(server.answerer().model.settings)
    server.answerer().answers([{"id": "", "text": "The first request is as quick as the rest."}])
    serving = server.run(host, port, lambda url: say(f"Serving at {url}/predict"))
    run_and_exit(partial(asyncio.run, serving))
