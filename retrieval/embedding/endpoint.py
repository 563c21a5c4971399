"""A model behind an OpenAI-compatible `/embeddings` route."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

import httpx2
import numpy as np
from numpy.typing import NDArray

from afterword.ledger.errors import ModelError
from afterword.retrieval.embedding.model import Model, OverQuota

_BATCH = 32  # the least that common servers accept by default
_TIMEOUT = httpx2.Timeout(120, connect=10)
_ABOUT_THE_INPUT = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is longer than its batch
_SHORTEST = 20  # characters, which no model refuses for their length
_BUSY = (429, 503)
_PAUSES = (0.5, 2.0)  # before the second and third tries, unless the endpoint names its own
_LONGEST_PAUSE = 5.0
_USUAL_WINDOW = 60.0  # of a rate limit that names none


class _Refused(ModelError):
    """The endpoint blames what was sent."""


class EndpointModel(Model):
    """Named as `https://host/v1#model`. Its key, if it needs one, is in `AFTERWORD_MODEL_KEY`."""

    texts_at_once = _BATCH  # so that a rate limit costs nothing that was paid for

    def __init__(self, location: str) -> None:
        base, _, self._model = location.partition("#")
        try:
            url = httpx2.URL(base)
        except httpx2.InvalidURL as error:
            raise ModelError("the embedding endpoint's URL is malformed") from error
        if not self._model:
            raise ModelError("name the embedding endpoint's model after a #, as in https://host/v1#model")
        path = url.path.rstrip("/").removesuffix("/embeddings")
        self._url = url.copy_with(path=f"{path}/embeddings")
        # Receipts carry the name, so it leaves out what can hold a secret. But a gateway picks its model by path.
        route = "" if path in ("", "/v1") else f"/{sha256(path.encode()).hexdigest()[:8]}"
        self.name = f"{url.scheme}://{url.netloc.decode()}{route}#{self._model}"
        self._clients: dict[int, httpx2.Client] = {}

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        try:
            rows = [row for batch in _batches(texts) for row in self._ask(batch)]
            return np.array(rows, dtype=np.float32).reshape(len(texts), -1)
        except httpx2.HTTPStatusError as error:
            raise _failure(f"the embedding model {self.name}", error.response) from None
        except httpx2.HTTPError as error:
            raise ModelError(f"the embedding model {self.name} is out of reach: {type(error).__name__}") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"the embedding model {self.name} gave no vector for some text") from error

    def embed_accepted(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.concatenate([self._sift(batch) for batch in _batches(texts)])

    def with_openings(self, texts: Sequence[str], accepted: NDArray[np.float32]) -> NDArray[np.float32]:
        for row in np.isnan(accepted[:, 0]).nonzero()[0].tolist():
            opening = texts[row][: len(texts[row]) // 2]
            accepted[row] = self.embed_or_shorten([opening])[0] if len(opening) > _SHORTEST // 2 else 0
        return accepted

    def _sift(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A text is at fault only if it is refused alone, both before and after a harmless one is taken."""
        with suppress(_Refused):
            return self.embed(texts)
        if half := len(texts) // 2:
            return np.concatenate([self._sift(texts[:half]), self._sift(texts[half:])])
        harmless = self.embed(["width"])
        with suppress(_Refused):
            return self.embed(texts)
        return np.full_like(harmless, np.nan)

    def _ask(self, texts: Sequence[str]) -> list[list[float]]:
        key = os.environ.get("AFTERWORD_MODEL_KEY", "").strip()
        for pause in (*_PAUSES, math.inf):
            reply = self._client().post(
                self._url,
                json={"model": self._model, "input": list(texts), "encoding_format": "float"},
                headers={"Authorization": f"Bearer {key}"} if key else {},
            )
            wait = _pause_in(reply, pause) if pause < math.inf else pause
            if reply.status_code not in _BUSY or wait > _LONGEST_PAUSE:
                break
            time.sleep(wait)
        # Gemini leaves out an index of 0.
        items = enumerate(reply.raise_for_status().json()["data"])
        by_index = {item.get("index", place): item["embedding"] for place, item in items}
        return [by_index[index] for index in range(len(texts))]

    def _client(self) -> httpx2.Client:
        process = os.getpid()  # a forked child must not share its parent's connections
        if process not in self._clients:
            self._clients[process] = httpx2.Client(timeout=_TIMEOUT)
        return self._clients[process]


def _pause_in(reply: httpx2.Response, otherwise: float) -> float:
    asked = reply.headers.get("Retry-After", "")
    return float(asked) if asked.isdecimal() else otherwise


def _failure(model: str, reply: httpx2.Response) -> ModelError:
    if (status := reply.status_code) != httpx2.codes.TOO_MANY_REQUESTS:
        return (_Refused if status in _ABOUT_THE_INPUT else ModelError)(f"{model} answered {status}")
    error = OverQuota(f"{model} answered {status}; `afterword index` waits for its rate limit")
    error.seconds = _pause_in(reply, _USUAL_WINDOW)
    return error


def _batches(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
