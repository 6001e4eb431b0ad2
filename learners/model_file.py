"""A model as a file: a signature, a checksum and named arrays."""

import zlib
from pathlib import Path

from isoup.learners.arrays import pack, unpack
from isoup.learners.contract import State
from isoup.learners.errors import UserError
from isoup.learners.files import replacing
from isoup.learners.model import Model
from isoup.learners.settings import ModelSettings

SIGNATURE = b"isoup model\n"


def model_bytes(model: Model, lessons: bool = True) -> bytes:
    """Without its `lessons` it answers the same, but has none to rehearse or to be amended from."""
    if not lessons:
        if not hasattr(model.learner, "forget_book"):
            raise UserError(f"{model.settings.learner} has no lesson book to leave out")
        model = Model.restore(unpack(pack(model.state())))
        model.learner.forget_book()
    body = pack(model.state())
    return SIGNATURE + checksum(body) + body


def write_model(model: Model, path: Path, lessons: bool = True) -> None:
    with replacing(path) as file:
        file.write(model_bytes(model, lessons))


def read_state(path: Path) -> State:
    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise UserError(
                f"{path} is not a model file; `isoup evaluate --save` and `model export` write them"
            )
        expected, body = file.read(4), file.read()
    if not body or checksum(body) != expected:
        raise UserError(f"{path} is damaged: its checksum does not match")
    try:
        return unpack(body)
    except ValueError as error:
        raise UserError(f"{path} is damaged: it is {error}") from None


def read_model(path: Path, settings: ModelSettings | None = None) -> Model:
    return Model.restore(read_state(path), settings)


def checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
