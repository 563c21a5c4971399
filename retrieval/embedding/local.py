"""A sentence-transformers model as ONNX, from a folder or the Hugging Face hub."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from afterword.ledger.errors import ModelError
from afterword.ledger.logging import get_logger
from afterword.retrieval.embedding.model import DEFAULT_MODEL, DEFAULT_REVISION, Model

_log = get_logger(__name__)

# In order of preference: int8 is twice as fast as fp32, and recalls as well.
_WEIGHTS = [
    f"{folder}{file}.onnx"
    for file in ("model_quantized", "model_quint8_avx2", "model_int8", "model")
    for folder in ("onnx/", "")
]
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 512
_HUB_SECONDS = 10  # for its first answer. Left to itself, its client would wait for ever
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class LocalModel(Model):
    def __init__(self, folder: Path, name: str | None = None) -> None:
        weights = weights_in(folder)
        if weights is None:
            raise ModelError(f"the embedding model in {folder} needs {_TOKENIZER} and onnx/model.onnx")
        try:
            self._tokenize = _tokenizer(folder / _TOKENIZER)
            self._session = _session(weights)
            pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"the embedding model in {folder} cannot be loaded: {_line(error)}") from error
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._first_token_only = bool(pooling.get("pooling_mode_cls_token")) or pooling.get("pooling_mode") == "cls"
        self.name = (name or _name_by_content(weights)) + ("+cls" if self._first_token_only else "")

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # Texts run one by one. Batches save little on a CPU, and make an int8 vector depend on its company.
        if len(texts) >= 4:
            # Pools take no more work once the main thread has ended, but other threads go on.
            with suppress(RuntimeError), ThreadPoolExecutor(os.cpu_count()) as pool:
                return np.array(list(pool.map(self._encode_one, texts)))
        return np.array([self._encode_one(text) for text in texts])

    def pieces(self, text: str) -> int:
        """How many tokens it cuts a text into, apart from the two that it adds."""
        return len(self._tokenize(text).ids) - 2

    def _encode_one(self, text: str) -> NDArray[np.float32]:
        ids = self._tokenize(text).ids
        known = dict(zip(_INPUTS, np.array([[ids], [[1] * len(ids)], [[0] * len(ids)]], np.int64), strict=True))
        try:
            output = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        except Exception as error:
            raise ModelError(f"the embedding model {self.name} failed: {_line(error)}") from error
        if output.ndim == 2:
            output = output[0] if self._first_token_only else output.sum(axis=0)
        return np.asarray(output, dtype=np.float32)


def _tokenizer(file: Path) -> Callable[[str], tokenizers.Encoding]:
    """A special token's name in a text, such as [SEP], is read as ordinary words."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(file))
    if not tokenizers.__version__.startswith("0."):
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=_MOST_TOKENS)
        return partial(tokenizer.compile().encode, encode_special_tokens=True)
    # transformers, LiteLLM and CrewAI all require a release before 1.0.
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    tokenizer.encode_special_tokens = True
    return partial(tokenizer.encode)


def _session(weights: Path) -> Any:
    # Without this, the import makes a device id and starts to upload events to Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # all that can be done if the program has imported it already
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # fastest for one text, and leaves no thread behind to break a fork
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])


def hub_folder(repository: str) -> Path:
    """Where the hub's cache holds a model, which is downloaded if it is not there."""
    from huggingface_hub import constants

    # Read by its documented layout: importing the hub's client takes longer than loading the model.
    cached = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    pinned, latest = DEFAULT_REVISION if repository == DEFAULT_MODEL else None, cached / "refs/main"
    revision = pinned or (latest.read_text().strip() if latest.is_file() else "")
    weights = weights_in(folder := cached / "snapshots" / revision)
    # Another program may have filled the cache, with other weights or without the file that says how to pool.
    if pinned and weights == folder / _WEIGHTS[0]:
        return folder
    if not pinned and weights and ((folder / _POOLING).exists() or _mark_of_no_pooling(folder).exists()):
        return folder
    try:
        with _without_hub_telemetry():
            return _download(repository, revision if pinned or weights else None)
    except ModelError:
        if weights and not pinned:  # offline, what there is has to do
            return folder
        raise


def _mark_of_no_pooling(folder: Path) -> Path:
    """Where the hub's cache notes a file that a revision lacks."""
    return folder.parents[1] / ".no_exist" / folder.name / _POOLING


@contextmanager
def _without_hub_telemetry() -> Iterator[None]:
    """The hub's client reports which coding agent runs it, and its Xet downloader sends metrics and keeps logs.

    It reads its environment once, perhaps before us, and the program's own downloads should stay as they are.
    """
    from huggingface_hub import constants

    before = constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_DISABLE_XET
    constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_XET = True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY, constants.HF_HUB_DISABLE_XET = before


def _download(repository: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    _log.info("downloading the embedding model", model=repository)
    try:
        listed = model_info(repository, revision=revision, timeout=_HUB_SECONDS).siblings
        offered = {file.rfilename for file in listed or ()}
        weights = next((file for file in _WEIGHTS if file in offered), None)
        if weights is None:
            raise ValueError("it has no ONNX file")
        for file in sorted(offered & {weights, f"{weights}_data", _POOLING}):
            hf_hub_download(repository, file, revision=revision)
        folder = Path(hf_hub_download(repository, _TOKENIZER, revision=revision)).parent
        if _POOLING not in offered:
            (mark := _mark_of_no_pooling(folder)).parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        return folder
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise ModelError(
            f"the embedding model {repository} cannot be downloaded ({_line(error)}); "
            "AFTERWORD_MODEL can name a folder that holds it"
        ) from error


def weights_in(folder: Path) -> Path | None:
    if not (folder / _TOKENIZER).is_file():
        return None
    return next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)


def _name_by_content(weights: Path) -> str:
    """A folder can be moved, or have another model saved into it."""
    digest = sha256()
    # Where the weights lie beside the graph, models of one architecture have the same graph.
    for path in filter(Path.is_file, (weights, Path(f"{weights}_data"), Path(f"{weights}.data"))):
        with path.open("rb") as file:
            file_digest(file, lambda: digest)
    return f"sha256:{digest.hexdigest()[:16]}"


def _line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
