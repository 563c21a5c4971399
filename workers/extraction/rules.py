"""Drawing rules from what people say: what a model is shown of their turns, and what becomes of its proposals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from itertools import islice
from typing import Any, Literal

from afterword.ledger.errors import InvalidInput
from afterword.ledger.kinds.fields import Ref
from afterword.ledger.kinds.housekeeping import Extraction
from afterword.ledger.kinds.interpretations import Lesson
from afterword.ledger.kinds.responses import Defeater
from afterword.ledger.times import from_micros
from afterword.projections.lineage import REGISTER
from afterword.projections.records import wording
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import commands, pinning
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.profile.expiry import Expiry, expiry_of, is_only_about_then
from afterword.retrieval.text.imperatives import same_order
from afterword.retrieval.text.sentences import excerpt
from afterword.retrieval.text.terms import terms
from afterword.workers.consolidation.derived import is_spoken_for
from afterword.workers.consolidation.transcript import Turn, is_quotable, latest_reply
from afterword.workers.extraction import prompts
from afterword.workers.extraction.gate import Quote, examine
from afterword.workers.extraction.held import named, nearest_first
from afterword.workers.extraction.model import Declined, LanguageModel, TooLong
from afterword.workers.extraction.passages import Passage, held_lines, line, most_tokens
from afterword.workers.extraction.proposals import MOST_TURNS, RuleProposal, UnreadTurns
from afterword.workers.night.context import JobContext

# It names no model, since reading the same turns again would spend a person's quota for little.
BY_A_MODEL = "capture/1"

Mark = Literal["fact", "rival"]

_STEP_LENGTH = 240  # characters
# "On Friday" and "in an hour" may be meant of every week and every task, so they end no rule.
_ONCE = re.compile(r"(?i)until|till|tomorrow|tonight|(?:the )?day after|this|next|for the next|the rest")
# Nor does a time that recurs, or that is only spoken of: "next week's", "defaults to this month", "after tomorrow".
_NOT_AN_END = r"(?i)\b(?:each|weekly|monthly|after {0}|(?:to|before|than|of) {0})\b|{0}['’]s"
_LAST_ZONE = timezone(timedelta(hours=-12))  # a turn does not say where its day ends


@dataclass
class Kept:
    written: list[Entry] = field(default_factory=list)
    restated: list[Entry] = field(default_factory=list)
    fates: Counter[str] = field(default_factory=Counter)


def is_users_turn(entry: Entry) -> bool:
    return entry.kind == "message" and is_quotable(entry) and bool(Turn.of(entry).typed)


def unread(view: View, entries: Iterable[Entry], *, trusted: bool = True) -> list[Entry]:
    """The user's turns among them that no model has read. An agent's word for that binds only other agents."""
    turns = list(filter(is_users_turn, entries))
    read: set[int] = set()
    again = to_read_again(view) if turns else {}
    start = min((one.position for one in turns), default=0)
    for token in {one.event.session for one in turns}:
        read |= _read_in(view.select(kinds=["extraction"], session_token=token, after=start), trusted, again)
    return [one for one in turns if one.position not in read]


def next_unread(view: View, session: str | None, client: str | None = None, *, trusted: bool) -> list[Entry]:
    """The first of them in a session, or in the whole scope: enough for one request."""
    read = _read_in(view.select(kinds=["extraction"], session=session), trusted, to_read_again(view))
    waiting = [one for one in view.positions(kinds=["message"], session=session) if one not in read]
    pages = (view.entries(waiting[start : start + MOST_TURNS]) for start in range(0, len(waiting), MOST_TURNS))
    turns = (one for page in pages for one in page.values() if is_users_turn(one))
    return list(islice((one for one in turns if client is None or _is_from(client, one)), MOST_TURNS))


def _is_from(client: str, turn: Entry) -> bool:
    origin = turn.payload.get("meta", {}).get("origin")
    return isinstance(origin, dict) and str(origin.get("format")).startswith(client)


def _read_in(passes: Iterable[Entry], trusted: bool, again: dict[int, Entry]) -> set[int]:
    events = (one.event for one in passes if one.event.method == BY_A_MODEL)
    binding = (event for event in events if not (trusted and event.self_reported))
    since = {turn: rule.state.erased or 0 for turn, rule in again.items()}
    return {turn for event in binding for turn in event.inputs if event.position > since.get(turn, 0)}


def to_read_again(view: View, after: int = 0) -> dict[int, Entry]:
    """The turns that restated a rule which was then erased along with another turn, each with that rule."""
    ever = view.entries(view.linked([REGISTER], "pinned")[REGISTER]).values()
    lost = {
        one.position: one
        for one in ever
        if (erasure := one.state.erased or 0) > after
        and not (one.state.withdrawn or one.state.successors)
        and any(turn.state.erased == erasure for turn in view.entries(one.event.evidence).values())
    }
    responses = (one for rule in view.linked(lost, "about").values() for one in view.entries(rule).values())
    said = sorted(responses, key=lambda one: one.position)
    unpinned = {one.event.about[0]: one.kind == "unpin" for one in said if one.kind in ("pin", "unpin")}
    restated = (one.event for one in said if one.kind == "restatement" and not unpinned.get(one.event.about[0]))
    return {event.inputs[0]: lost[event.about[0]] for event in restated}


def rules_held(view: View) -> list[Entry]:
    """Those in force, and those that wait for a person."""
    suggested = view.entries(view.linked([REGISTER], "suggested")[REGISTER]).values()
    return [*view.rules(), *(one for one in suggested if one.status == "suggested" and one.event.pinned)]


def request(view: View, turns: Sequence[Entry], tokens: int) -> UnreadTurns:
    """As many of the first turns as fit. A third of the room is kept for the rules, if they need it."""
    held = rules_held(view) if turns else []
    room = tokens - sum(map(most_tokens, held_lines(held, tokens // 3)))
    passages: list[Passage] = []
    lines: list[str] = []
    for number, entry in enumerate(turns[:MOST_TURNS], 1):
        passage = passage_of(view, entry)
        shown = line(turn=number, before=passage.before, said=_shortened(passage.text, tokens // 2))
        if passages and entry.event.session != passages[-1].entry.event.session:
            shown = f"{line(new_session=True)}\n{shown}"
        if passages and most_tokens(shown) > room:
            break
        room -= most_tokens(shown)
        passages.append(passage)
        lines.append(shown)
    shown_held = held_lines(nearest_first(held, passages), tokens - sum(map(most_tokens, lines)))
    return UnreadTurns(turns=tuple(one.entry.id for one in passages), material="\n".join([*shown_held, *lines]))


def readings(
    model: LanguageModel, next_request: Callable[[int], UnreadTurns]
) -> Iterator[tuple[UnreadTurns, list[RuleProposal]]]:
    """Each request with the model's proposals. The caller keeps those before it takes the next."""
    while (asked := next_request(model.room(prompts.FOR_RULES))).turns:
        try:
            proposals = model.propose(prompts.FOR_RULES, asked.material, RuleProposal)
            yield asked, list(filter(None, proposals))[:MOST_TURNS]
        except TooLong:
            if not model.make_do_with_less(prompts.FOR_RULES, asked.material):
                raise
        except Declined:
            yield asked, []


