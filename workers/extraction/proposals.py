"""What a model is asked to reply with."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.interpretations import Interpretation

Kind = Literal["decision", "lesson", "fact", "preference", "procedure", "cause", "capsule", "pattern"]


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)


class Alternative(_Reply):
    option: str
    reason: str | None = None


class Proposal(_Reply):
    # The quotes come first, so that a model writes its text with them in view.
    quotes: list[str]
    kind: Kind
    text: str
    rationale: str | None = None
    rejected: list[Alternative] | None = None
    trigger: str | None = None
    steps: list[str] | None = None
    effect: str | None = None
    because: str | None = None

    @property
    def details(self) -> dict[str, Any]:
        """The further fields that were filled in, and that its kind has."""
        schema = catalogue.INTERPRETATIONS[self.kind]
        fields = self.model_dump(exclude={"quotes", "kind", "text"}) | {
            "steps": [step for step in self.steps or () if step],
            "rejected": [(one.option, one.reason or None) for one in self.rejected or () if one.option],
        }
        return {name: value for name, value in fields.items() if value and name in schema.model_fields}

    @property
    def texts(self) -> list[str]:
        """All that would be stored of the model's own words."""
        details = self.details
        found = [self.text, *details.pop("steps", ())]
        found += [text for pair in details.pop("rejected", ()) for text in pair if text]
        return [*found, *details.values()]

    def content(self, **fields: Any) -> Interpretation:
        return catalogue.parse(catalogue.INTERPRETATIONS, self.kind, {"text": self.text, **self.details, **fields})


class Proposals(_Reply):
    proposals: list[Proposal]
