"""One run of `afterword hook`. Whatever goes wrong is noted for `doctor`, and the client carries on."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from afterword.hooks import failures
from afterword.hooks.answers import answer
from afterword.hooks.clients import DEFAULT
from afterword.hooks.events import Answer, Event
from afterword.hooks.target import Target, split_options
from afterword.ledger.errors import InvalidInput, StoreError

_T = TypeVar("_T")
_INPUT_SECONDS = 3
_FOR_PEOPLE = {"install", "uninstall", "--help", "-h"}


def is_hook_call(arguments: Sequence[str]) -> bool:
    """Also true of one that is garbled, as `--scope $UNSET hook` is."""
    words = split_options(arguments)[1]
    if _FOR_PEOPLE.intersection(words) or (sys.stdin is not None and sys.stdin.isatty()):
        return False
    return not words or words[0] == "hook" or (words[0].startswith("-") and "hook" in words)


def run(arguments: Sequence[str]) -> None:
    options, words = split_options(arguments)
    scope = options.get("scope") or os.environ.get("AFTERWORD_SCOPE") or None
    actor = options.get("actor") or os.environ.get("AFTERWORD_ACTOR") or options.get("client") or DEFAULT
    target = Target(options.get("store"), scope, actor, options.get("client"), options.get("capture"))
    with failures.noted("arguments", target):
        if words != ["hook"]:
            raise InvalidInput("expected `afterword hook` and its options, as `afterword hook --help` lists them")
        respond(target)


def respond(target: Target) -> None:
    """Reads an event from stdin, and prints the reply if there is one."""
    if os.environ.get("AFTERWORD_HOOKS") == "off":  # as it is when we ourselves run the client
        return
    with failures.noted("input", target):
        event = Event(_within(_INPUT_SECONDS, lambda: sys.stdin.buffer.read()))
        if hook := target.agent.hooks.get(event.name):
            # If a later part fails or runs out of time, what is ready by then is still given.
            parts: list[Answer] = []
            with failures.noted(event.name, target) as causes:
                _within(hook.seconds, lambda: parts.extend(answer(hook.moment, event, target)))
            if causes and hook.moment in ("start", "subagent"):
                parts.append(Answer(notice=f"Afterword could not give the agent all of its memory: {causes[0]}"))
            if reply := event.reply(Answer.joined(parts), target.client):
                print(reply, flush=True)


def _within(seconds: int, work: Callable[[], _T]) -> _T:
    results: list[_T] = []
    errors: list[Exception] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if not results:
        raise errors[0] if errors else StoreError(f"gave up after {seconds} s")
    return results[0]
