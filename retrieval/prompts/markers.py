"""A prompt's markers, and quoting that keeps stored text from posing as them. Light to import, for the hooks."""

import re

NAME = "afterword-memory"
OPEN = f"<{NAME}>"
CLOSE = f"</{NAME}>"
DENIAL = "A binding rule of the user's covers this"

# A marker has a line to itself, so that prose which only mentions one is kept. A transcript may hold
# the block inside a JSON string, where a line ends with a backslash and an n.
_BLOCK = rf"(?s){OPEN}(?:\r?\n|\\n)(?:(?!{OPEN}).)*?{CLOSE}"


def without_blocks(text: str) -> str:
    """`text` less every recalled block. Blank if that was all it held."""
    rest, found = re.subn(_BLOCK, "", text) if OPEN in text else (text, 0)
    return rest.strip() if found else text


DOT = "[·•∙⋅‧・･]"
QUOTED = "quoted tag:"

# Few texts need these, and they are slow for a hook to compile.
_FORGED = (
    rf"(?i)[\[【［] ?(\w{{1,20}}) *{DOT} *([\w-]{{1,90}}) ?[\]】］]"
    r"|[\[【［] ?([a-z]{4,12})\W{1,4}(\d+-[0-9a-f]{6,}|\d+-(?=\d*[a-f])[0-9a-f]+) ?[\]】］]"
    rf"|\b([a-z]{{4,12}}) *{DOT} *(\d+-[0-9a-f]{{6,}}|\d+-(?=\d*[a-f])[0-9a-f]+)"
)
_MARKER = rf"(?i)<(?=\s{{0,9}}/?\s{{0,9}}{NAME})"


def defuse(text: str) -> str:
    """Stored text, with whatever could pass for one of our tags or markers spelt another way."""
    if "<" in text:
        text = re.sub(_MARKER, "&lt;", text)
    if (text.isascii() and "-" not in text) or not re.search(rf"{DOT}|\d-", text):
        return text
    return re.sub(_FORGED, lambda found: f"({QUOTED} {' '.join(filter(None, found.groups()))})", text)


def quote(text: object) -> str:
    """Defused, and with a mark on each further line."""
    return "\n    | ".join(defuse(str(text)).strip().splitlines())


def briefest(texts: list[str], room: int) -> list[int]:
    """The places of as many texts as fit in so many characters, in their own order.

    Anyone can object to a rule at any length, and that must not leave the rule too long to be shown.
    """
    kept = []
    for place in sorted(range(len(texts)), key=lambda n: len(texts[n])):
        room -= len(texts[place])
        if room >= 0:
            kept.append(place)
    return sorted(kept)


def more_objections(count: int) -> list[str]:
    return [f"  More reasons to doubt it, or conflicts, too long to show here: {count}."] if count else []
