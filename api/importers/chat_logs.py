"""Conversations saved as Markdown: Aider's history, and logs in which a speaker's name opens each turn."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby, pairwise
from typing import NamedTuple

from afterword.conversations import listed_observations
from afterword.importers.lesson_files import former_names
from afterword.importers.markdown import DATE, RULE_FILES, UNCLEAR_DATES
from afterword.importers.reading import Reading, Versions, as_typed, withdrawal
from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time
from afterword.projections.write.intake import Step
from afterword.retrieval.text.vocabulary import MONTH, role_of

_AIDER_START = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)")
_AIDER_COMMAND = re.compile(r"/(?:(?P<asks>ask|code|architect|context)|(?P<runs>run|test)|[a-z-]+)(?:\s+|$)")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})([^`]*)$")
_THINKING = re.compile(
    r"<(think[\w-]*)>.*?(?:</\1>|\Z)|(?:-{4,}\n)?► \*\*THINKING\*\*.*?(?:► \*\*ANSWER\*\*|\Z)", re.DOTALL
)
_DAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?(?:{DATE.pattern}|\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}})"
_VAGUE_DAY = rf"\b(?:today|yesterday|{MONTH} \d\d?|\d\d? {MONTH})"
_THEN = r"(?:,? (?:at |[-–—·] )?|T)"
# Zones are listed, since any other capitals after a time may be a speaker.
_ZONE = r"Z|UTC|GMT|[ECMP][SD]?T|[CEW]ES?T|[BIJKH]ST|A[ECWK][SD]T|NZ[SD]T|MSK|SGT|HKT"
# Finds a stamp for `parse_time` to read. With no date before it, "10:00-11:00" is no offset.
_CLOCK = re.compile(
    rf"(?:(?P<day>{_DAY}){_THEN}|{_VAGUE_DAY}{_THEN})?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]\.?M\b\.?)?"
    rf"(?: ?(?P<zone>(?-i:{_ZONE}))\b)?(?:(?(day) ?|(?(zone)|(?!)))[-+]\d\d?(?::?\d\d)?\b)?"
    rf"(?(day)|(?:,? (?:on )?{_DAY})?)",
    re.IGNORECASE,
)
# Such as "## 👤 User", "**Assistant:** Yes.", "ChatGPT said:" and "_**Agent (model x)**_".
_MARK = re.compile(
    r"(?P<style>#{1,6} |(?:> |- )?[*_]{0,3})(?:[^\w\s#>*`|-]{1,4} ?)?[*_]{0,3}(?:(?:Turn )?\d{1,4}[.:] )?"
    r"(?P<name>[^\W\d_][\w.'’-]{0,30}?(?: [^\W_][\w.'’-]{0,20}?){0,4}?)"
    r"(?: said| asked| replied)?(?: ?\([^)]{0,80}\))?"
    r"(?:[*_]{0,3}[:：][*_]{0,3}(?: +(?P<rest>.*))?|[*_]{0,3}(?: [^\w]{1,8})?)$"
)
_PERSON = re.compile(r"you|me|prompt|user (?:message|prompt|input)")
_PRODUCT = re.compile(
    r"(?:github |ai )?(?:chatgpt|gpt-[\w.-]+|claude|gemini|copilot|cursor|codex|cline|cascade|grok|deepseek"
    r"|perplexity|assistant|response)(?: code| response)?"
)
_PARTICLE = re.compile(r"[ae]l|bin|binti|d[aeiou]s?|de[lnr]|della|l[ae]|ter|v[ao]n|y")
# What stands before a colon within a message, or above a log. Only its words tell "Note:" from "Noel:".
_LABEL = re.compile(
    r"(?i)\b(?:note|nb|p\.?s|fyi|btw|edit|update|tip|hint|warning|caution|important|info|debug|\w*error|\w*exception"
    r"|traceback|todo|example|output|input|result|status|summary|tl|tldr|reminder|problem|issue|bug|fix|cause|reason"
    r"|solution|step|option|item|action|task|plan|goal|idea|pro|con|decision|conclusion|context|detail|expected"
    r"|actual|source|link|url|file|attachment|image|code|command|version|title|topic|subject|agenda|date|time|when"
    r"|where|why|what|how|from|cc|re|participants|attendees|location|address|phone|email|name|deadline|due|budget"
    r"|price|cost|total|also|first|second|next|finally|however|again|here|this|the|thanks)s?\b(?!['’-])"
)
_TITLED_A_CHAT = re.compile(r"(?<![a-z])(?:chat|conversation|transcript)(?![a-z])", re.IGNORECASE)
_NOT_PROSE = re.compile(r"\W*$|#|<!--|[\W_]*[\w ]{1,24}[*_]*:|[*_].*[*_]$")  # a title, a rule, a field, a byline


@dataclass
class Turn:
    speaker: str  # a role, or a person's name, or "" for the program's own notices
    line: int
    lines: list[str] = field(default_factory=list)
    started: str | None = None  # when its session did
    clock: str = ""  # as it is written beside the speaker


class _Mark(NamedTuple):
    line: int
    style: str
    name: str
    rest: str
    clock: str


def turns(text: str, file_name: str) -> list[Turn]:
    """None, if it is not a conversation."""
    text = as_typed(text)
    lines = text.split("\n")
    if _AIDER_START.match(text.lstrip()) or file_name.lower().startswith(".aider.chat.history"):
        return _aider_turns(lines)
    if file_name.lower().partition(".")[0] in RULE_FILES:
        return []
    marks = list(_marks(lines))
    is_titled = bool(_TITLED_A_CHAT.search(f"{file_name} {text.lstrip()[:80].partition(chr(10))[0]}"))
    for style in dict.fromkeys(mark.style for mark in marks):
        alike = [mark for mark in marks if mark.style == style]
        speakers = _speakers(alike, lines, is_titled=is_titled)
        spoken = [mark for mark in alike if mark.name in speakers]
        ends = [*(mark.line for mark in spoken[1:]), len(lines)]
        found = [
            Turn(speakers[mark.name], mark.line + 1, [mark.rest, *lines[mark.line + 1 : end]], clock=mark.clock)
            for mark, end in zip(spoken, ends, strict=False)
        ]
        if found and _is_whole_file(found, lines):
            return found
    return []


def steps(turns: list[Turn], text: str, reading: Reading) -> Iterator[Step]:
    # The file may once have been imported as lessons. Those go, and a turn that held an erased one stays out.
    lessons = Versions(replace(reading, format="lessons"), "lesson")
    for lesson in lessons.of_file(reading.name):
        yield withdrawal(str(lesson.key), "its file is a conversation, and holds no lessons.")
    names = former_names(text, reading)
    unseen = {line: name for line, name in names.items() if not lessons.latest(name)}
    starts = _starts_of_lessons(names, text)

    for started, session in groupby(turns, lambda turn: turn.started):
        said = [(turn, words) for turn in session if (words := _words(turn, reading))]
        messages = [
            {"role": role_of(turn.speaker) or "user", "content": words}
            | ({} if role_of(turn.speaker) else {"name": turn.speaker})
            for turn, words in said
        ]
        opens_with = "user" if started or not any(turn.speaker == "assistant" for turn, _ in said) else "assistant"
        times = _times([turn.clock for turn, _ in said], reading)  # which are no part of the session's name
        for index, fields, former in listed_observations(
            messages, reading.conversation(), opens_with=opens_with, salt=started, at=started, meta=reading.origin()
        ):
            turn = said[index][0]
            first = starts.get(turn.line, turn.line)
            held = filter(None, map(unseen.get, range(first, turn.line + len(turn.lines))))
            fields |= {"at": times[index]} if times[index] else {}
            yield Step(
                fields=fields, former_keys=(*former, *map(lessons.next_key, held)), where=f"line {turn.line}"
            )


def _starts_of_lessons(starts: Container[int], text: str) -> dict[int, int]:
    """For each line, the first of the lesson that it was part of, since one paragraph may hold many turns."""
    found: dict[int, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            found[number] = number if number in starts else found.get(number - 1, number)
    return found


def _times(clocks: list[str], reading: Reading) -> list[datetime | None]:
    """A turn with no date of its own takes that of the one before it, or else the first that there is."""
    own = [_time_of(clock, reading) for clock in clocks]
    last = next(filter(None, own), None)
    return [(last := time or last) for time in own]


def _time_of(clock: str, reading: Reading) -> datetime | None:
    try:
        return parse_time(re.sub(" [-–—·] ", " ", clock)) if re.search(_DAY, clock, re.IGNORECASE) else None
    except InvalidInput:
        reading.skipped[UNCLEAR_DATES] += 1
        return None


def _words(turn: Turn, reading: Reading) -> str:
    text = "\n".join(map(str.rstrip, turn.lines)).strip().removesuffix("\n---").strip()
    if turn.speaker == "assistant":
        text, thoughts = _THINKING.subn("", text)
        reading.skipped["the model's thinking"] += thoughts
    elif not turn.speaker:
        reading.skipped["Aider's own notices"] += len(turn.lines)
        return ""
    elif turn.started and (command := _AIDER_COMMAND.match(text)):
        rest = text[command.end() :]
        text = rest if command["asks"] else f"! {rest}" if command["runs"] and rest else ""
        reading.skipped["commands to the program itself"] += not text
    return "" if text == "<blank>" else text.strip()


def _aider_turns(lines: list[str]) -> list[Turn]:
    """Aider writes what was typed after "####" and its own notices after ">". A reply may have such lines too,
    but only Aider's end in two spaces, unless an editor has trimmed them."""
    is_trimmed = not any(line.startswith("#### ") and line.endswith("  ") for line in lines)
    found, started = [Turn("", 0)], None
    for number, (line, in_code) in enumerate(_fenced(lines), 1):
        if start := _AIDER_START.match(line):
            started = start[1]
            found.append(Turn("", number, started=started))
            continue
        mark, _, rest = line.partition(" ")
        is_aiders = mark in ("####", ">") and (not in_code if is_trimmed else line.endswith("  "))
        if not is_trimmed and found[-1].speaker != "assistant" and found[-1].lines:
            # A notice of several lines has the mark on its first, and the spaces on its last.
            is_aiders |= mark == ">" or (
                not found[-1].speaker and not lines[number - 2].endswith("  ") and bool(line)
            )
        speaker = ("user" if mark == "####" else "") if is_aiders else "assistant"
        if speaker != found[-1].speaker:
            found.append(Turn(speaker, number, started=started))
        found[-1].lines.append(rest if is_aiders else line)
    return found


