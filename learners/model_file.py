"""A model as a file: a signature, a checksum and named arrays."""

import zlib
from pathlib import Path

from learners.arrays import pack, unpack
from learners.contract import State
from learners.errors import UserError
from learners.model import Model
from learners.settings import ModelSettings

SIGNATURE = b"isoup model\n"


def write_model(model: Model, path: Path) -> None:
    """Replaces `path` only once the new file is whole."""
    body = pack(model.state())
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_bytes(SIGNATURE + checksum(body) + body)
    unfinished.replace(path)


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
    return Model.restore(read_state(path), settings)


def checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
