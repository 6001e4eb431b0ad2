"""Named arrays as bytes, and helpers for building a state out of parts."""

from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from numpy.typing import NDArray

from isoup.learners.contract import State


def pack(state: State) -> bytes:
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in state.items()})


def unpack(data: bytes) -> State:
    """The writable arrays of `pack`. Raises ValueError for anything else."""
    try:
        return safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"not a set of arrays ({error})") from None


def to_array(value: Any) -> NDArray[Any]:
    """A JSON value as an array."""
    return np.frombuffer(orjson.dumps(value), np.uint8)


def from_array(array: NDArray[np.uint8]) -> Any:
    return orjson.loads(array.data)


def nest(prefix: str, state: State) -> State:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def part(prefix: str, state: State) -> State:
    """The inverse of `nest`."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}
