"""What a recall is asked, and what it gives back. Light to import: no NumPy."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from typing import Annotated, Literal, get_args, overload

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, StringConstraints

from afterword.ledger import limits
from afterword.ledger.kinds.catalogue import RECORDS, named
from afterword.ledger.kinds.conditions import Condition, Operator
from afterword.ledger.kinds.fields import Context, Listed, Model, Name, PlainJson, Value
from afterword.ledger.private import without_private
from afterword.ledger.times import parse_time
from afterword.projections.records import Record
from afterword.projections.state import Status


def _times_as_text(where: object) -> object:
    """A receipt keeps its filters as JSON, so a bound on `at` that is a date is spelt out."""
    if not isinstance(where, Mapping) or not isinstance(bounds := where.get("at"), Mapping):
        return where
    return {
        **where,
        "at": {sign: one.isoformat() if isinstance(one, date) else one for sign, one in bounds.items()},
    }


def _known_signs(test: object) -> object:
    if isinstance(test, Mapping):
        if not test or not test.keys() <= set(get_args(Operator)):
            raise ValueError(f"the signs are {', '.join(get_args(Operator))}")
        if any(isinstance(bound, list | tuple) for sign, bound in test.items() if sign != "!="):
            raise ValueError("of the signs, only != takes a list")
    return test


_Masked = AfterValidator(without_private)  # since a receipt keeps it
_Filter = Annotated[Value | list[Value] | dict[Operator, Value | list[Value]], BeforeValidator(_known_signs)]
Where = Annotated[dict[Name, _Filter], PlainJson, BeforeValidator(_times_as_text), _Masked]
Query = Annotated[str, StringConstraints(max_length=limits.QUERY), _Masked]
HitCount = Annotated[int, Field(ge=1, le=limits.HITS)]
Kinds = Annotated[tuple[str, ...], AfterValidator(partial(named, known=RECORDS)), Listed]
Budget = Annotated[int, Field(ge=1, le=limits.COUNT)]
Floor = Annotated[float, Field(ge=0, le=1)]
# Its offset says when the caller's days begin.
LocalTime = Annotated[datetime, BeforeValidator(partial(parse_time, keep_offset=True))]


class Request(Model):
    """With a position and a policy, this is all that decides a recall's hits."""

    query: Query
    at: LocalTime = Field(description='The query\'s "now".')
    k: HitCount = 10
    session: Name | None = None
    context: Annotated[Context, _Masked] = Field(default_factory=dict)
    kinds: Kinds = ()
    where: Where = Field(default_factory=dict)
    budget: Budget | None = None
    dormant: bool = False
    floor: Floor | None = Field(None, description="The similarity that is enough, in place of the policy's.")


class CheckedCondition(Condition):
    """A condition, and how the query's context fares against it."""

    origin: Literal["condition", "precondition", "verdict"]
    fit: Literal["met", "unmet", "unknown"]


class Caveats(Model):
    """What must be said whenever a record is shown, beside its status."""

    conditions: tuple[CheckedCondition, ...] = ()
    defeaters: tuple[str, ...] = Field((), description="Its own, then those added since.")
    contradictions: tuple["Member", ...] = Field((), description="Whichever side declared the conflict.")
    replacements: tuple["Member", ...] = Field((), description="What stands in place of corrected evidence.")
    later: tuple["Member", ...] = Field((), description="Later statements that may have changed it, oldest first.")

    def members(self) -> list["Member"]:
        return [*self.contradictions, *self.replacements, *self.later]


class Member(Record):
    """A record in another's bundle."""

    caveats: Caveats = Field(default_factory=Caveats)


class DomainRecord(Model):
    """Outcomes in one domain. Judgments of the record are counted by independent source, and tasks one by one."""

    domain: str | None = Field(description="From the outcomes' context. None for those that name none.")
    helped: int = 0
    harmed: int = 0
    self_helped: int = 0
    self_harmed: int = 0
    measured_helped: int = Field(0, description="Of `helped`, against a baseline. The rest are only reported.")
    measured_harmed: int = 0
    followed: int = Field(0, description="Tasks in which it had a part, whose result is not its effect.")
    succeeded: int = Field(0, description="Of those tasks.")
    self_followed: int = Field(0, description="The same, by a model's own word.")
    self_succeeded: int = 0

    def in_words(self) -> str:
        judged = {
            "measured to help": self.measured_helped,
            "measured to harm": self.measured_harmed,
            "reported as helping": self.helped - self.measured_helped,
            "reported as harming": self.harmed - self.measured_harmed,
            "self-reported as helping": self.self_helped,
            "self-reported as harming": self.self_harmed,
        }
        tasks = {"": (self.followed, self.succeeded), "by its own word ": (self.self_followed, self.self_succeeded)}
        said = [f"{words} {count}x" for words, count in judged.items() if count]
        said += [f"{whose}followed {n}x (the task succeeded in {won})" for whose, (n, won) in tasks.items() if n]
        return ", ".join(said)


class Bundle(Caveats):
    """It never holds a record that is withdrawn, superseded, erased or out of the session's reach."""

    episodes: tuple["Member", ...] = Field((), description="The latest, the first and the latest failure.")
    lessons: tuple["Member", ...] = Field((), description="Drawn from those episodes, or rested on.")
    facts: tuple["Member", ...] = ()
    causes: tuple["Member", ...] = ()
    evidence: tuple["Member", ...] = Field((), description="Whatever else it rests on.")
    more: dict[str, int] = Field(default_factory=dict, description="How many more each of those five has.")
    track_record: tuple[DomainRecord, ...] = ()
    earlier_track_record: tuple[DomainRecord, ...] = Field((), description="Of the versions that it replaced.")
    noted: dict[str, tuple[str, ...]] = Field(
        default_factory=dict, description="By episode id, the lessons that it notes and no record has taken over."
    )

    def members(self) -> list["Member"]:
        """Every other record that it holds."""
        related = (*self.episodes, *self.lessons, *self.facts, *self.causes, *self.evidence)
        return [*super().members(), *related, *(one for member in related for one in member.caveats.members())]


