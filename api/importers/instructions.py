"""Tells the rules in an agent's instruction file from what it merely describes.

It goes by grammar, so it errs both ways. A rule that it misses is still a lesson, which `pin` makes a rule.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from afterword.git import main_checkout, root_of
from afterword.importers.markdown import Section, plain
from afterword.importers.reading import Reading
from afterword.retrieval.text.imperatives import ORDER
from afterword.retrieval.text.terms import STOP_WORDS

_LONGEST = 600  # characters; more than that is a chapter, which would crowd every session
_FILE = re.compile(r"(?:agents?|claude|gemini|copilot-instructions)(?:\.local|\.override)?\.md", re.IGNORECASE)

# The imperative opens a sentence, or follows a label or a condition: "Tests: run ...", "If it fails, ask".
_IMPERATIVE = re.compile(
    r"(?:^\W*|[.!:;]\s+|\s[-–—]\s|\b(?:if|when(?:ever)?|before|after|for|in|unless|once|while)\b[^.,]{1,120},\s+)"
    r"(?:(?:please|then|first|also|only|just|instead)\s+)?"
    rf"(?:always|never|avoid|do not|don['’]?t|{ORDER})\s+[^\s:]",
    re.IGNORECASE | re.MULTILINE,
)
# No list holds every verb, but only a verb opens a sentence and takes an object at once: "Heed the warnings".
_COMMAND = re.compile(
    r"(?:^|[.!]\s+)([A-Z][a-z]+)(?<![^e]ed)(?<!ing)(?<!ly)(?<![^s]s) (?:the|an?|all|every|any|your) "
)
_OBLIGATION = re.compile(
    r"\b(?:must(?:n['’]t)?|should(?:n['’]t)?|shall|not allowed|forbidden|prohibited|mandatory|(?:is|are) required"
    r"|you (?:need|have) to|immer|niemals|nie|siempre|nunca|sempre|toujours|jamais|всегда|никогда)\b"
    r"|(?-i:\b(?:NEVER|ALWAYS|IMPORTANT)\b)|^\W*(?:no\s|(?:do not|don['’]?ts?|never|avoid)\b)"
    r"|必须|禁止|不要|务必|必ず|しないで|してください|반드시|금지",
    re.IGNORECASE,
)
_RULES = (
    r"(?:rules?|conventions?|guidelines?|standards?|principles?|polic(?:y|ies)|constraints?|style(?: guide)?"
    r"|preferences?|practices|etiquette|do['’]?s|don['’]?ts?|never|always|avoid|important|critical)"
)
# "Git conventions" and "Rules for tests" head rules. "Value constraints in signatures" does not.
_OF_RULES = re.compile(rf"^\W*{_RULES} (?:for|on|of|when|and|to|&)\s|\b{_RULES}\W*$", re.IGNORECASE)
# Under these, an imperative is one step of a recipe or the caption of a command, and no standing order.
_OF_REFERENCE = re.compile(
    r"\b(?:commands?|scripts?|set ?up|install\w*|getting started|quick ?start|structure|layout|examples?|usage"
    r"|troubleshooting|how to|adding|roadmap|todo|changelog)\b",
    re.IGNORECASE,
)
_EMPHATIC = re.compile(r"\b(?:must|never|always|do not|don['’]t)\b", re.IGNORECASE)
_GENERAL = re.compile(
    rf"(?:\b(?:{_RULES}|cod(?:e|ing)|general|hard|key|core|best|project|notes?|instructions?|and)\b|\W)*",
    re.IGNORECASE,
)


def holds_instructions(reading: Reading, front_matter: Mapping[str, Any]) -> bool:
    """Whether an agent loads the file in every session. Its own notes, as in MEMORY.md, are no rules."""
    path = reading.known_as
    if path.suffix == ".mdc":
        return str(front_matter.get("alwaysapply")).lower() == "true"
    return bool(_FILE.fullmatch(path.name)) or (
        "/.claude/rules/" in path.as_posix() and "paths" not in front_matter
    )


def is_rule(text: str, headings: Sequence[str]) -> bool:
    heading = headings[-1] if headings else ""
    prose = plain(re.sub(r"`[^`\n]*`", "code", re.sub(r"(?s)(```|~~~).*?\1", "code", text)))
    is_exhibit = text.lstrip().startswith(("|", "```", "~~~"))
    if len(text) > _LONGEST or is_exhibit:
        return False
    if _OF_RULES.search(re.sub(r"\(.*", "", heading)):
        return True
    verbs = {word.lower() for word in _COMMAND.findall(prose)} - STOP_WORDS
    instructs = verbs or _IMPERATIVE.search(prose) or _OBLIGATION.search(prose)
    return bool(instructs and (_EMPHATIC.search(prose) or not _OF_REFERENCE.search(heading)))


def topic_of(section: Section, text: str, place: str) -> str | None:
    """What a rule needs of its place to stand alone: its heading, and its folder within the project."""
    heading = plain(section.headings[-1]).rstrip(":") if section.level > 1 else ""
    says_nothing = _GENERAL.fullmatch(heading) or text.startswith(heading) or f" > {heading}: " in text
    return ", ".join(filter(None, (place, "" if says_nothing else heading))) or None


def place_in(topic: str | None) -> str:
    return found[0] if (found := re.match(r"In .*?/(?=, |$)", topic or "")) else ""


def place_of(reading: Reading) -> str:
    """Such as "In api/", or nothing at the top of a project."""
    folder = reading.known_as.parent
    tops = [one.parent for one in reading.others if _FILE.fullmatch(one.name) and one.parent in folder.parents]
    root = root_of(folder)
    is_worktree = root != main_checkout(folder)  # which may lie inside its own project
    top = (None if is_worktree else min(tops, default=None)) or root or reading.folder or folder
    parts = folder.relative_to(top).parts if top in folder.parents else ()
    below = "/".join(takewhile(lambda part: not part.startswith("."), parts))  # `.claude/rules` is for its parent
    return below and f"In {below}/"
