"""Lessons kept by hand in Markdown, as in MEMORY.md, AGENTS.md and CLAUDE.md.

Each bullet or paragraph is a lesson, and the headings above it are its trigger. In a file of an agent's
instructions, those that tell it what to do are pinned as rules.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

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
from afterword.importers.prohibitions import announcement_in, governing, has_its_own_sign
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
_SAYS_NOTHING = re.compile(r"(?:lessons?(?: learn(?:ed|t))?|memory|notes|\w+\.md)$", re.IGNORECASE)
_ONLY_A_POINTER = re.compile(r"(?:@\S++|!?\[[^\]]*\]\([^)]*\)|\s)+$")
_EXHIBITS = ("fence", "code_block", "table")
_LONGEST_LEAD_IN = 120  # characters that are worth repeating on each bullet


@dataclass(frozen=True)
class Lesson:
    name: str
    text: str
    trigger: str | None
    at: date | None
    line: int
    is_rule: bool
    topic: str | None  # what a rule's one line says of the headings above it
    formerly: str = ""  # its name when less was masked, or less was kept of what governs it


class _Entry(NamedTuple):
    line: int
    text: str
    lead: str = ""  # what governs it from further off, to go before it. Older stores hold the text alone.


def former_names(text: str, reading: Reading) -> dict[int, str]:
    """By line, the names that its lessons had when less was masked."""
    lessons = lessons_in(parse(text, keep_private=True), reading.narrowed())
    return {lesson.line: lesson.formerly or lesson.name for lesson in lessons}


def lessons_in(document: Document, reading: Reading) -> Iterator[Lesson]:
    occurrences, front_matter = Occurrences(), document.front_matter
    unread = front_matter.keys() - {"description", "date", "title", "tags"}
    reading.skipped["fields of front matter other than title, tags, description and date"] += len(unread)
    instructs = holds_instructions(reading, front_matter)
    place = place_of(reading) if instructs else ""
    announced: dict[tuple[str, ...], str] = {}  # by a paragraph that ends a section, for those inside it
    for section, following in pairwise([*document.sections, Section(())]):
        if section.headings and not section.blocks and following.level <= section.level:
            reading.skipped["headings with nothing under them"] += 1
        headings = [plain(heading) for heading in section.headings]
        trigger = " > ".join(one for one in headings if not _SAYS_NOTHING.match(one))
        trigger = trigger or str(front_matter.get("description") or "")
        at = date_in([*reversed(headings), str(front_matter.get("date"))], reading) if section.blocks else None
        last = section.blocks[-1] if section.blocks else None
        announced[section.headings] = announcement_in(last.text) if last and last.kind == "paragraph" else ""
        for line, words, lead in _under_outer_headings(section, announced):
            if _ONLY_A_POINTER.match(words):
                reading.skipped["lines that only link to another file"] += 1
                continue
            if is_struck(words) or is_struck(lead + words):
                reading.skipped["lines that are struck through"] += 1
                continue
            words = reading.masker.after(headings[-1] if headings else "", reading.masker(words), is_heading=True)
            text = reading.masker(lead + words) if lead else words
            name = occurrences.name(identity_of(text))
            formerly = occurrences.name(identity_of(words)) if lead else ""
            opening = [found[0] for found in DATE.finditer(words[:30]) if found.start() < 5]
            day, pinned = date_in(opening, reading) or at, instructs and is_rule(unstruck(text), headings)
            topic = reading.masker(topic_of(section, text, place)) if pinned else None
            yield Lesson(name, text, reading.masker(trigger) or None, day, line, pinned, topic, formerly)


def _under_outer_headings(section: Section, announced: dict[tuple[str, ...], str]) -> Iterator[_Entry]:
    """A bullet under "Never do" and then "Git" opens with "Never do > Git:"."""
    path = [
        plain(announced.get(section.headings[:depth]) or heading).rstrip(".:")
        for depth, heading in enumerate(section.headings[:-1], 1)
    ] + [plain(heading).rstrip(":") for heading in section.headings[-1:]]
    outer = " > ".join(governing(path))
    for entry in _entries(section):
        is_governed = outer and not has_its_own_sign(entry.lead + entry.text)
        yield entry._replace(lead=f"{outer}: {entry.lead}") if is_governed else entry


def _entries(section: Section) -> Iterator[_Entry]:
    heading = plain(section.headings[-1]) if section.headings else ""
    parts = [part for block in section.blocks for part in block.items or [block]]
    labels = [
        found[0].lower() for part in parts for found in map(_LABEL.match, plain(part.text).split("\n")) if found
    ]
    if len(labels) >= 2 and len(set(labels)) == len(labels):  # one lesson, told as problem, cause and fix
        yield _Entry(section.blocks[0].line, section.text)
        return
    warning = f"{heading.rstrip(':')}: " if heads_prohibitions(heading) else ""
    # A list goes on after a comment, an exhibit or a change of mark, though Markdown starts another there.
    lead, kind = "", ""
    for (first, *rest), (following, *_) in pairwise([*_groups(section.blocks), [Block("", "", 0)]]):
        if first.is_set_off or first.kind not in (kind, *_EXHIBITS):
            lead = ""
        if first.items and not rest:
            for item in first.items:
                yield _Entry(item.line, warning + item.text, "" if has_its_own_sign(item.text) else lead)
            continue
        if [block.kind for block in rest] == ["bullet_list"] and len(first.text) < _LONGEST_LEAD_IN:
            yield from (_Entry(item.line, f"{warning}{first.text} {item.text}") for item in rest[0].items)
            lead, kind = "" if warning else f"{first.text} ", "bullet_list"
            continue
        announcement = announcement_in(first.text) if first.kind == "paragraph" and not warning else ""
        listed = rest[0] if rest else following
        if leads := bool(announcement and listed.items and not listed.is_set_off and len(rest) < 2):
            lead, kind = announcement + (": " if announcement[-1].isalnum() else " "), listed.kind
        # Alone, it would seem to forbid whichever rule came next.
        if not (leads and not rest and announcement.split() == first.text.split()):
            yield _Entry(first.line, warning + "\n\n".join(block.text for block in (first, *rest)))


def _groups(blocks: list[Block]) -> list[list[Block]]:
    """Code, a table, or whatever follows a colon stays with the paragraph that leads up to it."""
    groups: list[list[Block]] = []
    for before, block in zip([None, *blocks], blocks, strict=False):
        leads_in = before and before.kind == "paragraph" and _is_lead_in(before.text)
        is_exhibit = block.kind in _EXHIBITS and groups and not groups[-1][-1].items
        if leads_in or is_exhibit:
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _is_lead_in(text: str) -> bool:
    return plain(text).rstrip("~").endswith((":", "：")) or bool(re.fullmatch(r"\*\*[^*.]{1,40}\*\*", text))


def date_in(texts: list[str], reading: Reading) -> date | None:
    for found in DATE.findall("\n".join(texts)):
        try:
            if (day := parse_time(found).date()) <= date.today():  # noqa: DTZ011 (a later one is a deadline)
                return day
        except InvalidInput:
            reading.skipped[UNCLEAR_DATES] += 1
    return None
