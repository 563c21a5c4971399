"""Which sentences of a message a fact or a rule was drawn from. To retire it ends those, and not the rest."""

import re

from afterword.projections import lineage
from afterword.projections.records import text_of
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.text.sentences import sentences
from afterword.retrieval.text.terms import terms

_THIRD_PERSON = {"m": "is", "am": "is", "have": "has", "ve": "has"}


def shares_in(drawn: Entry, text: str) -> dict[str, float]:
    """For each sentence of the text that has any keywords: the share of them that the record has too."""
    words = set(terms(drawn.payload.get("quote") or text_of(drawn)))
    return {one.strip(): len(own & words) / len(own) for one in sentences(text) if (own := set(terms(one)))}


def retired_sentences(view: View, message: Entry, withdrawal: Entry) -> list[str] | None:
    """None if the withdrawal ends all that the message says, and empty if nothing tells which part it ends."""
    retired: dict[str, float] = {}
    for target in view.entries(withdrawal.event.about).values():
        for version in lineage.earlier(view.entry, target):
            if message.position in version.event.evidence or message.position in _said_again(view, version):
                shares = shares_in(version, text_of(message))
                best = max(shares.values(), default=0)
                retired |= {one: share for one, share in shares.items() if share == best > 0}
                if len(shares) < 2 or len(retired) == len(shares):
                    return None
                break  # a revision keeps the evidence, but its words are no longer the message's
    return list(retired)


def _said_again(view: View, record: Entry) -> list[int]:
    restatements = view.linked([record.position], "about", ["restatement"])[record.position]
    return [one.event.inputs[0] for one in view.entries(restatements).values()]


def denies(correction: Entry, drawn: Entry, message: Entry) -> bool:
    """Whether what was found wrong is just what the message says. Else it may be a misreading."""
    if (
        correction.kind != "correction"
        or correction.event.replacement
        or drawn.position not in correction.event.about
    ):
        return False
    speaker = str(message.payload.get("speaker", "user")).casefold()
    is_theirs = drawn.payload.get("subject", speaker).casefold() in (speaker, "user")
    return is_theirs and _as_a_fact(text_of(drawn)) in map(_as_a_fact, sentences(text_of(message)))


def _as_a_fact(sentence: str) -> list[str]:
    """Every word in its order, and the same for "I'm vegan" as for "Is vegan"."""
    said = re.sub(r"^\W*(?:i|(?:the )?user)\b", "", sentence.casefold())
    return [_THIRD_PERSON.get(word, word).removesuffix("s") for word in re.findall(r"\w+", said)]
