"""Which model extracts, and how to reach it. Nothing is sent anywhere unless the environment names both."""

import os
from typing import ClassVar, Self

from pydantic import Field, HttpUrl, SecretStr, ValidationError

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Model, explain

VERSION = 1  # of the instructions, the schema and the gate together


def extractor_version() -> str | None:
    """What every result is stamped with. None if extraction is not configured."""
    model, url = (os.environ.get(Settings.prefix + name, "").strip() for name in ("MODEL", "URL"))
    return f"{VERSION}+{model}" if model or url else None


class Settings(Model):
    """Each is read from the prefix and its name in capitals."""

    prefix: ClassVar[str] = "AFTERWORD_LLM_"

    url: HttpUrl
    model: str
    key: SecretStr = SecretStr("none")  # local servers need none, and the client insists on one
    context: int = Field(8192, ge=2048, description="Tokens, for the prompt and the reply together.")
    timeout: float = Field(120, gt=0, description="Seconds, for one request.")

    @classmethod
    def from_environment(cls, **chosen: str | None) -> Self:
        given = {
            name: chosen.get(name) or os.environ.get(cls.prefix + name.upper(), "").strip()
            for name in cls.model_fields
        }
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            name, _, fault = explain(error).partition(";")[0].partition(":")
            raise InvalidInput(f"{cls.prefix}{name.upper()}:{fault}") from None

    @property
    def reply_tokens(self) -> int:
        return min(self.context * 3 // 8, 16_000)
