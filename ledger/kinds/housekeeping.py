"""What workers and admins append. The envelope holds their effect; the payload says why."""

from typing import Literal

from pydantic import Field

from afterword.ledger.kinds.fields import Content, Name, Text


class Alias(Content):
    """`subject` is another name for `same_as`."""

    kind: Literal["alias"] = Field("alias", exclude=True)
    subject: Name
    same_as: Name


class Closure(Content):
    """A session is over. A later observation in it opens it again."""

    kind: Literal["closure"] = Field("closure", exclude=True)
    session: Name


class Verdict(Content):
    """A review's conclusion about a version, or a person's ruling on it."""

    kind: Literal["verdict"] = Field("verdict", exclude=True)
    reason: Text


class Usage(Content):
    """How often records were shown, totalled from receipts."""

    kind: Literal["usage"] = Field("usage", exclude=True)


class Decay(Content):
    """Records go dormant."""

    kind: Literal["decay"] = Field("decay", exclude=True)
    reason: Text


class Erasure(Content):
    """Payloads are deleted."""

    kind: Literal["erasure"] = Field("erasure", exclude=True)
    reason: Text
