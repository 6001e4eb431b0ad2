"""The options that shape outputs, and the files that commands write."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from isoup.learners.errors import UserError
from isoup.learners.files import replacing

if TYPE_CHECKING:
    from isoup.learners.evaluation.scored import Scored

Top = Annotated[int | None, typer.Option(min=1, metavar="K", help="Give only the best K scores of each row.")]
Window = Annotated[int, typer.Option(min=1, max=10**12, help="Labelled examples in a metrics window.")]


def output(path: Path, inputs: Iterable[Path]) -> AbstractContextManager[IO[bytes]]:
    if path.is_file() and any(map(path.samefile, inputs)):
        raise UserError(f"{path} is also an input; write to another file")
    return replacing(path)


def prediction_lines(scored: "Scored", top: int | None) -> bytes:
    from orjson import dumps

    answers = scored.predicted()
    rows = zip(answers.ids, answers.score_objects(top), answers.labelsets(), strict=True)
    return b"".join(
        b'{"id":%b,"scores":%b,"labels":%b}\n' % (dumps(key), scores, dumps(labels))
        for key, scores, labels in rows
    )
