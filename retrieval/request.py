"""The arguments of one recall."""

from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from afterword.ledger import limits
from afterword.ledger.kinds.catalogue import RECORDS, named
from afterword.ledger.kinds.conditions import Tests
from afterword.ledger.kinds.fields import Context, Listed, Model, Name, Time

Query = Annotated[str, StringConstraints(max_length=limits.QUERY)]
HitCount = Annotated[int, Field(ge=1, le=limits.HITS)]
Kinds = Annotated[tuple[str, ...], AfterValidator(partial(named, known=RECORDS)), Listed]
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
