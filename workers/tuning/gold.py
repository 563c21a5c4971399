"""Gold sets: queries with the records that they should bring, how they are kept, and how they fared."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Literal, Self

from pydantic import Field, model_validator

from afterword.ledger.errors import InvalidInput, NotFound
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.fields import Context, Model, Name, Text, Texts, Time
from afterword.ledger.kinds.policies import GoldSet
from afterword.projections import lineage
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.results import Budget, HitCount, Kinds, Where
from afterword.retrieval.text.equivalence import folded

_IN_USE = "kept"  # in its envelope, which tells a set that was erased from one that was dropped


class GoldQuery(Model):
    query: Text
    expect: Texts = Field((), description="For each record: its id, its key, or words that its text holds.")
    abstain: bool = Field(False, description="Nothing should come back.")
    stratum: Name = "all"
    plain_fact: bool | None = Field(None, description="Default: it expects one fact, preference or message.")
    note: Text | None = Field(None, description="For people; it changes nothing.")

    # As for `recall`.
    k: HitCount = 10
    at: Time | None = None
    session: Name | None = None
    context: Context = Field(default_factory=dict)
    kinds: Kinds = ()
    where: Where = Field(default_factory=dict)
    budget: Budget | None = None

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if bool(self.expect) == self.abstain:
            raise ValueError("give either `expect` or `abstain`")
        return self

    @property
    def id(self) -> str:
        """The same while it asks the same, so that a tidied file is still compared with the previous run."""
        asked = self.model_dump(mode="json", exclude={"stratum", "note"}, exclude_defaults=True)
        return sha256(json.dumps(asked | {"expect": sorted(self.expect)}, sort_keys=True).encode()).hexdigest()[:16]


# By expectation, the records of which any one will do.
Expected = dict[str, list[Entry]]


def locate(view: View, queries: Iterable[GoldQuery]) -> Expected:
    named = {expectation: _named(view, expectation) for query in queries for expectation in query.expect}
    found = {expectation: _current(view, entry) for expectation, entry in named.items() if entry}
    return found | _holding(view, [expectation for expectation in named if expectation not in found])


def _named(view: View, expectation: str) -> Entry | None:
    with suppress(NotFound):
        return view.find(expectation)
    return view.with_key(expectation.strip())


def _current(view: View, entry: Entry) -> list[Entry]:
    """A record that was named is met by the versions that stand in its place."""
    return [one for one in lineage.later(view.entry, [entry]) if not one.state.successors]


def _holding(view: View, phrases: list[str]) -> Expected:
    """In a record's own text: an option that a decision rejected does not meet a query for that option."""
    found: Expected = {phrase: [] for phrase in phrases}
    wanted = {phrase: folded(phrase) for phrase in phrases}
    for entry in view.scan() if phrases else ():
        text = folded(entry.payload.get("text", "")) if entry.kind in RECORDS else ""
        for phrase, words in wanted.items():
            if _is_in(words, text):
                found[phrase].append(entry)
    return found


def _is_in(words: str, text: str) -> bool:
    """As whole words, so that "30 s" is not in "130 s"."""
    return words in text and bool(re.search(rf"(?<![0-9a-z]){re.escape(words)}(?![0-9a-z])", text))


def expecting(view: View, going: Mapping[int, Entry]) -> list[Entry]:
    """The gold sets, old versions too, that expect words which only these records hold.

    One that was kept before they were written has no link to them.
    """
    sets = [one for one in view.select(kinds=["gold"]) if one.position not in going]
    records = (one for one in going.values() if one.kind in RECORDS)
    text = "\n".join(folded(one.payload.get("text", "")) for one in records) if sets else ""

    def expected_by(gold: Entry) -> set[str]:
        return {one for query in gold.payload.get("queries", ()) for one in query.get("expect", ())}

    quoted = [one for one in set[str]().union(*map(expected_by, sets)) if _is_in(folded(one), text)]
    holders = _holding(view, [one for one in quoted if not _named(view, one)])
    lost = {phrase for phrase, found in holders.items() if all(one.position in going for one in found)}
    return [one for one in sets if lost & expected_by(one)]


