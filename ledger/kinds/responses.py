"""What callers say about an earlier event."""

from typing import Annotated, Literal

from pydantic import Field

from afterword.ledger.kinds.fields import Content, ReceiptId, Text, Texts, spelt

Signal = Annotated[Literal["used", "ignored", "accepted", "rejected", "helped", "harmed"], spelt()]
OUTCOME_SCORES = {"helped": 1.0, "harmed": -1.0}


class Feedback(Content):
    """A reaction to a record, or an outcome of following it."""

    kind: Literal["feedback"] = Field("feedback", exclude=True)
    signal: Signal
    receipt: ReceiptId | None = Field(None, description="The recall that showed the record.")
    note: Text | None = Field(None, description="What happened. With an outcome, it adds an episode.")
    task: Text | None = Field(None, description="What was being attempted.")
    worked: Texts = ()
    failed: Texts = ()
    root_cause: Text | None = None


class Correction(Content):
    """A record or a piece of feedback was wrong."""

    kind: Literal["correction"] = Field("correction", exclude=True)
    reason: Text


class Withdrawal(Content):
    """Advice is retired, though it was not wrong."""

    kind: Literal["withdrawal"] = Field("withdrawal", exclude=True)
    reason: Text


class Defeater(Content):
    """A reason to doubt a record, found after it was written."""

    kind: Literal["defeater"] = Field("defeater", exclude=True)
    text: Text
