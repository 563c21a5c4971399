"""Decision records, in Nygard's layout or MADR's. One that supersedes another is its next version."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path, PurePosixPath

from afterword.conversations import Fields
from afterword.importers import markdown
from afterword.importers.decision_status import as_it_stands, caveat_of, is_out_of_force, was_never_in_force
from afterword.importers.files import MARKDOWN, unpacked
from afterword.importers.markdown import DATE, UNCLEAR_DATES, Document, Section, plain
from afterword.importers.reading import (
    OVERRULED,
    Reading,
    Versions,
    as_edit_of,
    file_of,
    identity_of,
    is_moved,
    is_retired_by_import,
    unchanged,
    withdrawal,
)
from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput
from afterword.ledger.times import parse_time
from afterword.masking import Masker
from afterword.projections import lineage
from afterword.projections.records import Record
from afterword.projections.write.intake import Step
from afterword.retrieval.text.terms import tokens

_DECISION = r"(?:the )?decisions?(?: outcome| made| and \w+)?|outcome|chosen (?:option|solution)|proposal"
_OPTIONS = r"(?:considered|other|rejected) (?:options|alternatives)|(?:options|alternatives)(?: considered)?"
_PROS_AND_CONS = r"pros and cons.*"
_NUMBER = re.compile(r"(?:\w{0,3}dr[-_ ]?)?#?(\d+)\b[.:)]?\s*[-–—:]?\s*", re.IGNORECASE)
_BOLD_LABEL = re.compile(r"^\*\*(\w+):?\*\*:?\n+", re.MULTILINE)
# A table with the fields' names across its top. It takes both of these to tell it from one with them down its side.
_ROW_OF_FIELDS = re.compile(
    r"^(?=.*\bstatus\b)(?=.*\bdate\b)\|(.+)\n\|[-:| ]+\n\|(.+)", re.IGNORECASE | re.MULTILINE
)


@dataclass(frozen=True)
class DecisionRecord:
    path: Path
    title: str
    decision: str
    rationale: str
    rejected: list[dict[str, str | None]]
    status: str  # in its lines, which may be a history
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
    if path.stem.lower() in (*markdown.RULE_FILES, "readme"):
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

    status = as_it_stands(_field(document, "status"))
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
        status=plain(re.sub(r"(?m)^ *\* ", "- ", status)),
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
    words = tokens(text.casefold(), "plain")
    return f" {' '.join(words)} "


def _same_option(option: str, said: str) -> bool:
    return _letters(option) in _letters(said) or _letters(said) in _letters(option)


# Which records one says that it supersedes, or is superseded by

_MARK = re.compile(
    r"\b(?:(?P<by>(?:super[sc]e+ded|replaced|obsoleted|deprecated)(?: in part)?[-_ ]by)"
    r"|super[sc]e+des|replaces|obsoletes)\b",
    re.IGNORECASE,
)
_LINK = re.compile(r"\[([^\[\]]*+)\]\(([^)\s#]{0,2000}+)[^)]{0,2000}+\)")
_END_OF_CLAUSE = re.compile(
    r"\b(?:amend|relate|see\b|extend|refine|clarif|which)|;|\. |\n(?!\s*[-*] +(?:\[|ADR|\d))", re.IGNORECASE
)
_IN_PART = re.compile(r"\b(?:parts?|partly|partial(?:ly)?|sections?)\b", re.IGNORECASE)
_NAMED = re.compile(
    r"(?P<file>[\w.-]+\.md)|dr[-_ ]?#?(?P<number>\d+)"
    r"|(?:^|,|\band|\n)[\s:*\[#-]*(?P<bare>\d{1,5})(?=\s*(?:$|[,.\]\n]|and\b))",
    re.IGNORECASE,
)


def supersessions(fields: list[str], prose: list[str]) -> list[tuple[bool, str | int]]:
    """Whether this record is the one superseded, and the other's file name or number.

    In `prose` only a line that opens with the word counts. Replacing a part leaves a record in force.
    """
    lines = [line.lstrip("-*+>_ ") for text in prose for line in text.split("\n")]
    texts = [*fields, *filter(_MARK.match, lines)]
    return list(dict.fromkeys(found for text in texts for found in _declared(text)))


def _declared(text: str) -> Iterator[tuple[bool, str | int]]:
    # Links are blanked, so that the words of another record's title are not read as this one's.
    bare = _LINK.sub(lambda link: "[" * len(link[0]), text)
    marks = list(_MARK.finditer(bare))
    for mark, limit in zip(marks, [*(one.start() for one in marks[1:]), len(bare)], strict=False):
        start = limit - len(bare[mark.end() : limit].lstrip(":*_ \n"))
        stop = _END_OF_CLAUSE.search(bare, start, limit)
        end = stop.start() if stop else limit
        if _IN_PART.search(bare, bare.rfind("\n", 0, mark.start()) + 1, end):
            continue
        for found in _NAMED.finditer(_LINK.sub(_target, text[start:end])):
            yield bool(mark["by"]), found["file"] or int(found["number"] or found["bare"])


def _target(link: re.Match[str]) -> str:
    name = PurePosixPath(link[2]).name
    if name.endswith(".md"):
        return name
    return link[1] if "://" in link[2] or not name else f"{name}.md"


# A folder of records, as chains of versions


class Folder:
    """The decision records that lie together, and which supersedes which. Either side may declare it."""

    def __init__(self, path: Path) -> None:
        self.records: dict[str, DecisionRecord] = {}
        for file in sorted(path.iterdir()):
            if (name := unpacked(file)).suffix.lower() in MARKDOWN:
                # Reported when that file's own turn comes.
                with suppress(OSError, UnicodeError, EOFError, zlib.error):
                    with (open if file == name else gzip.open)(file, "rt", encoding="utf-8-sig") as text:
                        start = text.read(limits.PAYLOAD)  # a decision is one event, so what is longer is none
                    if len(start) < limits.PAYLOAD and recognises(name, document := markdown.parse(start)):
                        self.records[file.name] = read(file, document)

    @cached_property
    def _links(self) -> set[tuple[str, str]]:
        """Pairs of earlier and later. Of a circle, the link that would close it is left out."""
        links: set[tuple[str, str]] = set()
        for name, record in self.records.items():
            never_in_force = was_never_in_force(record.status)
            declared = [] if never_in_force else [(self.find(one), name) for one in record.supersedes]
            for earlier, later in [*declared, *((name, self.find(one)) for one in record.superseded_by)]:
                if earlier and later and later not in _ancestors(earlier, links):
                    links.add((earlier, later))
        return links

    def find(self, reference: str | int) -> str | None:
        for name in (str(reference), f"{reference}.gz"):
            if name in self.records:
                return name
        number = reference if isinstance(reference, int) else number_of(Path(reference))
        numbered = [name for name in self.records if number is not None and number_of(Path(name)) == number]
        return numbered[0] if len({unpacked(Path(name)) for name in numbered}) == 1 else None

    def before(self, name: str) -> list[str]:
        return sorted(earlier for earlier, later in self._links if later == name)

    def after(self, name: str) -> list[str]:
        return sorted(later for earlier, later in self._links if earlier == name)

    def rank(self, name: str) -> int:
        """Importing in this order brings each record in before any that supersedes it."""
        return len(_ancestors(name, self._links))


def _ancestors(name: str, links: set[tuple[str, str]]) -> set[str]:
    return set(lineage.walk([name], lambda level: (earlier for earlier, later in links if later in level)))


def steps(name: str, folder: Folder, reading: Reading) -> Iterator[Step]:
    record, versions = folder.records[name], Versions(reading, "decision")
    reading.skipped["supersessions by or of records that are not in the folder"] += sum(
        folder.find(one) is None for one in (*record.supersedes, *record.superseded_by)
    )
    reading.skipped[UNCLEAR_DATES] += record.has_unclear_date
    fields = reading.masker(_fields(record))
    earlier = _imported(record, versions, reading)
    replaced = [
        found for one in folder.before(name) if (found := _imported(folder.records[one], versions, reading))
    ]
    follows = [str(one.key) for one in replaced if earlier is None or earlier.id not in versions.later_ids(one)[1:]]

    is_out = bool(is_out_of_force(record.status) or folder.after(name))
    identity = _identity(record, versions, reading)
    key = versions.next_key(identity)
    if earlier is None:
        yield versions.version(identity, fields, follows, "", _identity(record, versions, reading.narrowed()))
    elif not is_out and _is_back_in_force(earlier, versions, folder, name):
        yield versions.version(identity, fields, follows, "")
    elif not follows and not _is_edited(earlier, fields, reading, is_out=is_out):
        key, is_out = str(earlier.key), is_out and not _is_anothers(earlier, reading)
        yield unchanged(earlier)
    elif earlier.successors or versions.is_overruled(earlier):
        reading.skipped[OVERRULED] += 1
        return
    else:
        edit = as_edit_of(earlier, fields)
        yield versions.version(identity, edit, [str(earlier.key), *follows], "")

    # A successor that is about to be imported will supersede it. Otherwise it must not stay as advice.
    awaited = [one for one in folder.after(name) if folder.records[one].path in reading.others]
    if is_out and not awaited:
        yield withdrawal(key, f"its status is {fields['meta']['status'] or 'superseded'}.")


def _is_back_in_force(earlier: Record, versions: Versions, folder: Folder, name: str) -> bool:
    """Whether the records that superseded it are still in its folder, and no longer do."""
    if not earlier.successors or versions.is_overruled(earlier):
        return False
    others = {str(record.path) for other, record in folder.records.items() if other != name}
    return all(one and file_of(one) in others for one in map(versions.get, earlier.successors))


def _fields(record: DecisionRecord) -> Fields:
    return {
        "text": f"{record.title}{caveat_of(record.status)}\n\n{record.decision}".strip(),
        "rationale": record.rationale or None,
        "rejected": record.rejected,
        "at": record.at,
        "meta": {"status": " ".join(record.status.split()), "number": number_of(record.path)},
    }


def _identity(record: DecisionRecord, versions: Versions, reading: Reading) -> str:
    """Its number and title, which outlast edits. Its words too, if another project's record has those."""
    masker = Masker(reading.masker.enabled, narrow=reading.masker.narrow)  # so as not to count its secrets twice
    name = identity_of(str(number_of(record.path)), masker(record.title))
    words = identity_of(masker(record.decision))
    other = versions.latest(name)
    if other is None or file_of(other) == str(record.path) or identity_of(other.text.partition("\n")[2]) == words:
        return name
    return name if is_moved(other) else f"{name}-{words}"


def _imported(record: DecisionRecord, versions: Versions, reading: Reading) -> Record | None:
    """Its latest version, by its file or else by its identity."""
    if records := versions.of_file(str(record.path)):
        return max(records, key=lambda one: one.position)
    found = versions.latest(_identity(record, versions, reading))
    return found and versions.last_edit(found)


def _is_anothers(earlier: Record, reading: Reading) -> bool:
    """Another project has a record in the same words, and only its own file can change or end it."""
    return file_of(earlier) != reading.name and not is_moved(earlier)


def _is_edited(earlier: Record, fields: Fields, reading: Reading, *, is_out: bool) -> bool:
    if _is_anothers(earlier, reading):
        return False
    was, now = (earlier.text, earlier.details["rationale"] or ""), (fields["text"], fields["rationale"] or "")
    was = Masker(reading.masker.enabled)(was)  # it may have been stored when less was masked
    if identity_of(*was) != identity_of(*now) or (is_retired_by_import(earlier) and not is_out):
        return True
    return earlier.status == "provisional" and fields["at"] not in (None, earlier.at)  # or a verdict would be lost
