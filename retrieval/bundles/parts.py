"""The parts of a bundle, as callers see them."""

from typing import Literal

from pydantic import Field

from afterword.ledger.kinds.conditions import Condition
from afterword.ledger.kinds.fields import Model
from afterword.projections.records import Record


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


class Member(Record):
    """A record in another's bundle."""

    caveats: Caveats = Field(default_factory=Caveats)


class DomainRecord(Model):
    """Outcomes in one domain, counted by independent source."""

    domain: str | None = Field(description="From the outcomes' context. None for those that name none.")
    helped: int = 0
    harmed: int = 0
    self_helped: int = 0
    self_harmed: int = 0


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


class Bundled(Record):
    """A record with its bundle: all that a prompt needs of a hit."""

    bundle: Bundle = Field(default_factory=Bundle)


PARTS = ("episodes", "lessons", "facts", "causes", "evidence")
