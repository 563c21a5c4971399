"""How many tokens a text takes. The model that will read it is unknown, so the estimate errs high."""

import re

CHARACTERS_PER_TOKEN = 4  # at most, so a budget also bounds the length

# Each match is one token: a stretch of a word, a pair of digits, a sign, or any white space
# but the one space that the next word absorbs.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}|[0-9]{1,2}| (?=\s)|[^ ]")


def count_tokens(text: str) -> int:
    # Outside ASCII, tokenizers often fall back on a token for every byte or two.
    rare = 0 if text.isascii() else (len(text.encode(errors="replace")) - len(text)) // 2
    return max(len(_PIECE.findall(text)) + rare, -(-len(text) // CHARACTERS_PER_TOKEN))
