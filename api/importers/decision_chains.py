"""A folder of decision records as version chains: a record that supersedes another is its next version."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from afterword.conversations import Fields
from afterword.importers import decision_records, markdown
from afterword.importers.dates import UNCLEAR_DATES
from afterword.importers.decision_records import DecisionRecord, number_of
from afterword.importers.files import MARKDOWN, unpacked
from afterword.importers.reading import Reading
from afterword.importers.versions import (
    OVERRULED,
    Versions,
    as_edit_of,
    file_of,
    identity_of,
    is_moved,
    is_retired_by_import,
    unchanged,
    withdrawal,
)
from afterword.masking import Masker
from afterword.projections.intake import Step
from afterword.projections.records import Record

_UNDECIDED = re.compile(r"\W*(proposed|pending|draft|open|in review|under review)", re.IGNORECASE)
_OUT_OF_FORCE = re.compile(
    r"[\W\d]*(?:accepted[\W\d]*)?"
    r"(rejected|declined|deprecated|obsolete|withdrawn|abandoned|retired|super[sc]e+ded|replaced)",
    re.IGNORECASE,
)


class Folder:
    """The decision records that lie together, and which supersedes which. Either side may declare it."""

    def __init__(self, path: Path) -> None:
        self.records: dict[str, DecisionRecord] = {}
        for file in sorted(path.iterdir()):
            if (plain := unpacked(file)).suffix.lower() in MARKDOWN:
                # Reported when that file's own turn comes.
                with suppress(OSError, UnicodeError, EOFError, zlib.error):
                    with (open if file == plain else gzip.open)(file, "rt", encoding="utf-8-sig") as text:
                        document = markdown.parse(text.read())
                    if decision_records.recognises(plain, document):
                        self.records[file.name] = decision_records.read(file, document)

    @cached_property
    def _links(self) -> set[tuple[str, str]]:
        """Pairs of earlier and later. Of a circle, the link that would close it is left out."""
        links: set[tuple[str, str]] = set()
        for name, record in self.records.items():
            never_in_force = _UNDECIDED.match(record.status) or record.status.lower().startswith("rejected")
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
    found, waiting = {name}, [name]
    while waiting:
        current = waiting.pop()
        new = {earlier for earlier, later in links if later == current} - found
        found |= new
        waiting += new
    return found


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
    follows = [str(one.key) for one in replaced if earlier is None or not _descends(earlier, one, versions)]

    identity = _identity(record, versions, reading)
    key = versions.next_key(identity)
    if earlier is None:
        yield versions.version(identity, fields, follows, "")
    elif not follows and not _is_edited(earlier, fields, reading):
        key = str(earlier.key)
        yield unchanged(earlier)
    elif earlier.successors or versions.is_overruled(earlier):
        reading.skipped[OVERRULED] += 1
        return
    else:
        edit = as_edit_of(earlier, fields)
        yield versions.version(identity, edit, [str(earlier.key), *follows], "")

    # A successor that is about to be imported will supersede it. Otherwise it must not stay as advice.
    awaited = [one for one in folder.after(name) if folder.records[one].path in reading.others]
    if (_OUT_OF_FORCE.match(record.status) or folder.after(name)) and not awaited:
        yield withdrawal(key, f"its status is {record.status or 'superseded'}.")


def _fields(record: DecisionRecord) -> Fields:
    undecided = _UNDECIDED.match(record.status)
    caveat = f" ({undecided[1].lower()}, not yet accepted)" if undecided else ""
    return {
        "text": f"{record.title}{caveat}\n\n{record.decision}".strip(),
        "rationale": record.rationale or None,
        "rejected": record.rejected,
        "at": record.at,
        "meta": {"status": record.status, "number": number_of(record.path)},
    }


def _identity(record: DecisionRecord, versions: Versions, reading: Reading) -> str:
    """Its number and title, which outlast edits. Its words too, if another project's record has those."""
    masker = Masker(reading.masker.enabled)  # so as not to count its secrets twice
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


def _descends(record: Record, ancestor: Record, versions: Versions) -> bool:
    later = filter(None, map(versions.get, ancestor.successors))
    return any(one.id == record.id or _descends(record, one, versions) for one in later)


def _is_edited(earlier: Record, fields: Fields, reading: Reading) -> bool:
    if file_of(earlier) != reading.name and not is_moved(earlier):
        return False  # another project has a record in the same words
    was, now = (earlier.text, earlier.details["rationale"] or ""), (fields["text"], fields["rationale"] or "")
    is_back = is_retired_by_import(earlier) and earlier.meta["status"] != fields["meta"]["status"]
    return identity_of(*was) != identity_of(*now) or (is_back and not _OUT_OF_FORCE.match(fields["meta"]["status"]))
