"""Finding a proposal's quotes in what the model was shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from afterword.workers.extraction.prompts import Passage

_TYPOGRAPHY = str.maketrans("’‘“”–—", "''\"\"--")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n。！？]")
_AROUND = 400  # characters to look either way for the ends of its sentence


@dataclass(frozen=True)
class Quote:
    passage: Passage
    text: str
    sentence: str  # all of the sentences that it is part of, so that a "don't" cannot be clipped off

    @property
    def is_a_persons(self) -> bool:
        return self.passage.speaker not in ("assistant", "tool", "system")


def locate(quote: str, passages: Sequence[Passage]) -> Quote | None:
    """Spacing, letter case and the shape of quotation marks may differ. A person's words are preferred."""
    words = quote.translate(_TYPOGRAPHY).strip(' "').rstrip(".").split()
    if not words:
        return None
    # "30" is not in "300", nor "5" in "2.5" or "-5".
    body = r"\s+".join(map(re.escape, words))
    pattern = re.compile(rf"(?<![A-Za-z0-9_-])(?<!\d[.,]){body}(?![A-Za-z0-9_]|[.,]\d)\.?", re.IGNORECASE)
    found = []
    for passage in passages:
        text = passage.text.translate(_TYPOGRAPHY)
        if match := pattern.search(text):
            found.append(Quote(passage, passage.text[match.start() : match.end()], _sentence(text, match)))
    return max(found, key=lambda one: one.is_a_persons, default=None)


def _sentence(text: str, match: re.Match[str]) -> str:
    floor, ceiling = max(0, match.start() - _AROUND), match.end() + _AROUND
    start = max((end.end() for end in _SENTENCE_END.finditer(text, floor, match.start())), default=floor)
    end = _SENTENCE_END.search(text, match.end() - 1, ceiling)
    return text[start : end.end() if end else ceiling].strip()
