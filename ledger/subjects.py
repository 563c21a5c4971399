"""One spelling for each subject."""

import re
import unicodedata

# Spaces, dashes and the like only part words. Other marks can be the whole difference: C, C++, C#, .NET.
_SEPARATORS = re.compile(r"[\s_,;:/\-\u2010-\u2015]+")


def normalise_subject(subject: str) -> str:
    """`Dana Okoro`, `dana_okoro` and `dana-okoro-dana-okoro` all give `dana-okoro`."""
    folded = unicodedata.normalize("NFKC", subject).casefold()
    words = [word for part in _SEPARATORS.split(folded) if (word := part.rstrip("."))]
    return "-".join(_without_repeats(words)) or folded


def _without_repeats(words: list[str]) -> list[str]:
    # One repeated word is left alone, and so are numbers: Bora Bora is not Bora, nor 1-2-1-2 1-2.
    if not any(word.isdigit() for word in words):
        for length in range(2, len(words) // 2 + 1):
            if words[:length] * (len(words) // length) == words:
                return words[:length]
    return words