def passage_of(view: View, entry: Entry) -> Passage:
    """What the person typed, with the end of what the agent last said, and the call that it ended on."""
    reply = latest_reply(view, entry)
    spoken = [turn for turn in reply if turn.is_speech][-1:]
    calls = [turn for turn in reply[-1:] if turn.tool]
    speeches = (" ".join(turn.text.split()) for turn in spoken)
    steps = [text if len(text) <= _STEP_LENGTH else f"…{text[-_STEP_LENGTH:]}" for text in speeches]
    steps += [f"[{excerpt(one.action, _STEP_LENGTH // 2)}{', refused' if one.refused else ''}]" for one in calls]
    step = tuple(turn.entry for turn in spoken + calls)
    return Passage(entry, "user", Turn.of(entry).typed, before=" ".join(steps), step=step)


def _shortened(text: str, tokens: int) -> str:
    """The middle of a very long turn is a paste, with the person's own words before it or after."""
    if (size := most_tokens(text)) <= tokens:
        return text
    each_end = len(text) * tokens // size // 2
    return f"{text[:each_end]} […] {text[-each_end:]}"


def keep(tx: Transaction, author: Author, turns: Sequence[Ref], proposals: Sequence[RuleProposal]) -> Kept:
    """Writes what a model proposed for these turns, and that it has read them."""
    if max(len(turns), len(proposals)) > MOST_TURNS:  # all of this happens under the write lock
        raise InvalidInput(f"give at most {MOST_TURNS} turns, and as many proposals")
    view, entries = tx.view(), [tx.find(turn) for turn in turns]
    # Some may have been erased since the request, or read by another process.
    waiting = {
        one.position: passage_of(view, one) for one in unread(view, entries, trusted=author.trusted_with_outcomes)
    }
    kept = Kept()
    for proposal in proposals:
        numbered = [
            waiting[one.position]
            for n, one in enumerate(entries, 1)
            if n == proposal.turn and one.position in waiting
        ]
        is_there = proposal.quotes and any(proposal.quotes[0] in one.text for one in numbered)
        keep_one(tx, author, proposal, numbered if is_there else list(waiting.values()), BY_A_MODEL, kept)
    sessions: dict[str | None, list[int]] = {}
    for position, passage in waiting.items():
        sessions.setdefault(passage.entry.payload.get("session"), []).append(position)
    for number, (session, read) in enumerate(sessions.items()):
        account = Extraction(session=session, proposals={} if number else dict(kept.fates))
        tx.append(
            author, account, inputs=tuple(read), method=BY_A_MODEL, self_reported=not author.trusted_with_outcomes
        )
    return kept


