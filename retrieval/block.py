"""The markers round recalled memory in a prompt, by which importers know it and do not store it again."""

import re

NAME = "afterword-memory"
OPEN = f"<{NAME}>"
CLOSE = f"</{NAME}>"

# A marker has a line to itself, so that prose which only mentions one is kept. A transcript may hold
# the block inside a JSON string, where a line ends with a backslash and an n.
_BLOCK = re.compile(rf"{OPEN}(?:\r?\n|\\n)(?:(?!{OPEN}).)*?{CLOSE}", re.DOTALL)


def without_blocks(text: str) -> str:
    """`text` less every recalled block. Blank if that was all it held."""
    rest, found = _BLOCK.subn("", text)
    return rest.strip() if found else text
