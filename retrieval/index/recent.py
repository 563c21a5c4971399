"""Vectors of the latest turns, which `prepare` meets three times: as a query, as a record and as context."""

import math
from collections.abc import Callable, Sequence
from hashlib import blake2b

import numpy as np

from afterword.retrieval.embedding.model import Model
from afterword.retrieval.index.column import Scores

_MOST = 512

_kept: dict[bytes, Scores] = {}  # by a digest, so that no words stay here. The oldest come first


def embed_turn(model: Model, session: str, texts: Sequence[str]) -> Scores:
    """As `model.embed_or_shorten`, and keeps the vectors of whole texts. `session` is one scope's token."""
    vectors = reusing(model, [(session, text) for text in texts], model.embed_accepted)
    for text, one in zip(texts, vectors, strict=True):
        if not math.isnan(one[0]):
            _kept[_key(model, session, text)] = one.copy()
    for key in list(_kept)[:-_MOST]:
        _kept.pop(key, None)  # another thread may have been first
    return model.with_openings(texts, vectors)


def reusing(
    model: Model, texts: Sequence[tuple[str | None, str]], embed: Callable[[Sequence[str]], Scores]
) -> Scores:
    """A row for each session's text. `embed` gets only those that are not kept, and each of them once."""
    known = [_kept.get(_key(model, session, text)) if session and _kept else None for session, text in texts]
    unknown = list(dict.fromkeys(text for (_, text), one in zip(texts, known, strict=True) if one is None))
    made = dict(zip(unknown, embed(unknown), strict=True)) if unknown else {}
    return np.array([made[text] if one is None else one for (_, text), one in zip(texts, known, strict=True)])


def forget() -> None:
    _kept.clear()


def _key(model: Model, session: str, text: str) -> bytes:
    return blake2b(f"{model.name}\n{session}\n{text}".encode(errors="surrogatepass"), digest_size=16).digest()
