"""How a lesson file follows on from earlier imports: what is new, edited, moved or gone."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, partial
from pathlib import Path
from typing import Any

from afterword.importers.files import MARKDOWN
from afterword.importers.instructions import holds_instructions, is_rule, place_in
from afterword.importers.lesson_files import Lesson, date_in, former_names, lessons_in
from afterword.importers.markdown import UNCLEAR_DATES, parse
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
from afterword.masking import Masker
from afterword.projections.records import Record
from afterword.projections.write.intake import Step
from afterword.retrieval.text.terms import tokens
from afterword.rule_file import without_marked_part

# The share of words that an edit leaves in place, below which it is another lesson.
_ALIKE = 0.6
_ALIKE_UNDER_ANOTHER_HEADING = 0.8
_MOVED = "Moved where it was imported from."
_DATED_TOO_LATE = "new dates of lessons that have a verdict, which a new version would lose"

_HeldBy = Callable[[str], dict[str, Lesson] | None]  # a file's lessons, by their words


def steps(text: str, reading: Reading) -> Iterator[Step]:
    text, synced = without_marked_part(text)
    reading.skipped["rules in the part that `afterword rules sync` reads"] += synced
    document = parse(text)
    lessons, versions = list(lessons_in(document, reading)), Versions(reading, "lesson")
    if reading.masker.went_further or "</private>" in text.lower():
        former = former_names(text, reading)
        lessons = [_as_known(lesson, former.get(lesson.line, ""), versions) for lesson in lessons]
    held_by = cache(partial(_held_by, reading))
    has_left = partial(_has_left, held_by, reading)
    lessons = [_in_its_place(lesson, versions, reading, has_left) for lesson in lessons]
    names = {_words_in(lesson.name) for lesson in lessons}
    gone = [one for one in _as_last_imported(versions, lessons, reading) if _words_in(identity(one)) not in names]
    gone = [one for one in gone if _is_unjudged(one) or not _is_held_elsewhere(one, reading, held_by)]

    new, moved, dated = [], {}, {}
    for lesson in lessons:
        earlier = versions.latest(lesson.name)
        if earlier is None or not (_is_in_use(earlier) or versions.is_overruled(earlier)):
            new.append(lesson)
        elif _is_unjudged(earlier) and (has_left(earlier, lesson) or _has_a_new_heading(earlier, lesson, reading)):
            moved[lesson] = earlier
        elif _is_unjudged(earlier) and _is_dated_at_last(earlier, lesson, reading):
            dated[lesson] = earlier
        else:
            reading.skipped[_DATED_TOO_LATE] += _is_in_use(earlier) and _is_dated_at_last(earlier, lesson, reading)
            yield _pinning(str(earlier.key)) if lesson.is_rule and not earlier.pinned else unchanged(earlier)

    edited, labels = _pair(new, gone) | moved | dated, reading.masker(document.labels)
    for lesson in (*new, *moved, *dated):
        meta = labels | ({"topic": lesson.topic} if lesson.topic else {})
        fields: dict[str, Any] = {"text": lesson.text, "trigger": lesson.trigger, "at": lesson.at, "meta": meta}
        earlier, where = edited.get(lesson), f"line {lesson.line}"
        # An edit keeps the pin, or the lack of one, unless it makes an instruction, or moves one into notes.
        was_rule = earlier is not None and _was_given_as_a_rule(earlier, reading)
        follows = versions.retired(lesson.name) if earlier is None else ()
        is_demoted = was_rule and lesson in moved and not holds_instructions(reading, document.front_matter)
        if follows or is_demoted or (lesson.is_rule and not was_rule):
            fields["pinned"] = lesson.is_rule
        if earlier is None:
            yield versions.version(lesson.name, fields, follows, where, lesson.formerly)
        elif versions.is_overruled(earlier):
            reading.skipped[OVERRULED] += 1
        elif lesson in moved:
            yield versions.version(lesson.name, fields | {"reason": _MOVED}, [str(earlier.key)], where)
        else:
            yield versions.version(lesson.name, as_edit_of(earlier, fields), [str(earlier.key)], where)
            if lesson.is_rule and was_rule and not earlier.pinned:
                yield _pinning(versions.next_key(lesson.name))
    for record in filter(_is_in_use, gone):
        yield withdrawal(str(record.key), "it is no longer in its file.")  # unless just superseded


def _has_left(held_by: _HeldBy, reading: Reading, record: Record, lesson: Lesson) -> bool:
    """Whether it is filed under another file that has dropped it, and whose next import would withdraw it."""
    if file_of(record) == reading.name:
        return False
    if (held := held_by(file_of(record))) is None:  # it may be on another machine, or its folder was renamed
        return is_moved(record) and _is_for_elsewhere(record, lesson)
    return identity_of(lesson.text) not in held


def _is_held_elsewhere(record: Record, reading: Reading, held_by: _HeldBy) -> bool:
    """By another file of this import, for the same folder, and as a rule if it is one."""
    files = (str(one) for one in reading.others if one.suffix.lower() in MARKDOWN and str(one) != reading.name)
    copies = filter(None, ((held_by(file) or {}).get(identity_of(record.text)) for file in files))
    place = place_in(record.meta.get("topic"))
    return _is_in_use(record) and any(
        place_in(one.topic) == place and one.is_rule >= record.pinned for one in copies
    )


def _is_for_elsewhere(record: Record, lesson: Lesson) -> bool:
    return lesson.is_rule and place_in(record.meta.get("topic")) not in ("", place_in(lesson.topic))


def _is_unjudged(record: Record) -> bool:
    """A new version would shed a verdict, and with it a person's limit."""
    return record.status in ("provisional", "inconclusive") and not record.dormant


