"""The shapes of what a language model is asked, and of its answers."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator, model_validator

from afterword.ledger.kinds import catalogue
from afterword.ledger.kinds.fields import Model
from afterword.ledger.kinds.interpretations import Interpretation
from afterword.ledger.times import parse_time

MOST_TURNS = 500  # in one request

Kind = Literal["decision", "lesson", "fact", "preference", "procedure", "cause", "capsule", "pattern"]
Finding = Literal["stated", "doubtful", "unfounded", "trivial"]


class UnreadTurns(Model):
    """What a language model is to read next. It has no turns if all have been read."""

    turns: tuple[str, ...] = Field(description="The ids of a person's turns, which the material numbers from 1.")
    material: str = Field(description="The rules so far, and each turn with the step before it.")


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)


class Alternative(_Reply):
    option: str
    reason: str | None = None


class Quoted(_Reply):
    # The quotes come first, so that a model writes its text with them in view.
    quotes: list[str]
    text: str = Field(min_length=1)
    replaces: str | None = Field(None, description="The text of what is held now, and is changed by this.")

    @property
    def texts(self) -> list[str]:
        """All that would be stored of the model's own words."""
        return [self.text]


class RuleProposal(Quoted):
    """A rule that a person's turn seems to give."""

    turn: int | None = Field(None, description="The number of the turn that is quoted.")
    sure: bool = False
    personal: bool = Field(False, description="Whether it is about this person, and would be wrong for a teammate.")
    restates: str | None = Field(None, description="The text of the rule that it says again.")


class Proposal(Quoted):
    kind: Kind
    valid_until: str | None = None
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
        fields = self.model_dump(include={"rationale", "trigger", "effect", "because"}) | {
            "steps": [step for step in self.steps or () if step],
            "rejected": [(one.option, one.reason or None) for one in self.rejected or () if one.option],
        }
        return {name: value for name, value in sorted(fields.items()) if value and name in schema.model_fields}

    @property
    def texts(self) -> list[str]:
        details = self.details
        found = [self.text, *details.pop("steps", ())]
        found += [text for pair in details.pop("rejected", ()) for text in pair if text]
        return [*found, *details.values()]

    @property
    def end(self) -> datetime | None:
        """The end of its last day. None too if the model wrote something that is no date."""
        try:
            return parse_time(self.valid_until, day_end=True) if self.valid_until else None
        except ValueError:
            return None

    def content(self, **fields: Any) -> Interpretation:
        ours = {"text": self.text, **self.details, **({"valid_until": self.end} if self.end else {})}
        return catalogue.parse(catalogue.INTERPRETATIONS, self.kind, ours | fields)


class Check(_Reply):
    claim: int
    narrates: bool = False  # asked apart from the finding, since a mere report of what was said is also "stated"
    finding: Finding
    replaces: bool | None = None

    @property
    def verdict(self) -> Finding | Literal["mere transcript"]:
        return "mere transcript" if self.narrates else self.finding


def _or_none(value: object, validate: Any) -> object:
    try:
        return validate(value)
    except ValidationError:
        return None


_Item = TypeVar("_Item", bound=_Reply)


class Proposals(_Reply, Generic[_Item]):
    """An item of another shape is None, so that it does not fail the rest."""

    proposals: list[Annotated[_Item, WrapValidator(_or_none)]]

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_list(cls, value: object) -> object:
        return {"proposals": value} if isinstance(value, list) else value


class Checks(_Reply):
    checks: list[Annotated[Check, WrapValidator(_or_none)]]
