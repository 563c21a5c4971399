"""What a sentence is about, and so how much harm it would do to forget it.

It goes by meaning: a logistic regression on the sentence's vector, fitted to `examples.txt` for whichever model
embeds the scope. To teach it a sort of sentence that it gets wrong, add examples there.
"""

import os
import re
import threading
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files

import numpy as np

from afterword.ledger.locations import cache_home
from afterword.retrieval.embedding.model import DEFAULT_MODEL, Model
from afterword.retrieval.index.column import Scores

WEIGHTS = {
    "health": 1.0,
    "diet": 1.0,
    "access": 1.0,
    "address": 0.9,
    "family": 0.85,
    "money": 0.85,
    "home": 0.72,
    "work": 0.7,
    "pets": 0.65,
    "routine": 0.65,
    "belongings": 0.5,
    "tastes": 0.48,
    "others": 0.35,
    "plans": 0.3,
    "correction": 0.2,
    "doings": 0.15,
    "request": 0.0,
    "chatter": 0.0,
}
HARMFUL, LASTING = 0.76, 0.4  # the least weight of what it would do harm to forget, and of what belongs in a prompt
TOPICS = tuple(WEIGHTS)
WEIGHT_OF = np.array(list(WEIGHTS.values()), dtype=np.float32)

_A_REQUEST = 60  # characters. A longer one is apt to tell something
_STEPS, _RATE, _MOMENTUM, _SHRINKAGE = 300, 2.0, 0.9, 1e-4
# A vector says what an order is about, and hardly that it is one.
_ORDER = re.compile(
    r"\W*(?:please )?(?:explain|describe|define|summari[sz]e|translate|write|draft|compare|calculate|convert"
    r"|suggest|recommend|(?:give|tell|show|find|get|book|order|make|help|teach) (?:me|us)"
    r"|(?:plan|book|find|order|list|name|pick|create|set) (?:an?|the|some))\b"
    r"(?!.*\b(?:i|we|always|never|only|future|from now|every|whenever)\b)",
    re.IGNORECASE | re.DOTALL,
)


def is_only_a_request(text: str) -> bool:
    """Such as "Explain tides" and "Book me dinner", and unlike "Give me prices in euros from now on"."""
    return len(text) < _A_REQUEST and bool(_ORDER.match(text))


def chances(model: Model, vectors: Scores) -> Scores:
    """For each unit vector, a row with the chance of each of `TOPICS`."""
    fitted = _fitted(model)
    return _softmax(np.vecdot(vectors[:, None], fitted[:, :-1]) + fitted[:, -1])


def reads_meaning(model: Model) -> bool:
    """Unlike the stand-in that matches keywords, when no model for a scope's language can be had."""
    return not model.name.startswith("keywords/")


def examples(*, foreign: bool = False) -> list[tuple[str, str]]:
    """Each with its topic. Those that are not in English would only be noise to the English model."""
    found, topic = [], ""
    for line in files(__package__).joinpath("examples.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            topic = line.strip("[]")
        elif line and topic and (foreign or not line.startswith("~")):
            found.append((line.removeprefix("~"), topic))
    return found


def fit(vectors: Scores, topics: list[str]) -> Scores:
    """A row of coefficients for each topic, with the intercept last."""
    # Models differ in how much of a vector is the same for every text, and that part is taken out.
    centre = vectors.mean(axis=0)
    spread = np.linalg.norm(vectors - centre, axis=1).mean() or 1
    inputs = np.column_stack([(vectors - centre) / spread, np.full(len(vectors), 0.3)]).astype(np.float32)
    wanted = (np.array(topics)[:, None] == np.array(TOPICS)).astype(np.float32)
    fitted, speed = np.zeros((2, len(TOPICS), inputs.shape[1]), dtype=np.float32)
    for _ in range(_STEPS):
        errors = _softmax(np.vecdot(inputs[:, None], fitted)) - wanted
        slope = np.einsum("nt,nw->tw", errors, inputs) / len(inputs) + _SHRINKAGE * fitted
        speed = _MOMENTUM * speed - _RATE * slope
        fitted += speed
    slopes = fitted[:, :-1] / spread
    return np.column_stack([slopes, 0.3 * fitted[:, -1] - np.vecdot(slopes, centre)]).astype(np.float32)


@cache
def _fitted(model: Model) -> Scores:
    """Fitting takes a second or two, so the result is kept in the cache folder. It holds nothing of any user's."""
    texts, topics = map(list, zip(*examples(foreign=model.name != DEFAULT_MODEL), strict=True))
    name = sha256(repr((model.name, model.width, TOPICS, texts, topics)).encode()).hexdigest()[:20]
    file = cache_home() / "topics" / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(file).reshape(len(TOPICS), model.width + 1))
    fitted = fit(model.embed(texts), topics)
    with suppress(OSError):  # with no cache, each process fits its own
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f"{name}-{os.getpid()}-{threading.get_ident()}.npy")
        np.save(draft, fitted)
        draft.replace(file)
    return fitted


def _softmax(logits: Scores) -> Scores:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))
