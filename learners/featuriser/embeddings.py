"""A sentence encoder in ONNX form, which gives each text a vector of unit length."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoup.learners.contract import Features
from isoup.learners.errors import UserError
from isoup.learners.featuriser.text import without_markup
from isoup.learners.sparse import pointers

NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
MAX_TOKENS = 128
MAX_CHARACTERS = 16 * MAX_TOKENS


class Encoder:
    def __init__(self, name: str) -> None:
        try:
            import huggingface_hub  # noqa: F401
            import onnxruntime
            import tokenizers
        except ImportError:
            raise UserError(
                '--embeddings needs an extra: pip install ".[embeddings]" in isoup\'s folder'
            ) from None
        self.name, files = name, encoder_files(name)
        self.checksum = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(files[1]))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
            self.tokenizer = tokenizer.compile()
            self.session = onnxruntime.InferenceSession(files[0], options, ["CPUExecutionProvider"])
            self.inputs = [each.name for each in self.session.get_inputs()]
            self.width = len(self.vector("text"))
        except Exception as error:  # both libraries raise plain ones
            raise UserError(f"--embeddings {name}: not a sentence encoder: {error!s:.200}") from None

    def vector(self, text: str) -> NDArray[np.float64]:
        """One text at a time: a quantised network scales by its whole input, so a batch would change it."""
        ids = np.array([self.tokenizer.encode(without_markup(text[:MAX_CHARACTERS])).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self.session.run(None, {name: given[name] for name in self.inputs})[0][0]
        mean = np.atleast_2d(states).mean(0, np.float64)
        return mean / max(np.linalg.norm(mean), 1e-12)

    def added_to(self, rows: Features, texts: Sequence[str]) -> Features:
        """`rows` with the vectors of their texts, in the first columns."""
        vectors = np.zeros((len(rows.indptr) - 1, self.width))
        for row, text in enumerate(texts[: len(vectors)]):
            vectors[row] = self.vector(text) if text.strip() else 0
        numbers, columns = np.nonzero(vectors)
        ends = rows.indptr[1:][numbers]
        indices, values = (
            np.insert(rows.indices, ends, columns),
            np.insert(rows.values, ends, vectors[numbers, columns]),
        )
        return Features(rows.indptr + pointers(np.count_nonzero(vectors, 1)), indices, values, rows.kinds)

    def check(self, checksum: Any) -> None:
        if checksum != self.checksum:
            raise UserError(
                f"the encoder {self.name} is not the one that the model learnt with; give that one"
            )


@cache
def encoder(name: str) -> Encoder:
    return Encoder(name)


def lasting_name(name: str) -> str:
    """A folder by its whole path, so that a model finds it from anywhere."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def encoder_files(name: str) -> tuple[Path, Path]:
    """The network and its tokenizer: in a folder, in Hugging Face's cache, or else downloaded."""
    if Path(name).is_dir():
        network = next(filter(Path.is_file, (Path(name, file) for file in NETWORKS)), None)
        if not network or not Path(name, TOKENIZER).is_file():
            raise UserError(
                f"--embeddings {name}: the folder needs {TOKENIZER} and one of {', '.join(NETWORKS)}"
            )
        return network, Path(name, TOKENIZER)
    if name.startswith((os.sep, ".", "~")):
        raise UserError(f"--embeddings {name}: there is no such folder")
    from huggingface_hub import hf_hub_download

    cause = None
    for cached in (True, False):
        for file in NETWORKS:
            try:
                found = [hf_hub_download(name, each, local_files_only=cached) for each in (file, TOKENIZER)]
                return Path(found[0]), Path(found[1])
            except Exception as error:  # the hub's errors share no base class
                cause = type(error).__name__
    raise UserError(
        f"--embeddings {name}: no such folder, and Hugging Face gives no ONNX model by that name ({cause})"
    )