def keep_one(
    tx: Transaction,
    author: Author,
    proposal: RuleProposal,
    passages: Sequence[Passage],
    method: str,
    kept: Kept,
    trigger: str | None = None,
    mark: Mark | None = None,
) -> None:
    """A rule that has a `mark`, or that names a time, notes the day when it was said."""
    held = rules_held(tx.view())
    changed = named(proposal.replaces, held)
    # Its own text is not matched loosely, since one word more may be all that the person added.
    twins = (one for one in held if same_order(one.payload["text"], proposal.text))
    same = next(twins, None) or (None if changed else named(proposal.restates, held))
    quotes = examine(proposal, passages, "\n".join(one.payload["text"] for one in (changed, same) if one))
    if isinstance(quotes, str):
        kept.fates[f"rejected ({quotes})"] += 1
        return
    quote = max(quotes, key=lambda one: len(one.text))
    turn, start = quote.passage.entry, tx.position
    if not same and _was_ended(tx.view(), turn, proposal.text):
        kept.fates["already dealt with"] += 1
        return
    earlier = [one for one in (changed, same) if one]
    is_personal = proposal.personal or any(map(_is_personal, earlier))
    # A caller who may not rule shares the scope with a team.
    imposes = is_personal and (not author.may_rule or bool(changed and not _is_personal(changed)))
    may_be_pasted = turn.payload.get("meta", {}).get("may_be_pasted")  # some clients mark no paste
    is_sure = proposal.sure and not (imposes or may_be_pasted) and _is_in_their_words(proposal.text, quote, earlier)
    expiry = _expiry(proposal.text, said_at := from_micros(turn.event.at))
    # "Tomorrow" is another day by now, and a rule that is said again after its rival is the later of the two.
    is_renewed = same and (expiry or mark == "rival") and same.event.at <= turn.event.at
    if same and ((same.is_rule and not is_renewed) or not is_sure):
        if pinning.is_quoted(quote.text, turn):
            same = pinning.restate(tx, author, same, turn, quote.text, method=method)
        kept.restated += [same] if tx.position > start else []
        kept.fates["restated"] += 1
        return
    # A suggestion that is now said for sure gives way to the rule, which takes over what it was to replace.
    replaced = [one for one in held if one in earlier or (changed and _are_twins(one, changed))]
    replaced += [tx.entries.get(n) for one in replaced if not one.is_rule for n in one.event.replaces]
    # An exception for some days leaves the lasting rule in place, to hold again afterwards.
    excepted = [one for one in replaced if expiry and one.is_rule and one is not same]
    replaced = [one for one in replaced if one not in excepted]
    meta: dict[str, Any] = {"personal": is_personal, "rival": mark == "rival" or bool(excepted)}
    meta["said"] = (mark or expiry) and said_at.date().isoformat()
    lesson = Lesson(
        text=proposal.text,
        trigger=trigger,
        pinned=True,
        suggested=not is_sure,
        quote=quote.text,
        evidence=(*_borrowed_from(tx.view(), quote.passage, earlier, f"{proposal.text} {trigger or ''}"), turn.id),
        supersedes=tuple({one.id: None for one in replaced if one.is_current or one.status == "suggested"}),
        at=said_at,
        valid_until=expiry.end(_LAST_ZONE) if expiry and is_only_about_then(_for_now(proposal.text)) else None,
        **_circumstances(turn),
        meta={"quoted": "correction"} | {name: value for name, value in meta.items() if value},
    )
    entry = commands.record(tx, author, lesson, method=method)
    kept.written += [entry] if entry.position > start else []
    if entry.position > start and (lost := to_read_again(tx.view()).get(turn.position)) and lost.state.binding:
        doubt = Defeater(text="It was binding until an erasure took its first wording. Only a person can bind it.")
        commands.respond(tx, author, entry, doubt, method=method)
    kept.fates["already dealt with" if entry.position <= start else "pinned" if entry.is_rule else "suggested"] += 1


