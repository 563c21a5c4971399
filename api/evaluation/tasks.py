"""A held-out task, and an answer to it."""

from pydantic import Field

from afterword.ledger.kinds.fields import Context, Meta, Model, Name, Text, Texts, Time


class Task(Model):
    id: Name
    prompt: Text
    track: Name = "all"
    query: Text | None = Field(None, description="What to recall with. Default: the prompt.")
    context: Context = Field(default_factory=dict)
    at: Time | None = Field(None, description='The task\'s "now". Default: when the study began.')
    evidence: Name | None = Field(
        None, description="The id or key of the record that matters. Default: the best hit."
    )

    # The agent never sees these.
    reference: Text | None = Field(None, description="What a good answer says.")
    rejected: Texts = Field((), description="Options that were considered and turned down.")
    meta: Meta = Field(default_factory=dict, description="Anything that your own check needs.")


class Answer(Model):
    text: str = Field(description="Without citation tags, which would tell a judge that it had memory.")
    original: str
    shown: int = 0
    cited: int = 0
    rejected: tuple[str, ...] = Field((), description="The options that the recalled decisions turned down.")
    seen_before: bool = False
