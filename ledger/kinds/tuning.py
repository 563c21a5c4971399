"""Changes to how recall ranks, and the gold sets that guard them."""

from typing import Literal

from pydantic import Field

from afterword.ledger.kinds.fields import Content, Meta, Name, Text


class Offer(Content):
    """A candidate policy has won on later receipts. It changes nothing until it is promoted."""

    kind: Literal["offer"] = Field("offer", exclude=True)
    reason: Text
    policy: Meta
    against: Name = Field(description="The version that it beat.")
    difference: Meta
    gold_sets: int


class PolicyChange(Content):
    """Each one states all the settings, so the latest alone says what is live."""

    kind: Literal["policy"] = Field("policy", exclude=True)
    reason: Text
    policy: Meta | None = Field(None, description="None stands for the release's default.")
    automatic: bool = Field(False, description="The scope has opted in: the night promotes its own offers.")
    back_to: int | None = Field(None, description="The change that an undo returns to; 0 is the start.")


class GoldSet(Content):
    """Replaces any earlier set of the same name, which is its `source`. With no queries, it drops that set."""

    kind: Literal["gold"] = Field("gold", exclude=True)
    source: Name
    queries: tuple[Meta, ...] = ()
