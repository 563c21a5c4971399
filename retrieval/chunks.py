"""Cuts long texts into passages that an embedding model reads whole."""

import re

PASSAGE_PIECES = 128

# Stands in for any model's tokens, so that passages are the same whichever model embeds them.
_PIECE = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|\S")
_SENTENCE_ENDS = frozenset(".!?。！？।॥؟۔")


def passages(text: str) -> list[str]:
    """Split a text into parts of about equal length, between sentences where there are any."""
    if len(text) <= PASSAGE_PIECES:
        return [text]
    starts = [piece.start() for piece in _PIECE.finditer(text)]
    cuts = [0]
    first = 0
    while (left := len(starts) - first) > PASSAGE_PIECES:
        parts = -(-left // PASSAGE_PIECES)
        even = first + left // parts
        choices = range((first + even) // 2, first + PASSAGE_PIECES + 1)
        first = min(choices, key=lambda piece: (_harm_of_cut(text, starts, piece), abs(piece - even)))
        cuts.append(starts[first])
    return [text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _harm_of_cut(text: str, starts: list[int], piece: int) -> int:
    """0 between sentences or lines, 1 between words, 2 inside a word."""
    before = text[starts[piece - 1] : starts[piece]]
    spaced = before[-1].isspace()
    if "\n" in before or (before[0] in _SENTENCE_ENDS and (spaced or not before.isascii())):
        return 0
    return 1 if spaced else 2
