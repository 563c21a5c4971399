"""Which advice is offered with no query, in a briefing or a reminder. Light to import: hooks use it."""

from collections.abc import Callable

# What is disputed waits for a query that needs it, and then comes with its correction.
STATUSES = ("provisional", "supported", "limited", "inconclusive")


def is_offered(status: str, state: Callable[[str], int]) -> bool:
    """Sound, awake, and not known to do more harm than good. A model's own word counts half."""
    balance = state("helped") - state("harmed") + (state("self_helped") - state("self_harmed")) / 2
    return status in STATUSES and not state("dormant") and balance >= 0
