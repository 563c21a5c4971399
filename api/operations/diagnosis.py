"""What the doctor reports. It is apart from the checks, which are slow to import."""

from typing import Literal

from pydantic import Field

from afterword.ledger.kinds.fields import Model


class Finding(Model):
    check: str
    level: Literal["ok", "note", "warning"]
    summary: str
    advice: str | None = None
    records: tuple[str, ...] = Field((), description="The ids of the records that it concerns.")
    numbers: dict[str, float] = Field(default_factory=dict)


class Diagnosis(Model):
    scope: str
    position: int
    ok: bool = Field(description="No finding is a warning.")
    findings: tuple[Finding, ...]

    def plus(self, *findings: Finding) -> "Diagnosis":
        every = (*self.findings, *findings)
        return self.model_copy(update={"findings": every, "ok": all(one.level != "warning" for one in every)})