def keep(tx: Transaction, author: Author, name: str, queries: Sequence[GoldQuery], expected: Expected) -> Entry:
    """It links to the records that it expects, for it may quote them, and erasure follows links."""
    content = GoldSet(source=name, queries=[one.model_dump(mode="json", exclude_defaults=True) for one in queries])
    quoted = sorted({entry.position for entries in expected.values() for entry in entries if entry.body})
    return tx.append(author, content, inputs=tuple(quoted), signal=_IN_USE if queries else None, method="gold/1")


def kept(view: View) -> list[Entry]:
    """The latest of each name. One that expected records and was erased stays until it is replaced or dropped."""
    latest = {entry.event.source: entry for entry in view.select(kinds=["gold"])}
    return [
        entry
        for entry in latest.values()
        if entry.event.inputs or entry.event.signal or entry.payload.get("queries")
    ]


Grade = Literal["present", "partial", "absent", "abstained", "answered"]


class Miss(Model):
    expected: str
    record: str | None = None
    stage: str = Field(
        description="`store` if it is not there at all, or else the stage of recall that dropped it."
    )
    reason: str


class Fabrication(Model):
    record: str
    text: str
    reason: str


class Graded(Model):
    """One query. It is `abstained` or `answered` if nothing should have come back."""

    id: str
    query: str
    stratum: str
    grade: Grade
    found: tuple[str, ...] = Field((), description="The expectations that were met.")
    plain_fact: bool = False
    misses: tuple[Miss, ...] = ()
    fabrications: tuple[Fabrication, ...] = ()


class Stratum(Model):
    name: str
    queries: int
    present: int
    partial: int
    absent: int
    fabricating: int
    completeness: float | None = Field(description="The mean share of a query's records that came back.")


class Evaluation(Model):
    scope: str
    at: datetime
    position: int
    policy: str
    completeness: float | None = Field(description="None if no query expects a record.")
    fabrication: float = Field(description="The share of queries with an unsound claim or an unwanted answer.")
    stability: float | None = Field(description="The share of the previous run's plain facts that still come back.")
    lost: tuple[str, ...] = Field(description="The queries for those that no longer do.")
    strata: tuple[Stratum, ...]
    stages: dict[str, int] = Field(description="Misses, by the stage at fault.")
    queries: tuple[Graded, ...]

    def failures(
        self, min_completeness: float = 0.8, max_fabrication: float = 0, min_stability: float = 1
    ) -> dict[str, str]:
        """By measure, each bar that it does not meet."""
        if any(map(math.isnan, (min_completeness, max_fabrication, min_stability))):
            raise InvalidInput("a bar must be a number from 0 to 1, not nan")
        found = {}
        if self.completeness is not None and self.completeness < min_completeness:
            found["completeness"] = f"{self.completeness:.1%} is below {min_completeness:.1%}"
        if self.fabrication > max_fabrication:
            found["fabrication"] = f"{self.fabrication:.1%} is above {max_fabrication:.1%}"
        if self.stability is not None and self.stability < min_stability:
            found["stability"] = f"{self.stability:.1%} is below {min_stability:.1%}"
        return found


def stratum_of(name: str, graded: Sequence[Graded]) -> Stratum:
    grades = Counter(one.grade for one in graded)
    shares = [len(one.found) / expected for one in graded if (expected := len(one.found) + len(one.misses))]
    return Stratum(
        name=name,
        queries=len(graded),
        present=grades["present"],
        partial=grades["partial"],
        absent=grades["absent"],
        fabricating=sum(bool(one.fabrications) for one in graded),
        completeness=round(sum(shares) / len(shares), 9) if shares else None,
    )


def strata_of(graded: Sequence[Graded]) -> tuple[Stratum, ...]:
    names = dict.fromkeys(one.stratum for one in graded)
    return tuple(stratum_of(name, [one for one in graded if one.stratum == name]) for name in names)
