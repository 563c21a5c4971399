"""The jobs that need a language model: finding people's rules, reading finished sessions, and wording patterns."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from afterword.ledger.errors import ModelError
from afterword.ledger.kinds.housekeeping import Extraction
from afterword.ledger.kinds.interpretations import Interpretation, Pattern
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import commands
from afterword.projections.write.transaction import Transaction
from afterword.retrieval.text.equivalence import claim_words
from afterword.workers.consolidation.derived import draw, is_spoken_for, name_of, resting_on
from afterword.workers.consolidation.patterns import PATTERNS
from afterword.workers.consolidation.transcript import Session, Turn, finished_sessions, is_quotable
from afterword.workers.extraction import prompts, rules
from afterword.workers.extraction.gate import Claim, examine, lenders, second_reading
from afterword.workers.extraction.held import EarlierResults, change_of, facts_held, named
from afterword.workers.extraction.model import BadReply, Declined, LanguageModel, TooLong, language_model
from afterword.workers.extraction.passages import Passage, dated_lines, held_lines, most_tokens, parts
from afterword.workers.extraction.proposals import Check, Proposal, UnreadTurns
from afterword.workers.extraction.settings import Settings
from afterword.workers.night.context import JobContext

_T = TypeVar("_T")
Tally = Counter[str]
_Result = tuple[Interpretation, tuple[int, ...]]  # with the positions that lent it words

_PASSING = ("stated", "doubtful")


def read_turns(night: JobContext) -> None:
    again = night.view.entries(rules.to_read_again(night.view, night.cursor)).values()
    touched = (*again, *night.due(), *night.new())
    turns = rules.unread(night.view, {one.position: one for one in touched if rules.is_users_turn(one)}.values())
    sessions: dict[str | None, list[Entry]] = {}
    for turn in turns:
        sessions.setdefault(turn.event.session, []).append(turn)
    waiting = (([one.position for one in said], said) for said in sessions.values())
    _work_through(night, waiting, _read_turns, "Sessions")


def read_sessions(night: JobContext) -> None:
    waiting = (([one.last.position], one) for one in finished_sessions(night) if _unread(night, one))
    _work_through(night, waiting, _read_session, "Sessions")


def word_patterns(night: JobContext) -> None:
    waiting = {one.position: one for one in (*night.due(), *night.new()) if _needs_wording(night, one)}
    _work_through(night, (([position], one) for position, one in waiting.items()), _word_pattern, "Patterns")


def _work_through(
    night: JobContext,
    waiting: Iterable[tuple[list[int], _T]],
    work: Callable[[JobContext, LanguageModel, _T, Tally], None],
    what: str,
) -> None:
    """What fails stays queued, by reminders that are due at once."""
    settings = Settings.from_environment()
    if night.dry_run:
        if count := sum(1 for _ in waiting):
            night.note(f"{what} that would be sent to the language model: {count}.")
        return
    tally: Tally = Counter()
    queued, failure = 0, None
    with language_model(settings) as model:
        for positions, item in waiting:
            try:
                if failure and not isinstance(failure, BadReply):
                    raise failure  # the model is out of reach, and asking again would only hold up the night
                work(night, model, item, tally)
            except ModelError as error:
                for position in positions:
                    night.remind(position, night.now)
                queued, failure = queued + 1, error
    if tally:
        night.note(f"Proposals: {', '.join(f'{count} {fate}' for fate, count in tally.most_common())}.")
    if failure:
        night.error = f"{failure}. {what} still queued: {queued}"


def _read_turns(night: JobContext, model: LanguageModel, turns: list[Entry], tally: Tally) -> None:
    def ask(tokens: int) -> UnreadTurns:
        view = night.scope.view()
        return rules.request(view, rules.unread(view, view.entries(one.position for one in turns).values()), tokens)

    for request, proposals in rules.readings(model, ask):
        keep = partial(rules.keep, author=night.author, turns=request.turns, proposals=proposals)
        if not (kept := night.write(keep, "A language model read what a person said.")):
            return
        tally += kept.fates


def _unread(night: JobContext, session: Session) -> list[Entry]:
    passes = night.view.select(kinds=["extraction"], session_token=session.token)
    read = {position for one in passes if one.event.method == night.method for position in one.event.inputs}
    return [one for one in session.observations() if one.position not in read and Turn.of(one).role != "system"]


def _read_session(night: JobContext, model: LanguageModel, session: Session, tally: Tally) -> None:
    def cut(passages: Iterable[Passage]) -> list[list[Passage]]:
        return list(parts(list(passages), model.room(prompts.FOR_A_SESSION) * 3 // 4))  # the rest is for `held`

    earlier = EarlierResults(night.scope.view(), session.token, night.method)
    waiting = deque(cut(map(Passage.of, _unread(night, session))))
    while waiting:
        view = night.scope.view()  # with what has been extracted tonight
        part = waiting.popleft()
        standing = view.entries(passage.entry.position for passage in part)
        if not (part := [passage for passage in part if is_quotable(standing[passage.entry.position])]):
            continue
        held, said = facts_held(view, part, night.method), "\n".join(dated_lines(part))
        material = "\n".join([*held_lines(held, model.room(prompts.FOR_A_SESSION) - most_tokens(said)), said])
        fates: Tally = Counter()
        try:
            proposals = model.propose(prompts.FOR_A_SESSION, material, Proposal)
        except TooLong:
            if not model.make_do_with_less(prompts.FOR_A_SESSION, material):
                raise
            waiting = deque(cut(passage for rest in (part, *waiting) for passage in rest))
            continue
        except Declined:
            proposals, fates["declined by the model"] = [], 1
        checked = _gated(model, proposals, part, held, fates)
        contents = _contents(view, checked, part, held, earlier, fates)
        read = tuple(passage.entry.position for passage in part if passage.is_last)
        account = Extraction(session=part[0].entry.payload["session"], proposals=dict(fates))
        stamp = {"method": night.method, "read": view.position}
        if not night.write(partial(_append, contents, account, read, stamp), "A language model read the session."):
            return
        tally += fates


def _gated(
    model: LanguageModel,
    proposals: Sequence[Proposal | None],
    passages: Sequence[Passage],
    held: Sequence[Entry],
    fates: Tally,
) -> list[tuple[Claim, Check]]:
    """Those that are stated or doubtful. The fates of the others are counted."""
    claims = []
    seen = {(one.kind, claim_words(one.payload["text"])) for one in held}
    for proposal in proposals:
        changed = named(proposal.replaces, held) if proposal else None
        found = examine(proposal, passages, changed.payload["text"] if changed else "") if proposal else "malformed"
        if proposal is None or isinstance(found, str):
            fates[f"rejected ({found})"] += 1
        elif (said := (proposal.kind, claim_words(proposal.text))) in seen and not changed:
            fates["repeated"] += 1
        else:
            seen.add(said)
            claims.append(Claim(proposal, found))
    checked = list(zip(claims, second_reading(model, claims, passages), strict=True))
    fates.update(f"rejected ({check.verdict})" for _, check in checked if check.verdict not in _PASSING)
    return [(claim, check) for claim, check in checked if check.verdict in _PASSING]


def _contents(
    view: View,
    checked: Sequence[tuple[Claim, Check]],
    passages: Sequence[Passage],
    held: Sequence[Entry],
    earlier: EarlierResults,
    fates: Tally,
) -> list[_Result]:
    contents = []
    unchanged = list(held)
    for claim, check in checked:
        proposal, counterpart = claim.proposal, earlier.counterpart(claim)
        if counterpart in earlier.spoken_for:
            fates["already dealt with"] += 1
            continue
        links: dict[str, Any] = {}
        if check.replaces is not False and (changed := named(proposal.replaces, unchanged)):
            unchanged.remove(changed)
            links = change_of(view, changed, claim) if check.replaces else {"contradicts": [changed.id]}
        if counterpart:
            links["supersedes"] = [*links.get("supersedes", ()), counterpart.id]
        is_doubted = check.finding == "doubtful" or bool(proposal.valid_until and not proposal.end)
        evidence = [quote.passage.entry for quote in claim.quotes]
        fields = {**resting_on(evidence), **links, "session": evidence[0].payload["session"]}
        meta = {"quotes": [quote.text for quote in claim.quotes]}
        lent = lenders(claim, passages, named(proposal.replaces, held))
        contents.append((proposal.content(**fields, suggested=is_doubted, meta=meta), lent))
        fates["suggested" if is_doubted else "kept"] += 1
    return contents


def _append(
    contents: Sequence[_Result],
    account: Extraction,
    read: tuple[int, ...],
    stamp: dict[str, Any],
    tx: Transaction,
) -> Entry:
    for content, lent in contents:
        commands.record(tx, JobContext.author, content, inputs=lent, **stamp)
    return tx.append(JobContext.author, account, inputs=read, **stamp)


def _needs_wording(night: JobContext, entry: Entry) -> bool:
    """A pattern whose episodes, in several domains, each put it differently."""
    if entry.kind != "pattern" or entry.status != "provisional" or entry.event.method in (None, night.method):
        return False
    meta = entry.payload["meta"]
    return (
        meta.get("found_by") == PATTERNS.method
        and len(entry.payload.get("domains", ())) > 1
        and len(meta["quotes"]) > 1
        and not is_spoken_for(night.view, entry)
    )


def _word_pattern(night: JobContext, model: LanguageModel, entry: Entry, tally: Tally) -> None:
    passages = [Passage(entry, "episode", quote) for quote in entry.payload["meta"]["quotes"]]
    try:
        proposals = model.propose(prompts.FOR_A_PATTERN, "\n".join(one.line for one in passages), Proposal)
    except Declined:
        proposals, tally["declined by the model"] = [], tally["declined by the model"] + 1
    as_patterns = [Proposal(kind="pattern", text=one.text, quotes=one.quotes) for one in proposals[:1] if one]
    for claim, check in _gated(model, as_patterns, passages, (), tally):
        if check.finding == "doubtful":  # the pattern stands as it is
            tally["rejected (doubtful)"] += 1
            continue
        evidence = night.view.entries(entry.event.evidence).values()
        worded = Pattern(**entry.payload | resting_on(list(evidence)) | {"text": claim.proposal.text})
        why = "A language model put it in general words."
        draw(night, name_of(entry), worded, why=why, outdates=lambda _earlier: True, about=entry.event.about)
        tally["kept"] += 1