def _expiry(text: str, said: datetime) -> Expiry | None:
    """As of "Staging is frozen until Friday", and not of "Put next week's tasks first"."""
    expiry = expiry_of(_for_now(text), said)
    is_once = expiry and _ONCE.match(expiry.phrase) and not re.search(_NOT_AN_END.format(expiry.phrase), text)
    return expiry if is_once else None


def _for_now(text: str) -> str:
    """A statement with "never" has no end, but an order may have."""
    return re.sub(r"(?i)^never\b", "Don't", text)


def _is_personal(rule: Entry) -> bool:
    return bool(rule.payload.get("meta", {}).get("personal"))


def _are_twins(one: Entry, other: Entry) -> bool:
    return same_order(one.payload["text"], other.payload["text"])


def drawn_from(view: View, turn: Entry) -> list[Entry]:
    """The rules, suggestions and corrections that were quoted from a turn, whatever has become of them."""
    lessons = view.entries(view.linked([turn.position], "evidence", ["lesson"])[turn.position]).values()
    return [one for one in lessons if (one.event.method or "").startswith(("capture/", "quoted-"))]


def _was_ended(view: View, turn: Entry, text: str) -> bool:
    """Whether this rule, or one from this turn, has been taken back since the turn. Only a new turn revives it."""
    ever = view.entries(view.linked([REGISTER], "pinned")[REGISTER]).values()
    ended = [one for one in ever if not one.is_rule and one.body and one.since > turn.position]
    dismissed = (one for one in drawn_from(view, turn) if one.status in ("withdrawn", "erased"))
    return bool(named(text, ended)) or any(dismissed) or _was_ended_as_no_rule(view, turn, text)


def _was_ended_as_no_rule(view: View, turn: Entry, text: str) -> bool:
    """The night may have drawn the same before: from this turn, or once for several turns in the same words."""
    resting = view.entries(view.linked([turn.position], "evidence")[turn.position]).values()
    extracted = [one for one in resting if (one.event.method or "").startswith("extraction/")]
    if any(one.state.erased for one in extracted) or named(text, (one for one in extracted if one.state.withdrawn)):
        return True
    drawn = view.select(kinds=["lesson"], actor=JobContext.author.actor, until=from_micros(turn.event.at))
    changed = (one for one in drawn if one.event.method == "quoted-lessons/1" and one.since > turn.position)
    ended = (one for one in changed if not one.is_current or one.status == "disputed" or one.state.dormant)
    sources = view.entries(n for one in ended if is_spoken_for(view, one) for n in one.event.evidence).values()
    return any(one.body and wording(one.payload["text"]) == wording(turn.payload["text"]) for one in sources)


def _is_in_their_words(text: str, quote: Quote, earlier: Iterable[Entry]) -> bool:
    """A rule that owes almost all to the step before is the agent's, whatever the person answered."""
    theirs = set(terms(quote.passage.text))
    carried = {term for one in earlier if one.is_rule for term in terms(one.payload["text"])}
    words = set(terms(text)) - (carried - theirs)
    return len(words & theirs) * 4 >= len(words) > 0


def _borrowed_from(view: View, passage: Passage, earlier: Iterable[Entry], text: str) -> list[str]:
    """Where its other words came from, so that an erasure reaches them: older rules, or the step before."""
    borrowed = set(terms(text)).difference(terms(passage.text))
    merged = (one for one in earlier if borrowed.intersection(terms(one.payload["text"])))
    sources = [*view.entries(position for one in merged for position in one.event.evidence).values()]
    sources += passage.step if borrowed.intersection(terms(passage.before)) else ()
    return list({one.id: None for one in sources if one.is_current and one.id != passage.entry.id})


def _circumstances(turn: Entry) -> dict[str, Any]:
    return {name: turn.payload[name] for name in ("session", "subject") if name in turn.payload}
