"""Which of a record's words are searched: as keywords, and as passages to embed."""

import re
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple
from zlib import crc32

from afterword.projections.records import texts_in
from afterword.retrieval.index.manner import (
    MOST_STATEMENTS,
    OPENING,
    SHORT,
    asks,
    is_of_oneself,
    is_stance,
    may_leave_out_the_i,
    statement_in,
    tells_of_an_end,
)
from afterword.retrieval.text.authorship import own_voice_in
from afterword.retrieval.text.sentences import LONGEST, passages, quotable_sentences
from afterword.retrieval.text.vocabulary import is_person, role_of

# A cue says when a record should come to mind, so it is matched both alone and with the text.
_CUES = ("trigger", "task")
_MOST_REMARKS = 3
_LONG = 600  # characters: more than one passage
_DETAILS = (
    *("reasoning", "rationale", "rejected", "steps", "effect", "because"),
    *("worked", "failed", "root_cause", "lessons", "target", "domains"),
)
_BESIDE_THE_TEXT = frozenset((*_CUES, *_DETAILS))
_QUOTATION = re.compile(r'"[^"]*"|“[^”]*”')


class Sentences(NamedTuple):
    """Those of a message that get a vector of their own, since a passage blurs what one sentence says."""

    statements: list[str]  # what a person says of themselves, with the stances last
    stances: int
    embedded: list[str]  # ends with the statements, unless the one statement is the whole text
    relays: bool = False  # it holds somebody else's words too


def passages_of(payload: Mapping[str, Any]) -> list[str]:
    """What is embedded, before its `sentences_of`. The first passage stands for the record as a whole."""
    text, cue, details = _parts(payload)
    found = [*passages(f"{cue}\n{text}"), *passages(cue)] if cue else passages(text)
    return [*found, *passages(details)] if details else found


def sentences_of(payload: Mapping[str, Any]) -> Sentences:
    text, speaker = payload.get("text", "").strip(), payload.get("speaker")
    # With no speaker, the "I" of a long document or of a quotation is anyone.
    is_own = is_person(speaker) if speaker else len(text) <= LONGEST and _has_own_i(text)
    if not is_own and (speaker or ("\n" not in text and len(text) <= _LONG)):
        return Sentences([], 0, [])
    ends = text if len(text) <= 2 * OPENING else f"{text[:OPENING]}\n{text[-OPENING:]}"
    every = quotable_sentences(ends)
    voiced = own_voice_in(payload).strip() if speaker else text
    told: Iterator[str | None] = map(statement_in, every if speaker else filter(_has_own_i, every))
    if speaker and may_leave_out_the_i(ends):
        told = (None if asks(one) else one for one in every)
    if speaker and len(every) > 2:  # "Miso died on Tuesday" has no "I", and would be lost among the rest
        told = (said or (one if tells_of_an_end(one) else None) for said, one in zip(told, every, strict=True))
    own = dict.fromkeys(one for one in told if one and (voiced == text or one in voiced)) if is_own else {}
    stances = [one for one in own if is_stance(one)][:MOST_STATEMENTS]
    statements = [*(one for one in own if one not in stances), *stances][-MOST_STATEMENTS:]
    # The point of a text often comes last, after a header or a long account.
    is_layered = ((speaker or len(text) > _LONG) and len(every) > 3) or (len(every) > 1 and "\n" in text)
    closing = [one for one in every[-1:] if is_layered and one not in statements and len(one.split()) > 3]
    # People leave out the "I" from what matters most: "Wheelchair user. Any hotels in Rome?"
    has_remarks = speaker and len(every) > 1 and len(text) < SHORT and role_of(speaker) == "user"
    rest = [one for one in every if one not in own and one not in closing] if has_remarks else []
    remarks = [one for one in rest if " " in one and not asks(one)][:_MOST_REMARKS]
    embedded = [] if statements == [text] else [*remarks, *closing, *statements]
    return Sentences(statements, len(stances), embedded, relays=voiced != text)


def _has_own_i(text: str) -> bool:
    return is_of_oneself(_QUOTATION.sub(" ", text) if '"' in text or "“" in text else text)


def digests_of(kind: str, payload: Mapping[str, Any]) -> tuple[int, int]:
    """The first is the same for copies, and the second also for those that differ only in their numbers."""
    text = payload.get("text", "").casefold().rstrip(".! ")
    said = f"{kind} {payload.get('speaker')} {payload.get('subject')} {text}"
    wording = b" ".join(said.encode().split())
    return int.from_bytes(blake2b(wording, digest_size=8).digest()), crc32(wording.translate(None, b"0123456789"))


def searched_text(payload: Mapping[str, Any]) -> str:
    """What keywords are taken from."""
    meta = payload.get("meta", ())
    labels = texts_in([meta.get("title"), meta.get("tags")]) if "title" in meta or "tags" in meta else ()
    return "\n".join(filter(None, (*_parts(payload), payload.get("subject"), *labels)))


def _parts(payload: Mapping[str, Any]) -> tuple[str, str, str]:
    text = payload.get("text", "")
    if _BESIDE_THE_TEXT.isdisjoint(payload):
        return text, "", ""
    cue = "\n".join(payload[name] for name in _CUES if payload.get(name) and payload[name] != text)
    details = "\n".join(texts_in(payload[name] for name in _DETAILS if name in payload))
    return text, cue, details
