"""The memory that a hook works on, and the options that name it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from afterword.hooks.clients import CLIENTS, DEFAULT, Client
from afterword.ledger.errors import InvalidInput
from afterword.ledger.locations import default_location

if TYPE_CHECKING:
    from afterword.memory import Memory


class Target(NamedTuple):
    """A hook's options."""

    store: str | None = None
    scope: str | None = None
    actor: str = DEFAULT
    client: str | None = None
    capture: str | None = None  # the command by which the person lets their own model read their turns

    @property
    def location(self) -> str:
        return default_location() if self.store is None else self.store

    @property
    def agent(self) -> Client:
        if found := CLIENTS.get(self.client or DEFAULT):
            return found
        raise InvalidInput(f"client: expected one of {', '.join(CLIENTS)}, not {self.client!r:.40}")

    def open(self, *, for_transcripts: bool = False) -> "Memory":
        """All else that comes this way is a model's own account. A transcript says truly who spoke."""
        from afterword.memory import Memory

        memory = Memory.open(self.location, scope=self.scope, actor=self.actor)
        return memory if for_transcripts else memory.acting(trusted_with_outcomes=False)

    def options(self) -> list[str]:
        return [word for name, value in self._asdict().items() if value for word in (f"--{name}", value)]


def split_options(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The options that name a target, wherever they stand, and the other words."""
    options, words, waiting = {}, [], list(arguments)
    while waiting:
        word = waiting.pop(0)
        name, equals, value = word.removeprefix("--").partition("=")
        if word.startswith("--") and name in Target._fields and (equals or waiting):
            options[name] = value if equals else waiting.pop(0)
        elif word not in ("-v", "--verbose"):
            words.append(word)
    return options, words
