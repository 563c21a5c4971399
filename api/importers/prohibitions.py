"""Which headings and lead-ins forbid the bullets that follow, so that those say the opposite of what they seem to.

"Never do" leaves it to them to say what is forbidden. "Never push to main" has said it, and governs nothing.
"""

import re
from collections.abc import Sequence

from afterword.importers.markdown import plain
from afterword.retrieval.text.sentences import sentences
from afterword.retrieval.text.vocabulary import DO_NOT

_FORBIDDEN = r"(?:anti-?patterns?|forbidden|prohibit(?:ed|ions)|banned|disallowed|not (?:allowed|permitted))"
_FORBIDS = (
    rf"\b(?:{DO_NOT}s?|never|avoid(?:ed)?|(?:must|should|shall|may|can)(?: ?not|n['’]t)|can['’]t|not to"
    rf"|under no circumstances|{_FORBIDDEN})\b"
)
_NO_OBJECT = r"(?:ever|do|done|be|use|to|any|of|these|this(?!\.)|things?|actions?|list|rules?|should|you|at all)"
_CIRCUMSTANCE = r"(?:in|on|at|when|while|during|without|unless|under|here)\b.*|\(.*"
_LEAVES_OPEN = re.compile(
    rf"{_FORBIDS}(?:[ ,]+{_NO_OBJECT}\b)*+(?:\W*|[ ,]+(?:{_CIRCUMSTANCE}))$|^\W*{_FORBIDDEN}(?: \w+){{1,2}}\W*$",
    re.IGNORECASE,
)
_POINTS_ON = re.compile(
    r"\b(?:the following|as follows|what follows|(?:listed|of the|\w+s) below)\b|^\W*(?:\w+['’]?\w* ){0,4}these\b",
    re.IGNORECASE,
)
_JOINS = re.compile(r"\b(?:and|or|vs|versus)\b|[&/]", re.IGNORECASE)
_TURNS_BACK = re.compile(
    r"\b(?:instead|alternatives?|exceptions?|allowed|permitted|always|prefer(?:red)?|recommended|best practices?"
    r"|why|rationale)\b|^\W*(?:do['’]?s?|(?:what to )?do(?: this)?|(?:good|correct|right|better)\b.*|fix|solution"
    r"|ok(?:ay)?|ask first)\W*$",
    re.IGNORECASE,
)
_HAS_ITS_OWN_SIGN = re.compile(
    rf"[✅✔]|\W*(?:always|never|avoid|{DO_NOT}s?|no|instead|(?:exceptions?|do):|you (?:must|should|may))(?![\w-])"
    r"|[\w ]*\binstead\b(?! of)",
    re.IGNORECASE,
)
_LONGEST = 200  # characters of a heading or a sentence that only announces a list


def announcement_in(paragraph: str) -> str:
    """Its last sentence, if that forbids what comes next, as "Never do any of the following." does."""
    *before, last = sentences(" ".join(paragraph.split())) or [""]
    words = plain(re.sub(r"`[^`]+`", "code", last))  # "Never use `any`" has its object
    if len(words) > _LONGEST or not re.search(_FORBIDS, words, re.IGNORECASE):
        return ""
    # After another sentence, "Never edit these." and "That is forbidden." point back.
    if before:
        points_on = re.search(r"(?i)following|follows|below|\bdo (?:any of )?these|\b(?:not|never)$", words)
        return last if points_on and (_POINTS_ON.search(words) or _LEAVES_OPEN.search(words)) else ""
    is_a_label = not words.endswith((".", "!")) or re.match(rf"(?i)\W*(?:you )?{_FORBIDS}", words)
    return last if _POINTS_ON.search(words) or (is_a_label and _LEAVES_OPEN.search(words)) else ""


def governing(headings: Sequence[str]) -> Sequence[str]:
    """The headings from the nearest outer one that forbids, unless one such as "Instead" has come since."""
    for depth in reversed(range(len(headings) - 1)):
        if _TURNS_BACK.search(headings[depth + 1]):
            break
        if _only_forbids(headings[depth]):
            return headings[depth:]
    return ()


def has_its_own_sign(text: str) -> bool:
    """As "Always sign commits" has, wherever it stands."""
    return bool(_HAS_ITS_OWN_SIGN.match(plain(text)))


def _only_forbids(heading: str) -> bool:
    """Unlike "Do's and don'ts"."""
    parts = _JOINS.split(re.sub(r"\(.*", "", heading[:_LONGEST]).strip() or heading[:_LONGEST])
    return all(_LEAVES_OPEN.search(part.strip()) for part in parts) or bool(
        len(parts) == 1 and announcement_in(heading)
    )
