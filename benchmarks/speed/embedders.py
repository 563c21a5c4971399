"""The peers' copy of the model, and a way to hand every system the same vectors."""

import pickle
import zlib
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from afterword.retrieval.embedding import model as models
from afterword.retrieval.embedding.model import DEFAULT_MODEL, Model, load_model
from afterword.retrieval.index.index import forget_all


class Fp32:
    """The fp32 file on every core, with texts sorted by length and padded only to their batch."""

    def __init__(self):
        tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_MODEL, "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=256)
        self.tokenizer = tokenizer.compile()
        self.session = onnxruntime.InferenceSession(hf_hub_download(DEFAULT_MODEL, "onnx/model.onnx"))

    def __call__(self, texts):
        tokens = {text: self.tokenizer.encode(text, encode_special_tokens=True).ids for text in texts}
        ordered, made = sorted(tokens, key=lambda text: len(tokens[text])), {}
        for start in range(0, len(ordered), 32):
            batch = ordered[start : start + 32]
            ids = np.zeros((len(batch), len(tokens[batch[-1]])), dtype=np.int64)
            for row, text in zip(ids, batch, strict=True):
                row[: len(tokens[text])] = tokens[text]
            mask = (ids > 0).astype(np.int64)
            given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            sums = np.einsum("btd,bt->bd", self.session.run(None, given)[0], mask.astype(np.float32))
            made.update(zip(batch, sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))
        return np.array([made[text] for text in texts])


class Handed(Model):
    """Vectors that were made beforehand, and kept in a file. A text with none gets its own at the first call."""

    name = DEFAULT_MODEL

    def __init__(self, file: Path):
        self.file = file
        self.model = load_model(DEFAULT_MODEL)
        self.made = pickle.loads(file.read_bytes()) if file.exists() else {}

    def encode(self, texts):
        if missing := [text for text in texts if text not in self.made]:
            self.made.update(zip(missing, self.model.embed(missing), strict=True))
        return np.array([self.made[text] for text in texts])

    def save(self):
        self.file.write_bytes(pickle.dumps(self.made))


class StandIn(Model):
    """A sum of one random vector for each word: texts that share words are near, at almost no cost."""

    name = DEFAULT_MODEL

    def __init__(self):
        self.words = np.random.default_rng(0).standard_normal((2**14, 384), dtype=np.float32)

    def encode(self, texts):
        return np.array([self.words[self._rows(text)].sum(axis=0) for text in texts])

    def _rows(self, text):
        words = [word for word in text.lower().split() if len(word) > 3] or [text]
        return [zlib.crc32(word.encode()) % len(self.words) for word in words]


def hand_to_afterword(model: Model) -> None:
    models._loaded[DEFAULT_MODEL] = model
    forget_all()  # each index holds the model that it was opened with
