"""Texts as vectors by a sentence model, which ONNX Runtime runs."""

import hashlib
import json
import sys
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from densemeans.engine.progress import announce, progress_bar
from densemeans.engine.threads import fold_tasks
from densemeans.errors import Argument, InputError
from densemeans.geometry.distances import unit_length

# The layout of sentence-transformers. The settings may be absent.
_NETWORKS, _TOKENIZER = ("onnx/model.onnx", "model.onnx"), "tokenizer.json"
_LENGTH, _POOLING = "sentence_bert_config.json", "1_Pooling/config.json"
# Who publishes the usual sentence models in ONNX under their own names.
_OWNER = "Xenova"
_TOKENS, _BATCH_TOKENS = 256, 1024


@dataclass(frozen=True)
class SentenceModel:
    """A folder or, with a ``revision``, a name on the hub; and the SHA-256 of its network."""

    name: str
    revision: str | None
    checksum: str

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        """A vector of unit length for each text."""
        network = _network(_folder(self.name, self.revision), self.name)
        if network.checksum != self.checksum:
            raise InputError(
                f"the sentence model {self.name} has changed since the fit; restore it or refit"
            )
        with progress_bar(sys.stderr is not None and sys.stderr.isatty()):
            return network.embed(texts)


def find_model(name: str) -> tuple[SentenceModel, int]:
    """The model in this folder, or else of this name on the hub, and the length of its vectors."""
    local = Path(name).exists() or name.startswith((".", "/", "~")) or Path(name).is_absolute()
    name = name if local or "/" in name else f"{_OWNER}/{name}"
    folder = _folder(name, None if local else "main")
    network = _network(folder, name)
    return SentenceModel(name, None if local else folder.name, network.checksum), network.width


def _folder(name: str, revision: str | None) -> Path:
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise InputError("a sentence model needs ONNX Runtime: pip install 'densemeans[text]'")
    if revision is not None:
        return _download(name, revision)
    if not (folder := Path(name).expanduser().resolve()).is_dir():
        raise InputError(f"cannot find the folder {name} of the sentence model; check its place")
    return folder


@lru_cache
def _download(name: str, revision: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    announce(f"Fetching {name}")
    files = [*_NETWORKS, *(f"{file}_data" for file in _NETWORKS), _TOKENIZER, _LENGTH, _POOLING]
    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=files))
    except Exception as error:  # The hub's client and its transport share no other base.
        raise InputError(
            f"cannot fetch the sentence model {name} from the Hugging Face hub; check the name and "
            "the connection, or fit with a folder as ",
            Argument("embed"),
        ) from error


@lru_cache(maxsize=1)
def _network(folder: Path, name: str) -> "_Network":
    file = next((folder / file for file in _NETWORKS if (folder / file).is_file()), None)
    if file is None or not (folder / _TOKENIZER).is_file():
        raise InputError(
            f"the sentence model {name} lacks {_TOKENIZER if file else _NETWORKS[0]}; give one in "
            f"ONNX, such as {_OWNER}/all-MiniLM-L6-v2"
        )
    try:
        return _Network(folder, file)
    except Exception as error:  # ONNX Runtime's errors share no other base.
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"cannot run {name} as a sentence model ({cause}); fetch it again, or give another"
        ) from error


class _Network:
    """A tokenizer and a network. A text's vector depends on no other text, and not on threads."""

    def __init__(self, folder: Path, file: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_setting(folder / _LENGTH, "max_seq_length") or _TOKENS)
        self._tokenizer = tokenizer.compile()
        self._by_first = _setting(folder / _POOLING, "pooling_mode_cls_token")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        with file.open("rb") as opened:
            self.checksum = hashlib.file_digest(opened, "sha256").hexdigest()
        self.width = self._run(np.array([self._tokenizer.encode("a").ids], np.int64)).shape[1]

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        lengths, vectors = np.array(list(map(len, tokens))), np.zeros((len(texts), self.width), "f")
        # Texts of one length need no padding, which would change the rounding.
        batches = [
            batch
            for length, rows in pd.Series(lengths).groupby(lengths).indices.items()
            if length
            for batch in np.array_split(
                rows, min(length * len(rows) // _BATCH_TOKENS + 1, len(rows))
            )
        ]

        def run(at: int) -> None:
            announce(f"Embedding {len(texts):,} texts", at, len(batches))
            rows = batches[at]
            vectors[rows] = self._run(np.array([tokens[row] for row in rows], np.int64))

        fold_tasks(run, len(batches), None)
        return unit_length(vectors)

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0]
        if states.ndim == 2:  # The network has pooled its tokens itself.
            return states
        return states[:, 0] if self._by_first else states.mean(axis=1)


def _setting(file: Path, key: str) -> Any:
    return json.loads(file.read_bytes()).get(key) if file.is_file() else None
