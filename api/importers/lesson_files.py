"""Lessons kept by hand in Markdown, as in MEMORY.md, AGENTS.md and CLAUDE.md.

Each bullet or paragraph is a lesson, and the headings above it are its trigger. In a file of an agent's
instructions, those that tell it what to do are pinned as rules.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from afterword.importers.instructions import holds_instructions, is_rule, place_of, topic_of
from afterword.importers.markdown import (
    DATE,
    UNCLEAR_DATES,
    Block,
    Document,
    Section,
    parse,
    plain,
)
from afterword.importers.reading import (
    Reading,
    identity_of,
)
from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time
from afterword.projections.write.intake import Occurrences
from afterword.retrieval.text.markup import heads_prohibitions, is_struck, unstruck

_LABEL = re.compile(
    r"(?:problem|mistake|symptom|issue|context|what happened|(?:root )?cause|why|fix|solution|lesson|learning"
    r"|rule|action|prevention|how to apply)s?:",
    re.IGNORECASE,
)
# Under such a heading a bullet says the opposite of what it seems to.
_SAYS_NOTHING = re.compile(r"(?:lessons?(?: learn(?:ed|t))?|memory|notes|\w+\.md)$", re.IGNORECASE)
_ONLY_A_POINTER = re.compile(r"(?:@\S++|!?\[[^\]]*\]\([^)]*\)|\s)+$")


@dataclass(frozen=True)
class Lesson:
    name: str
    text: str
    trigger: str | None
    at: date | None
    line: int
    is_rule: bool
    topic: str | None  # what a rule's one line says of the headings above it
    formerly: str = ""  # its name when less was masked


def former_names(text: str, reading: Reading) -> dict[int, str]:
    """By line, the names that its lessons had when less was masked."""
    return {lesson.line: lesson.name for lesson in lessons_in(parse(text, keep_private=True), reading.narrowed())}


def lessons_in(document: Document, reading: Reading) -> Iterator[Lesson]:
    occurrences, front_matter = Occurrences(), document.front_matter
    unread = front_matter.keys() - {"description", "date", "title", "tags"}
    reading.skipped["fields of front matter other than title, tags, description and date"] += len(unread)
    instructs = holds_instructions(reading, front_matter)
    place = place_of(reading) if instructs else ""
    for section, following in pairwise([*document.sections, Section(())]):
        if section.headings and not section.blocks and following.level <= section.level:
            reading.skipped["headings with nothing under them"] += 1
        headings = [plain(heading) for heading in section.headings]
        trigger = " > ".join(one for one in headings if not _SAYS_NOTHING.match(one))
        trigger = trigger or str(front_matter.get("description") or "")
        at = _date_in([*reversed(headings), str(front_matter.get("date"))], reading) if section.blocks else None
        for line, text in _entries(section):
            if _ONLY_A_POINTER.match(text):
                reading.skipped["lines that only link to another file"] += 1
                continue
            if is_struck(text):
                reading.skipped["lines that are struck through"] += 1
                continue
            text = reading.masker.after(headings[-1] if headings else "", reading.masker(text), is_heading=True)
            name = occurrences.name(identity_of(text))
            opening = [found[0] for found in DATE.finditer(text[:30]) if found.start() < 5]
            day, pinned = _date_in(opening, reading) or at, instructs and is_rule(unstruck(text), headings)
            topic = reading.masker(topic_of(section, text, place)) if pinned else None
            yield Lesson(name, text, reading.masker(trigger) or None, day, line, pinned, topic)


def _entries(section: Section) -> Iterator[tuple[int, str]]:
    heading = plain(section.headings[-1]) if section.headings else ""
    parts = [part for block in section.blocks for part in block.items or [block]]
    labels = [
        found[0].lower() for part in parts for found in map(_LABEL.match, plain(part.text).split("\n")) if found
    ]
    if len(labels) >= 2 and len(set(labels)) == len(labels):  # one lesson, told as problem, cause and fix
        yield section.blocks[0].line, section.text
        return
    warning = f"{heading.rstrip(':')}: " if heads_prohibitions(heading) else ""
    for first, *rest in _groups(section.blocks):
        if first.items and not rest:
            yield from ((item.line, warning + item.text) for item in first.items)
        elif [block.kind for block in rest] == ["bullet_list"] and len(first.text) < 120:
            yield from ((item.line, f"{warning}{first.text} {item.text}") for item in rest[0].items)
        else:
            yield first.line, warning + "\n\n".join(block.text for block in (first, *rest))


def _groups(blocks: list[Block]) -> list[list[Block]]:
    """Code, a table, or whatever follows a colon stays with the paragraph that leads up to it."""
    groups: list[list[Block]] = []
    for before, block in zip([None, *blocks], blocks, strict=False):
        leads_in = before and before.kind == "paragraph" and _is_lead_in(before.text)
        is_exhibit = block.kind in ("fence", "code_block", "table") and groups and not groups[-1][-1].items
        if leads_in or is_exhibit:
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _is_lead_in(text: str) -> bool:
    return plain(text).rstrip("~").endswith((":", "：")) or bool(re.fullmatch(r"\*\*[^*.]{1,40}\*\*", text))


def _date_in(texts: list[str], reading: Reading) -> date | None:
    for found in DATE.findall("\n".join(texts)):
        try:
            if (day := parse_time(found).date()) <= date.today():  # noqa: DTZ011 (a later one is a deadline)
                return day
        except InvalidInput:
            reading.skipped[UNCLEAR_DATES] += 1
    return None
