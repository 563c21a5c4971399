"""Which model embeds a scope when its user has named none: the English one, unless the scope is not in English."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from afterword.ledger.errors import ModelError
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.logging import get_logger
from afterword.projections.scope import Scope
from afterword.projections.view import View
from afterword.retrieval.embedding.local import LocalModel
from afterword.retrieval.embedding.model import DEFAULT_MODEL, Model, load_model
from afterword.retrieval.text.terms import terms, tokens
from afterword.retrieval.text.vocabulary import role_of

_log = get_logger(__name__)

# Its publisher offers onnx/model_quint8_avx2.onnx, of 118 MB, which runs on any processor.
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SAMPLE, _OPENING = 48, 200  # how many events are read, and how many characters of each
_FEW, _FOREIGN_SHARE = 8, 0.25
_PIECES_IN_ENGLISH = 1.4  # for each word; the English model cuts other languages' words into two or more
_ODDS = 20  # of the likeliest language against English
_RETRY_SECONDS = 600
_MOST_JUDGED = 20_000


_foreign: dict[tuple[bytes, int], bool] = {}  # by the scope's secret, and the position where it was judged
_failures: dict[str, tuple[float, str]] = {}


def model_for(scope: Scope, view: View | None = None) -> Model:
    """It depends on the ledger alone, as it stood in `view`, so that every process and replay chooses alike."""
    if named := scope.store.model or os.environ.get("AFTERWORD_MODEL"):
        return load_model(named)
    view = view or scope.view()
    # Only the position's first three bits count, so a scope is judged again when it has grown by about a fifth.
    spare = max(view.position.bit_length() - 3, 0) if view.position > _SAMPLE / 3 else 0
    position = view.position >> spare << spare
    if (is_foreign := _foreign.get((view.head.secret, position))) is None:
        if len(_foreign) >= _MOST_JUDGED:
            _foreign.clear()
        is_foreign = _foreign[view.head.secret, position] = _is_foreign(view, position)
    return (_available(_multilingual()) or _KEYWORDS) if is_foreign else load_model()


def judge_again(view: View) -> None:
    """After an erasure, which may have taken the words that decided."""
    for key in [key for key in _foreign.copy() if key[0] == view.head.secret]:
        _foreign.pop(key, None)


def notice_of(scope: Scope, model: Model) -> str | None:
    """For the user, if the model that was chosen for them is not the usual one."""
    if model is _KEYWORDS:
        return f"This scope is not in English, and keywords alone decide: {_failures[_multilingual()][1]}."
    if model.name == DEFAULT_MODEL or scope.store.model or os.environ.get("AFTERWORD_MODEL"):
        return None
    return f"This scope is not in English, so the multilingual model {_multilingual()} is used."


def _is_foreign(view: View, position: int) -> bool:
    spread = {int(place) for place in np.linspace(position, 1, _SAMPLE)} if position else ()
    prose = _prose_at(view, spread)
    if len(prose) < _FEW and position > _SAMPLE:  # then most events are feedback, the night's, or tools' calls
        latest = view.positions(kinds=list(RECORDS), before=position + 1, newest_first=True, limit=_SAMPLE)
        prose += _prose_at(view, {*latest} - {*spread})
    needed = max(_FOREIGN_SHARE * len(prose), 1)
    # The identifier takes most of a second to load, so the English model's own vocabulary is asked first.
    doubtful = [words for words in prose if not _reads_as_english(words)]
    return len(doubtful) >= needed and sum(not _may_be_english(" ".join(words)) for words in doubtful) >= needed


def _prose_at(view: View, positions: Iterable[int]) -> list[list[str]]:
    said = (one.payload for one in view.streamed(positions) if one.kind in RECORDS and one.body)
    return [
        words
        for one in said
        if role_of(one.get("speaker", "")) != "tool" and "tool" not in one.get("meta", ())
        if _is_enough(words := [word for word in tokens(one["text"][:_OPENING], "characters") if word.isalpha()])
    ]


def _is_enough(words: list[str]) -> bool:
    """A name or a greeting says nothing of a language, unless its script does."""
    return len(words) >= 3 or sum(letter > "\u036f" for word in words for letter in word) >= 6


def _reads_as_english(words: list[str]) -> bool:
    english, text = _available(None), " ".join(words)
    is_latin = max(text) <= "\u036f"
    return is_latin and isinstance(english, LocalModel) and english.pieces(text) <= _PIECES_IN_ENGLISH * len(words)


def _may_be_english(text: str) -> bool:
    chances = dict(_identifier()(text))
    return max(chances.values()) < _ODDS * chances["en"]


@cache
def _identifier() -> Callable[[str], list[tuple[str, float]]]:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    rank: Callable[[str], list[tuple[str, float]]] = LanguageIdentifier.from_model_file(
        MODEL_FILE, norm_probs=True
    ).rank
    return rank


def _multilingual() -> str:
    return os.environ.get("AFTERWORD_MULTILINGUAL_MODEL") or MULTILINGUAL_MODEL


def _available(name: str | None) -> Model | None:
    """A download that has failed is not tried at every recall."""
    failed = _failures.get(name) if name else None
    if failed and time.monotonic() - failed[0] < _RETRY_SECONDS:
        return None
    try:
        return load_model(name)
    except ModelError as error:
        if name:
            _failures[name] = time.monotonic(), str(error).partition("; ")[0]
            _log.warning("no multilingual model; keywords alone decide", cause=_failures[name][1])
        return None


class _Keywords(Model):
    """Texts are as near as the words that they share. To the English model, any two foreign texts seem near."""

    name = "keywords/1"
    baseline = -0.2  # below zero, so that one shared word among a few reaches recall's floor

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.array([sum(map(_direction, _openings(text) or [text])) for text in texts], dtype=np.float32)


def _openings(text: str) -> list[str]:
    """In any language the shortest words say least, and a word's ending changes most."""
    return sorted({term[:5] for term in terms(text) if len(term) > 3 or (len(term) > 1 and not term.isascii())})


@lru_cache(maxsize=4_096)
def _direction(word: str) -> NDArray[np.float32]:
    bits = np.frombuffer(shake_128(word.encode(errors="replace")).digest(48), np.uint8)
    return np.asarray(np.unpackbits(bits) - np.float32(0.5), dtype=np.float32)


_KEYWORDS = _Keywords()
