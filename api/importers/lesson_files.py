"""Lessons kept by hand in Markdown, as in MEMORY.md, AGENTS.md and CLAUDE.md.

Each bullet or paragraph is a lesson, and the headings above it are its trigger. In a file of an agent's
instructions, those that tell it what to do are pinned as rules.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from afterword.importers.instructions import holds_instructions, is_rule, place_in, place_of, topic_of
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
    OVERRULED,
    Reading,
    Versions,
    as_edit_of,
    file_of,
    identity,
    identity_of,
    is_moved,
    is_retired_by_import,
    open_text,
    unchanged,
    withdrawal,
)
from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time
from afterword.masking import Masker
from afterword.projections.records import Record
from afterword.projections.write.intake import Occurrences, Step
from afterword.retrieval.text.markup import heads_prohibitions, is_struck, unstruck
from afterword.retrieval.text.terms import tokens
from afterword.rule_file import without_marked_part

# The share of words that an edit leaves in place, below which it is another lesson.
_ALIKE = 0.6
_ALIKE_UNDER_ANOTHER_HEADING = 0.8
_MOVED = "Moved where it was imported from."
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


def steps(text: str, reading: Reading) -> Iterator[Step]:
    text, synced = without_marked_part(text)
    reading.skipped["rules in the part that `afterword rules sync` reads"] += synced
    document = parse(text)
    lessons, versions = list(_lessons(document, reading)), Versions(reading, "lesson")
    if reading.masker.went_further or "</private>" in text.lower():
        former = former_names(text, reading)
        lessons = [_as_known(lesson, former.get(lesson.line, ""), versions) for lesson in lessons]
    has_left = partial(_has_left, cache(partial(_held_by, reading)), reading)
    lessons = [_in_its_place(lesson, versions, has_left) for lesson in lessons]
    names = {lesson.name for lesson in lessons}
    gone = [record for record in _as_last_imported(versions, lessons, reading) if identity(record) not in names]

    new, moved = [], {}
    for lesson in lessons:
        earlier = versions.latest(lesson.name)
        if earlier is None or not (_is_in_use(earlier) or versions.is_overruled(earlier)):
            new.append(lesson)
        elif _is_in_use(earlier) and (has_left(earlier, lesson) or _has_a_new_heading(earlier, lesson, reading)):
            moved[lesson] = earlier
        else:
            yield _pinning(earlier) if lesson.is_rule and not earlier.pinned else unchanged(earlier)

    edited, labels = _pair(new, gone) | moved, reading.masker(document.labels)
    for lesson in (*new, *moved):
        meta = labels | ({"topic": lesson.topic} if lesson.topic else {})
        fields: dict[str, Any] = {"text": lesson.text, "trigger": lesson.trigger, "at": lesson.at, "meta": meta}
        earlier, where = edited.get(lesson), f"line {lesson.line}"
        # An edit keeps the pin, or the lack of one, unless it turns a remark into an instruction.
        if lesson.is_rule and not (earlier and is_rule(earlier.text, (earlier.trigger or "").split(" > "))):
            fields["pinned"] = True
        if earlier is None:
            yield versions.version(lesson.name, fields, versions.retired(lesson.name), where, lesson.formerly)
        elif versions.is_overruled(earlier):
            reading.skipped[OVERRULED] += 1
        elif lesson in moved:
            yield versions.version(lesson.name, fields | {"reason": _MOVED}, [str(earlier.key)], where)
        else:
            yield versions.version(lesson.name, as_edit_of(earlier, fields), [str(earlier.key)], where)
    for record in filter(_is_in_use, gone):
        yield withdrawal(str(record.key), "it is no longer in its file.")  # unless just superseded


def _has_left(held_by: Callable[[str], set[str] | None], reading: Reading, record: Record, lesson: Lesson) -> bool:
    """Whether it is filed under another file that has dropped it, and whose next import would withdraw it."""
    held = None if file_of(record) == reading.name else held_by(file_of(record))
    return held is not None and identity_of(lesson.text) not in held


def _held_by(reading: Reading, file: str) -> set[str] | None:
    """None if there is no telling, as of a file on another machine."""
    other = replace(reading, name=file, link=None, masker=Masker(reading.masker.enabled), skipped=Counter())
    try:
        with open_text(Path(file)) as opened:
            text, _ = without_marked_part(opened.read())
        return {identity_of(lesson.text) for lesson in _lessons(parse(text), other)}
    except (OSError, ValueError):
        return None


def _has_a_new_heading(record: Record, lesson: Lesson, reading: Reading) -> bool:
    """A rule under "Ask first" is not the rule that it was under "Allowed"."""
    was, now = ((trigger or "").rpartition(" > ")[2] for trigger in (record.trigger, lesson.trigger))
    return record.pinned and file_of(record) == reading.name and was != now


def _in_its_place(lesson: Lesson, versions: Versions, has_left: Callable[[Record, Lesson], bool]) -> Lesson:
    """A rule for one folder does not stand for the same words in another."""
    place, other = place_in(lesson.topic), versions.latest(lesson.name)
    apart = replace(lesson, name=f"{lesson.name} {place}")
    if versions.latest(apart.name):
        return apart
    if lesson.is_rule and other and _is_in_use(other) and place_in(other.meta.get("topic")) not in ("", place):
        return lesson if has_left(other, lesson) else apart
    return lesson


def former_names(text: str, reading: Reading) -> dict[int, str]:
    """By line, the names that its lessons had when less was masked."""
    return {lesson.line: lesson.name for lesson in _lessons(parse(text, keep_private=True), reading.narrowed())}


def _as_known(lesson: Lesson, formerly: str, versions: Versions) -> Lesson:
    is_stored_so = versions.latest(formerly) and not versions.latest(lesson.name)
    return replace(lesson, name=formerly) if is_stored_so else replace(lesson, formerly=formerly)


def _pinning(record: Record) -> Step:
    """For what was imported before there were rules. The ledger passes over it if a person has unpinned that."""
    return Step(
        fields={"kind": "pin", "reason": "Its file gives it as an instruction."}, follows=(str(record.key),)
    )


def _is_in_use(record: Record) -> bool:
    return record.status not in ("withdrawn", "superseded")


def _as_last_imported(versions: Versions, lessons: list[Lesson], reading: Reading) -> Iterator[Record]:
    """This file's lessons, and those of a file that has vanished and of which this one holds half or more."""
    names = {lesson.name for lesson in lessons}
    for file in versions.files:
        records = [record for record in versions.of_file(file) if not is_retired_by_import(record)]
        shared = sum(identity(record) in names for record in records)
        if file == reading.name or (shared and 2 * shared >= len(records) and is_moved(records[0])):
            yield from records


def _pair(new: list[Lesson], gone: list[Record]) -> dict[Lesson, Record]:
    """Which new lesson is an edit of which that has gone: the most alike first, and each at most once."""
    likenesses = []
    for record in gone:
        matcher = SequenceMatcher(None, b=_words(record.text), autojunk=False)
        for lesson in new:
            matcher.set_seq1(_words(lesson.text))
            least = _ALIKE if lesson.trigger == record.details["trigger"] else _ALIKE_UNDER_ANOTHER_HEADING
            extends = record.text.rstrip(".") in lesson.text and len(record.text) > 12
            if extends or (matcher.quick_ratio() >= least and matcher.ratio() >= least):
                likenesses.append((matcher.ratio(), lesson, record))
    pairs: dict[Lesson, Record] = {}
    taken = set()
    for _, lesson, record in sorted(likenesses, key=lambda found: -found[0]):
        if lesson not in pairs and record not in taken:
            pairs[lesson] = record
            taken.add(record)
    return pairs


def _words(text: str) -> list[str]:
    return tokens(text.casefold(), "characters")


def _lessons(document: Document, reading: Reading) -> Iterator[Lesson]:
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
            text = reading.masker.after(headings[-1] if headings else "", reading.masker(text))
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
