"""What a gold set holds."""

import json
from hashlib import sha256
from typing import Self

from pydantic import Field, model_validator

from afterword.ledger.kinds.fields import Context, Model, Name, Text, Texts, Time
from afterword.retrieval.request import Budget, HitCount, Kinds, Where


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