def _was_given_as_a_rule(record: Record, reading: Reading) -> bool:
    is_here = file_of(record) == reading.name
    there = replace(reading, name=file_of(record), link=None)
    instructs = is_here or holds_instructions(there, {"alwaysapply": record.pinned})
    return instructs and is_rule(record.text, (record.trigger or "").split(" > "))


def _words_in(name: str) -> str:
    return name.partition(" ")[0]


def _held_by(reading: Reading, file: str) -> dict[str, Lesson] | None:
    """None if there is no telling, as of a file on another machine."""
    other = replace(reading, name=file, link=None, masker=Masker(reading.masker.enabled), skipped=Counter())
    try:
        with open_text(Path(file)) as opened:
            text, _ = without_marked_part(opened.read())
        return {identity_of(lesson.text): lesson for lesson in lessons_in(parse(text), other)}
    except (OSError, ValueError):
        return None


def _has_a_new_heading(record: Record, lesson: Lesson, reading: Reading) -> bool:
    """A rule under "Ask first" is not the rule that it was under "Allowed"."""
    was, now = ((trigger or "").rpartition(" > ")[2] for trigger in (record.trigger, lesson.trigger))
    return record.pinned and file_of(record) == reading.name and was != now


def _is_dated_at_last(record: Record, lesson: Lesson, reading: Reading) -> bool:
    """Whether it had no date that could be read. One that is merely moved on, as in a diary, changes nothing."""
    if file_of(record) != reading.name or lesson.at in (None, record.at.date()):
        return False
    is_past = lesson.at is not None and lesson.at < record.recorded_at.date()  # or it was then a deadline
    unread = replace(reading, skipped=Counter())
    date_in([*reversed((record.trigger or "").split(" > "))], unread)
    is_mended = unread.skipped[UNCLEAR_DATES] > 0 and lesson.trigger != record.trigger
    return is_past and (record.at == record.recorded_at or is_mended)


def _in_its_place(
    lesson: Lesson, versions: Versions, reading: Reading, has_left: Callable[[Record, Lesson], bool]
) -> Lesson:
    """A rule for one folder does not stand for the same words in another, nor does a note stand for a rule."""
    other, apart = versions.latest(lesson.name), replace(lesson, name=f"{lesson.name} {place_in(lesson.topic)}")
    if versions.latest(apart.name):
        return apart
    if not (other and _is_in_use(other) and lesson.is_rule) or has_left(other, lesson):
        return lesson
    is_a_note = not (
        other.pinned or is_moved(other) or file_of(other) == reading.name or _was_given_as_a_rule(other, reading)
    )
    return apart if is_a_note or _is_for_elsewhere(other, lesson) else lesson


def _as_known(lesson: Lesson, formerly: str, versions: Versions) -> Lesson:
    is_stored_so = versions.latest(formerly) and not versions.latest(lesson.name) and not lesson.formerly
    return replace(lesson, name=formerly) if is_stored_so else replace(lesson, formerly=formerly)


def _pinning(key: str) -> Step:
    """For what was imported before there were rules. The ledger passes over it if a person has unpinned that."""
    return Step(fields={"kind": "pin", "reason": "Its file gives it as an instruction."}, follows=(key,))


def _is_in_use(record: Record) -> bool:
    return record.status not in ("withdrawn", "superseded")


def _as_last_imported(versions: Versions, lessons: list[Lesson], reading: Reading) -> Iterator[Record]:
    """This file's lessons, and those of a file that has vanished and of which this one holds half or more."""
    names = {name for lesson in lessons for name in (lesson.name, lesson.formerly)}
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
            if lesson.formerly == _words_in(identity(record)):
                likenesses.append((math.inf, lesson, record))
            elif extends or (matcher.quick_ratio() >= least and matcher.ratio() >= least):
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
