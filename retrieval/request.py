"""The arguments of one recall."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from afterword.ledger import limits
from afterword.ledger.kinds.catalogue import RECORDS
from afterword.ledger.kinds.conditions import Tests
from afterword.ledger.kinds.fields import Context, Listed, Model, Name, Time


def _known_kind(kind: str) -> str:
    if kind.lower() not in RECORDS:
        raise ValueError(f"{kind!r:.40} is not one of {', '.join(RECORDS)}")
    return kind.lower()


Query = Annotated[str, StringConstraints(max_length=limits.QUERY)]
HitCount = Annotated[int, Field(ge=1, le=limits.HITS)]
Kinds = Annotated[tuple[Annotated[str, AfterValidator(_known_kind)], ...], Listed]
Budget = Annotated[int, Field(ge=1, le=limits.COUNT)]


class Request(Model):
    """With a position and a policy, this is all that decides a recall's hits."""

    query: Query
    at: Time = Field(description='The query\'s "now".')
    k: HitCount = 10
    session: Name | None = None
    context: Context = Field(default_factory=dict)
    kinds: Kinds = ()
    where: Tests = Field(default_factory=dict)
    budget: Budget | None = None
    dormant: bool = False
