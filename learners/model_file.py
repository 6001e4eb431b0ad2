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


def model_bytes(model: Model) -> bytes:
    body = pack(model.state())
    return SIGNATURE + checksum(body) + body


def write_model(model: Model, path: Path) -> None:
    with replacing(path) as file:
        file.write(model_bytes(model))


def read_state(path: Path) -> State:
    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise UserError(
                f"{path} is not a model file; `isoup evaluate --save` and `model export` write them"
            )
        expected, body = file.read(4), file.read()
    if not body or checksum(body) != expected:
        raise UserError(f"{path} is damaged: its checksum does not match")
    return unpack(body)


def read_model(path: Path, settings: ModelSettings | None = None) -> Model:
    return settled_model(read_state(path), settings)


def settled_model(state: State, settings: ModelSettings | None) -> Model:
    """A file's model, for rows that do not follow on from those that it learnt."""
    model = Model.restore(state, settings)
    model.settle()
    return model


def checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
