"""Telling, by English grammar, a turn that says how things are from one that belongs to the task of its day."""

import re
from functools import partial

_LONGEST = 240  # characters; a longer turn is about more than one thing

_cue = partial(re.compile, flags=re.IGNORECASE)
_BY_THE_WAY = _cue(r"^(?:fyi|btw|by the way|note(?: that)?|for the record|(?:just )?so you know)\W+")
# It has a subject, where an order has none, or else it is put for all time.
_DECLARES = _cue(
    r"^\W*(?:no, )?(?:the|an?|our|my|there|all|every|each|always|never)\b|\b(?:is|are|has|must|we \w+)\b"
    r"|^\W*(?:\S+ ){1,3}[a-z]+[^\Wsiu]s (?:(?:on|in|at|to|with|from|under|the|an?|our|every)\b|(?-i:[A-Z`\d]))"
)
_ASKS = _cue(
    r"[?？؟]|\b(?:(?:can|will|shall) (?:you|we|i)|let['’]?s|please|question)\b"
    r"|^\s*[/!]|^\W*(?:(?:no|now|and|then)\W+)*(?:add|change|check|commit|create|delete|fix|implement|install|look"
    r"|have|make|merge|move|open|push|remove|rename|reply|respond|revert|review|run|show|try|update|write"
    r"|why|how|what|where|is|are|does)\b"
)
# A wish, a guess or a proposal, and nothing in it says what came of it.
_UNSETTLED = _cue(
    r"\b(?:[cw]ould|should|might|maybe|perhaps|ideally|wants?|need to|think|thought|believe|guess|figure|wonder\w*"
    r"|seems?|sure|consider\w*|idea|if|will)\b|['’](?:d|ll)\b|\.\.\.|…"
)
# These tie a turn to its conversation or its moment. A fault that was reported then has most likely been mended.
_PASSING = _cue(
    r"\b(?:these|those|still|again|just|now|yet|me|you|your|(?:is|are)(?:n['’]t| not) (?:\w+ly )?\w+ing|missing"
    r"|working on|fail(?:s|ed|ing)|bug|warning|expected|wrong|broken|the (?:issue|problem))\b"
    r"|\b(?:this|that) (?:branch|pr|change|commit|is)\b|^\W*(?:\d+|[a-z])[.)]"
    r"|^\W*(?:(?:ok|okay|yes|yeah|hm+|ah|so)\b|(?:\w+\W+)?(?:this|that|it|they|he|she|but|also)\b)"
)


def says_how_things_are(turn: str) -> bool:
    """In doubt it does not. Several lines are a log, a list or a paste."""
    text = _BY_THE_WAY.sub("", turn.strip())
    if len(text) > _LONGEST or "\n" in text:
        return False
    return bool(_DECLARES.search(text)) and not any(cue.search(text) for cue in (_ASKS, _UNSETTLED, _PASSING))
