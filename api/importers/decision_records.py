"""Reading one decision record, in Nygard's layout or MADR's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from afterword.importers.dates import DATE
from afterword.importers.files import unpacked
from afterword.importers.markdown import Document, Section, plain
from afterword.importers.supersession import supersessions
from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time

_DECISION = r"(?:the )?decisions?(?: outcome| made| and \w+)?|outcome|chosen (?:option|solution)|proposal"
_OPTIONS = r"(?:considered|other|rejected) (?:options|alternatives)|(?:options|alternatives)(?: considered)?"
_PROS_AND_CONS = r"pros and cons.*"
_NUMBER = re.compile(r"(?:\w{0,3}dr[-_ ]?)?#?(\d+)\b[.:)]?\s*[-–—:]?\s*", re.IGNORECASE)
_BOLD_LABEL = re.compile(r"^\*\*(\w+):?\*\*:?\n+", re.MULTILINE)
# A table with the fields' names across its top. It takes both of these to tell it from one with them down its side.
_ROW_OF_FIELDS = re.compile(
    r"^(?=.*\bstatus\b)(?=.*\bdate\b)\|(.+)\n\|[-:| ]+\n\|(.+)", re.IGNORECASE | re.MULTILINE
)
_NEVER_A_RECORD = ("memory", "agents", "claude", "gemini", "lessons", "readme")


@dataclass(frozen=True)
class DecisionRecord:
    path: Path
    title: str
    decision: str
    rationale: str
    rejected: list[dict[str, str | None]]
    status: str
    at: datetime | None
    has_unclear_date: bool
    # Other records, each as a file's name or a number.
    supersedes: list[str | int]
    superseded_by: list[str | int]


def number_of(path: Path) -> int | None:
    found = _NUMBER.match(path.stem.replace("_", "-"))
    return int(found[1]) if found else None


def recognises(path: Path, document: Document) -> bool:
    """Lesson files have sections such as Status and Decisions too, so it takes more than one sign."""
    among_records = re.fullmatch(r"adrs?|decisions?.*|.*decision.records", path.parent.name.lower())
    is_named_so = path.name.lower().startswith("adr") or (among_records and number_of(path) is not None)
    has_status = bool(_field(document, "status"))
    has_context = bool(_under(document, r"context.*|consequences"))
    if path.stem.lower() in _NEVER_A_RECORD:
        return False
    if _under(document, r"(?:the )?decision(?: outcome)?"):
        return has_status or has_context or number_of(path) is not None
    return bool(is_named_so or (has_status and number_of(path) is not None and has_context))


def read(path: Path, document: Document) -> DecisionRecord:
    headed = next((section.headings[0] for section in document.sections if section.level == 1), unpacked(path).stem)
    title = plain(str(document.front_matter.get("title") or headed))
    numbered = _NUMBER.match(title)
    if numbered and (not numbered[0].strip().isdigit() or int(numbered[1]) == number_of(path)):
        title = title[numbered.end() :] or title

    status = _field(document, "status")
    consequences = _under(document, r"(?:\w+ )?consequences|confirmation|validation")
    decided = [one for one in _under(document, _DECISION) if one not in consequences]
    told = [one for one in document.sections if one not in _under(document, "status|date") and _prose(one)]
    decided = [one for one in decided if _prose(one)] or told
    decision = _joined(decided, headed=False)
    declared = [f"{name} {_field(document, name)}" for name in ("supersedes", "replaces", "superseded by")]
    asides = [one for one in document.sections if one.level < 2] + _under(
        document, r"links|related.*|more information"
    )
    found = supersessions([status, *declared], [section.text for section in asides])
    dated = _field(document, r"date|(?:date )?(?:decided|created)|decision date|last (?:modified|updated)")
    at = _date(dated)
    return DecisionRecord(
        path=path,
        title=title,
        decision=decision,
        rationale=_joined([one for one in told if one not in decided]),
        rejected=list(_rejected(document, decision)),
        status=" ".join(plain(status).split()),
        at=at,
        has_unclear_date=at is None and any(map(str.isdigit, dated)),
        supersedes=[target for by, target in found if not by],
        superseded_by=[target for by, target in found if by],
    )


def _under(document: Document, heading: str) -> list[Section]:
    """The sections with such a heading, and those inside them."""
    pattern = re.compile(rf"[\W\d]*(?:{heading})\W*", re.IGNORECASE)
    return [one for one in document.sections if any(pattern.fullmatch(plain(name)) for name in one.headings)]


def _labelled(label: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[·|])[-*+>|_ ]*(?:{label})[*_ ]*[:|][*_ ]*([^·|\n]+)", re.IGNORECASE | re.MULTILINE)


def _field(document: Document, label: str) -> str:
    """Its value, from the front matter, a section of that name, or a line that starts with it."""
    label = label.replace(" ", "[-_ ]")
    for name, value in document.front_matter.items():
        if value and re.fullmatch(label, name):
            return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if sections := _under(document, label):
        return "\n".join(section.text for section in sections)
    top = "\n".join("\n".join((*one.headings[-1:], one.text)) for one in document.sections[:4])
    top = _BOLD_LABEL.sub(r"\1: ", _ROW_OF_FIELDS.sub(_as_lines, top))
    found = _labelled(label).search(top)
    return found[1] if found else ""


def _as_lines(table: re.Match[str]) -> str:
    names, values = (row.split("|") for row in table.groups())
    return "\n".join(f"{name}: {value}" for name, value in zip(names, values, strict=False))


def _prose(section: Section) -> str:
    """Less the fields that stand under the title."""
    return (
        _labelled(r"status|date|super[sc]ed[\w -]+").sub("", section.text).strip()
        if section.level < 2
        else section.text
    )


def _joined(sections: list[Section], *, headed: bool = True) -> str:
    return "\n\n".join(
        f"{one.headings[-1]}: {_prose(one)}" if one.level > 1 and (headed or number) else _prose(one)
        for number, one in enumerate(sections)
    )


def _date(text: str) -> datetime | None:
    """None for "TBD", and for a date that could be read in two ways."""
    found = DATE.search(text)
    with suppress(InvalidInput):
        return parse_time(found[0] if found else plain(text)) if text else None
    return None


def _rejected(document: Document, decision: str) -> Iterator[dict[str, str | None]]:
    """The options that were not chosen. Where it is not plain which was, none is called rejected."""
    sections = _under(document, _OPTIONS)
    if not sections:
        return
    options = [plain(one.headings[-1]) for one in sections if one.level == sections[0].level + 1]
    options = options or [plain(item.text.split("\n")[0]) for block in sections[0].blocks for item in block.items]
    if not re.search("alternative|other|rejected", sections[0].headings[-1], re.IGNORECASE) or "Chosen" in decision:
        said = re.search(r"chosen (?:option|solution)\W+(.+?)(?:\W+because|$)", plain(decision), re.I | re.M)
        chosen = [option for option in options if said and _same_option(option, said[1])]
        exact = [option for option in chosen if said and _letters(option) == _letters(said[1])]
        options = [option for option in options if option not in (exact or chosen)] if chosen else []
    weighed = [*_under(document, _PROS_AND_CONS), *sections]
    for option in filter(None, options):
        about = "\n".join(one.text for one in weighed if _letters(plain(one.headings[-1])) == _letters(option))
        against = re.findall(r"^[-*+] +Bad, because (.+)", about, re.MULTILINE)
        yield {"option": option, "reason": "; ".join(against) or None}


def _letters(text: str) -> str:
    words = re.findall(r"[^\W_]+[+#]*", text.casefold())
    return f" {' '.join(words)} "


def _same_option(option: str, said: str) -> bool:
    return _letters(option) in _letters(said) or _letters(said) in _letters(option)
