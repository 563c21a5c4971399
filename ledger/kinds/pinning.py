"""What is said about a rule or a suggestion. Each event is `about` that one record."""

from typing import Literal

from pydantic import Field

from afterword.ledger.kinds.fields import Content, Name, Text, Texts


class Pin(Content):
    """A person makes a record a rule."""

    kind: Literal["pin"] = Field("pin", exclude=True)
    reason: Text | None = None


class Unpin(Content):
    """A person makes a rule an ordinary record again."""

    kind: Literal["unpin"] = Field("unpin", exclude=True)
    reason: Text | None = None


class Acceptance(Content):
    """A person takes up a suggestion. In the envelope, `pinned` makes it a rule."""

    kind: Literal["acceptance"] = Field("acceptance", exclude=True)
    reason: Text | None = None


class Restatement(Content):
    """A person said a rule again. In the envelope, `inputs` is their turn."""

    kind: Literal["restatement"] = Field("restatement", exclude=True)


class Binding(Content):
    """A person has a rule enforced. In the envelope, `signal` is `ask` or `deny`, and none lifts the binding."""

    kind: Literal["binding"] = Field("binding", exclude=True)
    commands: Texts = ()
    files: Texts = ()
    own_words: bool = Field(
        False, description="They are what the rule's words forbade, and an edit can add to them."
    )


class Breach(Content):
    """A call went against a rule, in a session that had been shown it. The call itself is not kept."""

    kind: Literal["breach"] = Field("breach", exclude=True)
    session: Name
