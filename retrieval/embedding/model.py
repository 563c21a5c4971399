"""What recall needs of an embedding model, and loading one by name, once for all the scopes of a process."""

import math
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.errors import ModelError
from afterword.ledger.turns import out_of_turn

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"

_UNRELATED = (
    "The invoice was paid twice in the second quarter.",
    "Knead the dough until it stops sticking.",
    "Which planet has the most moons?",
    "My sister broke her wrist skating.",
    "The compiler rejects recursive type aliases.",
    "Tickets for the opera go on sale at noon.",
    "How deep should tulip bulbs be planted?",
    "The treaty ended thirty years of war.",
)


class OverQuota(ModelError):
    """The model will take more after so many seconds."""

    seconds: float


class Model(ABC):
    name: str  # stored vectors are filed under it, so it changes whenever they would
    texts_at_once = 2**20  # how many are embedded before their vectors are kept

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text, of any length."""

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of length 1 for each text."""
        vectors = out_of_turn(self.encode, texts)
        squares = np.vecdot(vectors, vectors)
        if len(vectors) != len(texts) or not all(0 < square < math.inf for square in squares.tolist()):
            raise ModelError(f"the embedding model {self.name} did not give a usable vector for every text")
        if vars(self).get("width", vectors.shape[1]) != vectors.shape[1]:
            raise ModelError(
                f"the embedding model {self.name} now gives {vectors.shape[1]} numbers for a text, and gave"
                f" {self.width}; give the new model a name of its own"
            )
        return np.asarray(vectors / np.sqrt(squares)[:, None], dtype=np.float32)

    def embed_accepted(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """`embed`, with a row of NaN for a text that the model refuses while it takes others."""
        return self.embed(texts)

    def embed_or_shorten(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """`embed`, for a query: the opening of a text that the model refuses stands for it."""
        return self.with_openings(texts, self.embed_accepted(texts))

    def with_openings(self, texts: Sequence[str], accepted: NDArray[np.float32]) -> NDArray[np.float32]:
        """Fills in the rows that `embed_accepted` could not give: with zeros, if even the opening is refused."""
        return accepted

    @cached_property
    def width(self) -> int:
        return int(self.embed(["width"]).shape[1])

    @cached_property
    def baseline(self) -> float:
        """The cosine of unrelated texts. Recall measures from here, so that one floor suits any model."""
        if self.name == DEFAULT_MODEL:
            return 0.0
        vectors = self.embed(_UNRELATED)
        cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        return float(np.clip(cosines.mean(), 0, 0.95))


_loaded: dict[str, Model] = {}
_loading = threading.Lock()


def load_model(name: str | None = None) -> Model:
    """`name` is a hub repository, a folder or an endpoint. Default: `$AFTERWORD_MODEL`, else MiniLM."""
    name = name or os.environ.get("AFTERWORD_MODEL") or DEFAULT_MODEL
    with _loading:
        if name not in _loaded:
            _loaded[name] = _load(name)
        return _loaded[name]


def _load(name: str) -> Model:
    if name.startswith(("http://", "https://")):
        from afterword.retrieval.embedding.endpoint import EndpointModel

        return EndpointModel(name)

    from afterword.retrieval.embedding.local import LocalModel, hub_folder, weights_in

    folder = Path(name).expanduser()
    if folder.is_dir():
        return LocalModel(folder)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise ModelError(f"the embedding model {name!r} is not a folder, a hub name like owner/model or a URL")
    folder = hub_folder(name)
    # Machines that share a database may have different revisions or weights, and must not mix their vectors.
    weights = weights_in(folder) or folder
    return LocalModel(folder, name if name == DEFAULT_MODEL else f"{name}@{folder.name[:12]}/{weights.stem}")
