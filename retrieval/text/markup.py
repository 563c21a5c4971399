"""What turns a line of Markdown round: a strike through it, or a heading of things not to do."""

import re

from afterword.retrieval.text.vocabulary import DO_NOT

_STRUCK = re.compile(r"(?<![~`])~~(?![~\s])(?:[^~]|~(?!~))*+~~(?!~)|(?<!`)<(?:del|s)>[^<]*+</(?:del|s)>")
_ASIDE = re.compile(r"\W*$|\W*[-–—(]")
_NEGATIVE = re.compile(rf"\b(?:{DO_NOT}s?|not|never|avoid|anti-?patterns?|forbidden|prohibited)\b", re.IGNORECASE)


def unstruck(text: str) -> str:
    """Less what is `~~struck through~~`."""
    return _STRUCK.sub("", text)


def is_struck(text: str) -> bool:
    """All of it but for a lead-in and an aside on why, or else the lead-in on which it depends."""
    found = _STRUCK.search(text)
    if not found or not re.fullmatch(r"(?:.*:)?\W*", text[: found.start()]):
        return False
    return bool(_ASIDE.match(text, found.end()) or re.search(r":(?:~~|</\w+>)$", found[0]))


def heads_prohibitions(heading: str) -> bool:
    return bool(_NEGATIVE.search(heading))
