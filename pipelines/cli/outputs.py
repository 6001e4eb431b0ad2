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

TOP = "256"
Top = Annotated[str, typer.Option(metavar="K|all", help="The best K scores of each row, or all.")]
Explain = Annotated[
    bool, typer.Option("--explain", help="Add `why`: the words and fields that most raised each label.")
]
WithoutLessons = Annotated[
    bool,
    typer.Option(
        "--without-lessons", help="Save the model only to be served: smaller, and with no rows in it."
    ),
]
Window = Annotated[int, typer.Option(min=1, max=10**12, help="Labelled examples in a metrics window.")]


def top_count(top: str) -> int | None:
    """None for all."""
    if top.lower() == "all":
        return None
    if not top.isdecimal() or not 0 < len(top.lstrip("0")) < 10:
        raise UserError(f"--top {top}: give a number from 1 up, or all")
    return int(top)


def output(path: Path, inputs: Iterable[Path]) -> AbstractContextManager[IO[bytes]]:
    if path.is_file() and any(map(path.samefile, inputs)):
        raise UserError(f"{path} is also an input; write to another file")
    return replacing(path)


def prediction_lines(scored: "Scored", top: int | None) -> bytes:
    from orjson import dumps

    from isoup.learners.evaluation.answering import labelset_fields, score_objects

    answers = scored.predicted()
    rows = zip(answers.ids, score_objects(answers, top), labelset_fields(answers), strict=True)
    return b"".join(
        b'{"id":%b,"scores":%b,"labels":%b}\n' % (dumps(key), scores, labels) for key, scores, labels in rows
    )
