"""What replay gives back."""

from typing import Annotated

from pydantic import Field

from afterword.ledger.kinds.fields import Model
from afterword.workers.paired import Difference, Share

ONLY_WHAT_WAS_SHOWN = (
    "Only what was shown could be labelled. A record that the candidate alone brings earns it nothing,"
    " so the comparison favours the policy that made the receipts."
)
FITTED_TO_THEM = "The offer may have been fitted to these very receipts; those made since it are the fair test."

Counts = Annotated[dict[str, int], Field(description="How many, by cause.")]


class Moved(Model):
    """A labelled recall that the candidate orders better or worse."""

    receipt: str
    query: str
    difference: float


class Replayed(Model):
    live: str
    candidate: str
    receipts: int = Field(description="How many were run again.")
    skipped: Counts
    reproduced: int = Field(description="Those whose own policy gave the same hits in the same order.")
    not_reproduced: Counts
    changed: int = Field(description="Those where the candidate's hits differ from the live policy's.")
    difference: Difference = Field(description="Candidate less live, over the distinct queries with feedback.")
    never_shown: int = Field(description="Hits of the candidate in those recalls that nobody could label.")
    moved: tuple[Moved, ...] = Field(description="The worst loss first.")
    caveat: str = ONLY_WHAT_WAS_SHOWN


class VerdictChange(Model):
    record: str
    text: str
    sources: int
    live: str
    candidate: str


class Faults(Model):
    """Verdicts made on each record's earlier sources, held against its later ones."""

    favours_familiar: Share = Field(
        description="Where familiar sources and the rest disagreed: it sided with the familiar, and was wrong."
    )
    overlooks_failures: Share = Field(description="Of the records that went on to harm: it had favoured them.")
    settles_early: Share = Field(description="Of those in conflict: it gave a verdict that later sources reversed.")
    leaves_open: Share = Field(description="Of those that went on to help: it had not favoured them.")


class ReviewReplayed(Model):
    records: int = Field(description="Those with outcomes.")
    changes: tuple[VerdictChange, ...]
    held_out: int = Field(description="Those with enough sources to keep some back.")
    live: Faults
    candidate: Faults
