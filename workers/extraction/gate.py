"""The checks that a proposal must pass: first those that code can be sure of, and then a second reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from afterword.projections.state import Entry
from afterword.retrieval.text.terms import is_identifier, terms
from afterword.retrieval.text.vocabulary import MONTH, is_person, quantities
from afterword.workers.extraction import prompts
from afterword.workers.extraction.model import BadReply, LanguageModel
from afterword.workers.extraction.passages import Passage, dated_lines, line, most_tokens
from afterword.workers.extraction.proposals import Check, Checks, Proposal, Quoted

Fault = Literal[
    "no quote",
    "invented quote",
    "number not quoted",
    "name not quoted",
    "too long",
    "from a tool",
    "only suggested",
]

_LONGEST = 2_000  # characters in any one text
# A model words any fact with these, and they give nothing away.
_FRAMING = terms(
    "user assistant agent tool wants prefers likes needs uses lives works plans says asks named called"
)
_TYPOGRAPHY = str.maketrans("’‘“”–—", "''\"\"--")
# A model is asked to work dates out, so they are left to the second reading.
_DATE = re.compile(
    rf"(?<!\d)(?:\d\d? {MONTH},? |{MONTH} \d\d?, )?(?:19|20)\d\d(?:-\d\d){{0,2}}(?!\d)", re.IGNORECASE
)


@dataclass(frozen=True)
class Quote:
    passage: Passage
    text: str

    @property
    def is_a_persons(self) -> bool:
        return is_person(self.passage.speaker)


@dataclass(frozen=True)
class Claim:
    """A proposal whose quotes were found."""

    proposal: Proposal
    quotes: Sequence[Quote]

    def line(self, number: int) -> str:
        stated = self.proposal.model_dump(include={"replaces", "valid_until"}, exclude_none=True)
        fields = {"kind": self.proposal.kind, "text": self.proposal.text, **self.proposal.details, **stated}
        return line(claim=number, **dict(sorted(fields.items())), quotes=[quote.text for quote in self.quotes])


def examine(proposal: Quoted, passages: Sequence[Passage], held: str = "") -> list[Quote] | Fault:
    """Its quotes as they were found, or why it is turned away. It may also name what `held` does."""
    if not proposal.quotes:
        return "no quote"
    located = [_locate(quote, passages) for quote in dict.fromkeys(proposal.quotes)]
    quotes = [quote for quote in located if quote]
    if len(quotes) < len(located):
        return "invented quote"
    return _unquoted(proposal, quotes, passages, held) or _misattributed(proposal, quotes) or quotes


def second_reading(model: LanguageModel, claims: Sequence[Claim], passages: Sequence[Passage]) -> list[Check]:
    """What the model makes of each claim when asked afresh. One that it does not answer for is doubtful."""
    if not claims:
        return []
    numbered = list(enumerate(claims, 1))
    material = "\n".join([*dated_lines(_excerpts(claims, passages)), *(one.line(n) for n, one in numbered)])
    if len(claims) > 1 and most_tokens(material) > model.room(prompts.FOR_A_CHECK):
        halves = claims[: len(claims) // 2], claims[len(claims) // 2 :]
        return [check for half in halves for check in second_reading(model, half, passages)]
    try:
        found = {one.claim: one for one in model.ask(prompts.FOR_A_CHECK, material, Checks).checks if one}
    except BadReply:
        found = {}
    return [found.get(number) or Check(claim=number, finding="doubtful") for number, _ in numbered]


def _excerpts(claims: Sequence[Claim], passages: Sequence[Passage]) -> list[Passage | None]:
    """What is quoted, with what it answers and what answers it."""
    quoted = {passages.index(quote.passage) for claim in claims for quote in claim.quotes}
    shown = {index + step for index in quoted for step in (-1, 0, 1)}
    return [one if index in shown else None for index, one in enumerate(passages) if {index, index - 1} & shown]


def _unquoted(proposal: Quoted, quotes: Sequence[Quote], passages: Sequence[Passage], held: str) -> Fault | None:
    """A number must be in a message that is quoted. A name may have been given earlier in the conversation."""
    numbers = quantities("\n".join([held, *(f"{one.passage.before}\n{one.passage.text}" for one in quotes)]))
    numbers |= {(value, "") for value, _ in numbers}
    known = set(terms("\n".join([held, *(f"{one.speaker}\n{one.before}\n{one.text}" for one in passages)])))
    for text in proposal.texts:
        if len(text) > _LONGEST:
            return "too long"
        if not quantities(_DATE.sub(" ", text)) <= numbers:
            return "number not quoted"
        if not _names(_DATE.sub(" ", text)) <= known:
            return "name not quoted"
    return None


def lenders(claim: Claim, passages: Sequence[Passage], changed: Entry | None) -> tuple[int, ...]:
    """Where the words that it does not quote came from, so that an erasure reaches it. The nearest has each."""
    quoted = [quote.passage for quote in claim.quotes]
    borrowed = set(terms("\n".join(claim.proposal.texts))).difference(_FRAMING, *map(_terms_of, quoted))
    near = quoted[0].entry.position
    others = sorted(passages, key=lambda one: (one.entry.position > near, abs(one.entry.position - near)))
    sources = [(one.entry, _terms_of(one)) for one in others]
    found = []
    for entry, words in [*sources, *([(changed, set(terms(changed.payload["text"])))] if changed else ())]:
        if borrowed & words:
            found.append(entry.position)
            borrowed -= words
    return tuple(dict.fromkeys(found))


def _terms_of(passage: Passage) -> set[str]:
    return set(terms(f"{passage.speaker}\n{passage.text}"))


def _names(text: str) -> set[str]:
    """The parts of identifiers and of what stands in backticks. A capital marks no name in many languages."""
    spelt = [term[1:] for term in terms(text) if is_identifier(term) and not term[1].isdigit()]
    # A slash may only stand for "or".
    code = " ".join([*(name for name in spelt if re.search(r"[_.:\d]", name)), *re.findall(r"`([^`]+)`", text)])
    return {term for term in terms(code) if not is_identifier(term)}


def _misattributed(proposal: Quoted, quotes: Sequence[Quote]) -> Fault | None:
    """A tool's output can show what is so. It cannot say what to do, or what the user wants."""
    kind = proposal.kind if isinstance(proposal, Proposal) else None
    is_a_wish = kind in ("decision", "preference")
    if all(quote.passage.speaker == "tool" for quote in quotes):
        return "from a tool" if is_a_wish or kind in ("lesson", "procedure") else None
    return "only suggested" if is_a_wish and not any(quote.is_a_persons for quote in quotes) else None


def _locate(quote: str, passages: Sequence[Passage]) -> Quote | None:
    """Spacing, letter case and the shape of quotation marks may differ. A person's words are preferred."""
    words = quote.translate(_TYPOGRAPHY).strip(' "').rstrip(".").split()
    if not words:
        return None
    # "30" is not in "300", nor "5" in "2.5" or "-5".
    body = r"\s+".join(map(re.escape, words))
    pattern = re.compile(rf"(?<![A-Za-z0-9_-])(?<!\d[.,]){body}(?![A-Za-z0-9_]|[.,]\d)\.?", re.IGNORECASE)
    matches = ((one, pattern.search(one.text.translate(_TYPOGRAPHY))) for one in passages)
    found = [Quote(one, one.text[match.start() : match.end()]) for one, match in matches if match]
    return max(found, key=lambda one: one.is_a_persons, default=None)