def _fenced(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is in a block of code."""
    opened = ""
    for line in lines:
        if _AIDER_START.match(line):
            opened = ""  # a reply that was cut off leaves its block open
        elif (fence := _FENCE.match(line)) and not opened:
            opened = fence[1]
        elif fence and fence[1].startswith(opened) and not fence[2].strip():
            opened = ""
        yield line, bool(opened)


def _marks(lines: list[str]) -> Iterator[_Mark]:
    for number, (line, in_code) in enumerate(_fenced(lines)):
        line, clock = _less_its_clock(line)
        if not in_code and (found := _MARK.match(line.strip())) and _may_be_a_name(found["name"]):
            style = found["style"]
            if style.startswith("#") and found["name"].count(" ") > 1:
                continue  # a title
            if style.strip("> -") or found["rest"] is not None or line.rstrip().endswith(":"):
                yield _Mark(number, style, found["name"], found["rest"] or "", clock)


def _less_its_clock(line: str) -> tuple[str, str]:
    """And the clock, if it is beside the name and not in what was said."""
    clock = _CLOCK.search(line[:120]) if re.search(r"\d:\d\d", line[:80]) else None
    if clock is None or re.search(r"[^\d\s]:\W", line[: clock.start()]):
        return line, ""
    before, after = line[: clock.start()], line[clock.end() :]
    opened, closed = re.search(r"[(\[][^()\[\]]*$", before), re.match(r"[^()\[\]]{0,40}[)\]]", after)
    if opened and closed:  # with whatever else is in its brackets
        before, after = before[: opened.start()], after[closed.end() :]
    before, after = before.rstrip(" ,-–—·"), after.lstrip(" -–—·")
    return before + ("" if after.startswith((":", "*", "_")) else " ") + after, clock[0]


def _may_be_a_name(name: str) -> bool:
    """Three words are more often a phrase, as in "Here it is:", and so is "That's it:"."""
    return (name.count(" ") < 2 and not re.search("['’]", name)) or _is_capitalised(name)


def _is_capitalised(name: str) -> bool:
    words = [re.sub(r"^(?:[dl]['’]|[ae]l-)", "", word) for word in name.split() if not _PARTICLE.fullmatch(word)]
    return bool(words) and not any(word[:1].islower() or re.search(r"['’][a-z]{1,2}$", word) for word in words)


def _is_a_label(name: str) -> bool:
    """Such as "Quick note" and "Action Items", which "Mary Price" is not."""
    return (all if _is_capitalised(name) else any)(map(_LABEL.match, name.split()))


def _stamp_of(mark: _Mark, lines: list[str]) -> str:
    """The punctuation of its clock, and of all that comes before the name."""
    return re.sub(r"\w", "", lines[mark.line].partition(mark.name)[0] + mark.clock)


def _speakers(marks: list[_Mark], lines: list[str], *, is_titled: bool) -> dict[str, str]:
    """The names that take turns, each with its role. "Problem" and "Fix" take turns too, and are nobody."""
    counts = Counter(mark.name for mark in marks)
    roles = {name: role for name in counts if (role := _role(name))}
    replies = sum(counts[name] for name, role in roles.items() if role == "assistant")
    # "Model" and "Agent" are also just topics, so one heading of that name is not a reply.
    if replies > 1 or (replies and is_titled) or any(_PRODUCT.fullmatch(name.lower()) for name in counts):
        # A timetable in a reply has times too, but they are earlier or not written as those of the turns are.
        stamps = {_stamp_of(mark, lines) for mark in marks if mark.clock and mark.name in roles}
        timely = (one for one in _in_order_of_time(marks, roles) if _stamp_of(one, lines) in stamps)
        others = {one.name: one.name for one in timely if not _is_a_label(one.name)}
        if "user" in roles.values():
            return others | roles
        asker = next((one.name for one, reply in pairwise(marks) if roles.get(reply.name) == "assistant"), "")
        if len(others.keys() - roles.keys()) > 1:
            return others | roles
        return roles | {asker: "user"} if asker not in roles and (counts[asker] > 1 or marks[0].rest) else {}
    named = [mark for mark in marks if not _is_a_label(mark.name)]
    if sum(counts[name] > 1 for name in {mark.name for mark in named}) < 2:  # an interview has its "Subject"
        named = [mark for mark in marks if counts[mark.name] > 1 or not _is_a_label(mark.name)]
    timed = [mark.name for mark in named if mark.clock and (is_titled or not _heads_an_entry(mark, lines))]
    people = timed if len(timed) > 2 else [mark.name for mark in named if is_titled and counts[mark.name] > 1]
    if not 1 < len(set(people)) < len(people):
        return {}
    if len(timed) <= 2 and not marks[0].style.startswith("#"):  # a heading that comes once is within a message
        regulars = [mark for mark in named if counts[mark.name] > 1]
        people += [mark.name for mark in _laid_out_like(regulars, named, lines)]
    return {name: name for name in people}


def _heads_an_entry(mark: _Mark, lines: list[str]) -> bool:
    """As "## 10:00 - Staging Deploy" does, in a journal."""
    return (
        mark.style.startswith("#") and " " in mark.name and mark.clock in lines[mark.line].partition(mark.name)[0]
    )


def _in_order_of_time(marks: list[_Mark], roles: Container[str]) -> Iterator[_Mark]:
    """Less those whose figures are lower than those of the role before them."""
    latest: list[int] = []
    for mark in marks:
        figures = list(map(int, re.findall(r"\d+", mark.clock)))
        if mark.name in roles:
            latest = figures
        if figures >= latest:
            yield mark


def _laid_out_like(regulars: list[_Mark], marks: list[_Mark], lines: list[str]) -> Iterator[_Mark]:
    """Someone who speaks once is written as the others are, and is no field in a list that a colon opens."""

    def layout(mark: _Mark) -> tuple[bool, ...]:
        line, is_after_a_gap = lines[mark.line], mark.line > 0 and not lines[mark.line - 1].strip()
        return _is_capitalised(mark.name), mark.name.isupper(), bool(mark.rest), line[0].isspace(), is_after_a_gap

    usual, names, last_field = set(map(layout, regulars)), {mark.name for mark in regulars}, -2
    for mark in (one for one in marks if one.name not in names):
        is_listed = mark.line == last_field + 1 or lines[max(mark.line - 1, 0)].rstrip().endswith(":")
        is_a_value = re.fullmatch(r"\S*[\d/@=]\S*", mark.rest)
        if is_listed:
            last_field = mark.line
        elif layout(mark) in usual and not is_a_value:
            yield mark


def _role(name: str) -> str | None:
    name = name.lower()
    return "user" if _PERSON.fullmatch(name) else "assistant" if _PRODUCT.fullmatch(name) else role_of(name)


def _is_whole_file(turns: list[Turn], lines: list[str]) -> bool:
    """Notes that quote an exchange as an example are still notes."""
    opening = [line for line in lines[: turns[0].line - 1] if not _NOT_PROSE.match(line)]
    if len(turns) >= 6:
        return sum(map(len, opening)) * 4 < sum(map(len, lines))
    is_answered = any(one.speaker != reply.speaker for one, reply in pairwise(turns))
    return is_answered and len(opening) <= 2 and not any(line.startswith(("- ", "* ")) for line in opening)
