"""Which sentences of a message a fact or a rule was drawn from. To retire it ends those, and not the rest."""

from afterword.projections import lineage
from afterword.projections.records import text_of
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.retrieval.text.sentences import sentences
from afterword.retrieval.text.terms import terms


def shares_in(drawn: Entry, text: str) -> dict[str, float]:
    """For each sentence of the text that has any keywords: the share of them that the record has too."""
    words = set(terms(drawn.payload.get("quote") or text_of(drawn)))
    return {one.strip(): len(own & words) / len(own) for one in sentences(text) if (own := set(terms(one)))}


def retired_sentences(view: View, message: Entry, withdrawal: Entry) -> list[str] | None:
    """None if the withdrawal ends all that the message says, and empty if nothing tells which part it ends."""
    retired: dict[str, float] = {}
    for target in view.entries(withdrawal.event.about).values():
        for version in lineage.earlier(view.entry, target):
            if message.position in version.event.evidence:
                shares = shares_in(version, text_of(message))
                best = max(shares.values(), default=0)
                retired |= {one: share for one, share in shares.items() if share == best > 0}
                if len(shares) < 2 or len(retired) == len(shares):
                    return None
                break  # a revision keeps the evidence, but its words are no longer the message's
    return list(retired)


def denies(correction: Entry, drawn: Entry, message: Entry) -> bool:
    """Whether what was found wrong is just what the message says. Else it may be a misreading."""
    if (
        correction.kind != "correction"
        or correction.event.replacement
        or drawn.position not in correction.event.about
    ):
        return False
    claim = set(terms(text_of(drawn))) - {"user"}
    return bool(claim) and any(set(terms(one)) == claim for one in sentences(text_of(message)))
