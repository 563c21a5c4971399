"""The memory that a hook works on."""

from typing import TYPE_CHECKING, NamedTuple

from afterword.ledger.locations import default_location

if TYPE_CHECKING:
    from afterword.memory import Memory

ACTOR = "claude-code"


class Target(NamedTuple):
    store: str | None = None
    scope: str | None = None
    actor: str = ACTOR

    @property
    def location(self) -> str:
        return default_location() if self.store is None else self.store

    def open(self) -> "Memory":
        from afterword.memory import Memory

        # All that comes this way is a model's own account.
        return Memory.open(self.location, scope=self.scope, actor=self.actor).acting(trusted_with_outcomes=False)

    def options(self) -> list[str]:
        return [word for name, value in self._asdict().items() if value for word in (f"--{name}", value)]