class Bundled(Record):
    """A record with its bundle: all that a prompt needs of a hit."""

    bundle: Bundle = Field(default_factory=Bundle)


PARTS = ("episodes", "lessons", "facts", "causes", "evidence")


Seconds = Annotated[timedelta, PlainSerializer(timedelta.total_seconds, return_type=float, when_used="json")]


class Breakdown(Model):
    """A score is `relevance` times each of the `factors`."""

    relevance: float = Field(description="The sum of the `parts`, bent near zero so as to stay above it.")
    similarity: float
    parts: dict[str, float] = Field(description="What each feature added.")
    factors: dict[str, float] = Field(description="Those that are not 1.")


class Hit(Bundled):
    """A record that a recall found."""

    score: float
    confidence: float = Field(description="From outcomes alone, that it will help: 0.5 when untried.")
    reasons: tuple[str, ...]
    age: Seconds = Field(description="In JSON, a number of seconds.")
    breakdown: Breakdown
    fit: tuple[CheckedCondition, ...] = Field((), description="Its conditions, each met, unmet or unknown.")
    matched: str | None = Field(None, description="The other version, statement or episode that led to it.")
    copies: int = Field(0, description="At least so many other messages say the same, word for word.")


class Recalled(Model):
    """A sequence of hits, best first. Empty if nothing is relevant."""

    hits: tuple[Hit, ...]
    receipt: str = Field(description="The id of the receipt.")
    query: str
    at: datetime
    session: str | None = None
    position: int
    budget: int | None = None
    left_out: int = Field(0, description="Relevant records for which the budget had no room.")
    rules_first: bool = Field(False, description="Whether the hits open with the rules, which take one line each.")
    rules_left_out: int = Field(0, description="How many of `left_out` are rules. The prompt says so too.")
    more: int = Field(0, description="For a list or a count: at least so many more match, beyond `k`.")
    pending: int = Field(0, description="Records that were searched by keyword alone, not being embedded yet.")
    notice: str | None = Field(None, description="For the user, if the scope is not searched in the usual way.")

    def prompt(self) -> str:
        """The hits as one block for a model, within the budget, with tags to cite. Empty if none was found."""
        from afterword.retrieval.prompts.lines import Moment
        from afterword.retrieval.prompts.packing import pack

        return pack(
            self.hits,
            self.budget,
            left_out=self.left_out,
            rules=self.rules_first,
            rules_left_out=self.rules_left_out,
            more=self.more,
            moment=Moment(self.at, self.session),
        ).text

    def __iter__(self) -> Iterator[Hit]:  # type: ignore[override]
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    @overload
    def __getitem__(self, place: int) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> tuple[Hit, ...]: ...
    def __getitem__(self, place: int | slice) -> Hit | tuple[Hit, ...]:
        return self.hits[place]

    def __contains__(self, record: object) -> bool:
        wanted = getattr(record, "id", record)
        return any(wanted in (hit.id, hit.short_id) for hit in self.hits)


Sequence.register(Recalled)

Part = Literal["rule", "profile", "record", "conversation"]
Span = tuple[int, int]


class Prepared(Recalled):
    """What `prepare` gives. Its hits are all that its prompt holds: the rules, the profile, then the rest."""

    text: str = Field(description="The prompt.")

    def prompt(self) -> str:
        """One block for the model's instructions, within the budget."""
        return self.text


class Statement(Model):
    """One thing that a person has said of themselves, or a fact or preference on record about them."""

    text: str
    topic: str
    weight: float = Field(description="From 0 to 1: how much harm it would do to forget it.")
    at: datetime
    valid_until: datetime | None = Field(None, description='The record\'s own, or the end of its "this week".')
    record: str
    status: Status
    evidence: tuple[str, ...] = Field(description="The ids of the messages or other records that it rests on.")
    earlier: tuple["Statement", ...] = Field((), description="Those that it may have changed, newest first.")


class Citations(Model):
    """What an output cited."""

    receipt: str
    cited: tuple[str, ...] = Field(
        description="The ids of the records that it cited, in order. Each counts as used."
    )
    not_shown: tuple[str, ...] = Field(description="The ids of real records that this prompt did not hold.")
    invented: tuple[str, ...] = Field(description="What its tags gave as ids, and no record has.")


Stage = Literal[
    "status", "reach", "filter", "pending", "candidates", "floor", "relevance", "standing", "diversity",
    "passed over", "budget", "trial", "shown",
]  # fmt: skip


class Explanation(Model):
    record: str
    stage: Stage = Field(description="The one that dropped it, or `shown`.")
    reason: str
    numbers: dict[str, float] = Field(default_factory=dict)
    parts: dict[str, float] = Field(default_factory=dict, description="What each feature adds to relevance.")
    factors: dict[str, float] = Field(default_factory=dict, description="Its standing.")


class Indexed(Model):
    """How far a scope can be searched."""

    position: int
    records: int
    passages: int
    model: str


class Reminder(Model):
    text: str = Field(description="Ready for a model. Empty if no lesson bears on the step.")
    shown: tuple[str, ...] = Field((), description="The ids of the lessons in it.")
    broken: tuple[str, ...] = Field((), description="The ids of the rules that the step goes against.")
    decision: Literal["ask", "deny"] | None = Field(None, description="What a binding rule says of the step.")
    reason: str | None = Field(None, description="For the decision.")
    receipt: str | None = None
