"""Finding rules with no language model. Few can be told by their English wording, so most are only suggested."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from afterword.ledger.kinds.responses import Defeater
from afterword.projections.state import Entry
from afterword.projections.view import View
from afterword.projections.write import commands
from afterword.projections.write.transaction import Author, Transaction
from afterword.retrieval.text.imperatives import HENCEFORTH, ORDER, differ_in_one_thing, is_order, same_order
from afterword.retrieval.text.sentences import quotable_sentences, with_its_retraction
from afterword.retrieval.text.shell import acting_part
from afterword.retrieval.text.specificity import particulars
from afterword.retrieval.text.terms import terms
from afterword.retrieval.text.vocabulary import DO_NOT, negation
from afterword.workers.consolidation.transcript import Turn, latest_reply
from afterword.workers.extraction import rules
from afterword.workers.extraction.passages import Passage
from afterword.workers.extraction.proposals import RuleProposal
from afterword.workers.night.context import Job, JobContext

_BESIDE_A_RULE = 3  # words, such as "No, wait."
_MOST_SENTENCES = 5  # a longer turn is a brief or a paste, whose "always" is about the thing to be built

_cue = partial(re.compile, flags=re.IGNORECASE)
_LEAD = r"(?:(?:no|nope|ok|okay|wait|stop|hey|please|and|but|so|just|also)\b\W*)*"
# After more words than these, "don't ..." only qualifies the task that the sentence began with.
_CLAUSE = rf"^(?:(?:\S+ ){{0,6}}?\S*?(?:[,;:—–] *| - ))?{_LEAD}"
# What an agent does, as against what the program that it writes does.
_WORK = (
    r"(?:use|run|edit|touch|ask|commit|push|force.push|merge|rebase|amend|squash|stash|install|deploy|mock|test"
    r"|lint|format|reply|respond|answer|call me)"
)

_PAST = r"\w+ed|heard|seen|been|had|was|did|done|ate|eaten|drank|went|saw|got|knew|met|felt|said|thought|took"

_COMMAND = rf"{_LEAD}(?:(?:I want you to|you (?:should|must)) )?(?:always|never|{DO_NOT}|{ORDER}) "

_ANNOUNCED = _cue(
    rf"^{_LEAD}(?:(?:remember(?: this| for (?:next time|the future))?|for future reference|(?:new|standing) rules?)"
    rf"(?: *:| [-–—] )|rule *:(?= *(?:no |{_COMMAND}))|{HENCEFORTH}:$) *"
)
_FOR_GOOD = _cue(
    rf"{_CLAUSE}{HENCEFORTH},? (?:(?:when(?:ever)?|if|before|after) [^,]+, )?{_COMMAND}"
    rf"|^{_COMMAND}.*\bfrom now on\b|^{_LEAD}remember to (?:always|never) "
)
_WITHOUT_EXCEPTION = _cue(
    rf"^{_LEAD}(?:always|never|{DO_NOT} ever) {_WORK}\b(?! into\b)"
    rf"|^no\W+never (?!(?:mind|in|at|once|again|{_PAST})\b)\w"
)
_NO_MORE = _cue(r"\b(?:any ?more|no longer|from now on|stop \w+ing)\b")
_LIKELY = _cue(
    rf"{_CLAUSE}(?:(?:{DO_NOT}|never) (?!worry|know|think|see|mind|care|bother|have|need|get|run into|\w+ed\b)\w"
    rf"|always (?!the\b|an?\b|\w+s\b)\w|stop \w+ing\b|prefer \w|remember (?!me\b|wh|how\b)\w|next time\b"
    rf"|{_WORK}\b.*\b(?:instead|rather than|not) ?)"
    rf"|(?:^|[,;:—–] *| - ){_LEAD}we (?:only|always|never|use|{DO_NOT} {_WORK})\b"
    r"|\b(?:(?:from now on|going forward)(?!,? it\b)|I(?:'d| would) (?:rather|prefer) (?:you|we)|(?:told|asked) you"
    r"|(?:you|we) (?:should|must)(?: always| never)|you (?:should|must)(?:n't| not))\b"
)
_FOR_NOW = _cue(r"\b(?:yet|for now|right now|this (?:time|chat|conversation)|today|for the moment)\b|\?\W*$")
_A_HOLD = _cue(rf"{DO_NOT} \w+ anything\b")
_OF_THEMSELVES = _cue(r"\bmy\b|\bcall me\b|^I\b(?!.*\b(?:you|we)\b)")
_POINTS = _cue(r"\b(?:it|th(?:at|is|ose|ese|em))\b")
_THE_PROJECT = _cue(r"\b(?:in|for|on) this (?:repo\w*|project|code ?base|team|machine)")
_IN_QUOTES = re.compile(r""""[^"]*"|“[^“”]*”|„[^“”]*[“”]|«[^«»]*»|(?<!\S)['‘]\S.*?['’](?!\w)""")
_ATTRIBUTES = _cue(r"(?<!\bI )(?<!\bwe )(?<!\bI've )(?<!\byou )\b(?:says|said|wrote|told (?:me|us)|according to)\b")
_INTRODUCES = _cue(r":(?!\S)|\b(?:this|these|following|below)\W*$")
# After these, an order is part of a game, or of a text that the agent is to write.
_MAKE_BELIEVE = _cue(
    r"\b(?:let'?s play|play a game|pretend|role.?play|imagine|act as|^you are an?)\b"
    r"|^(?:\w+ ){0,3}(?:write|draft|compose) (?:me )?an? (?:\w+ )?(?:prompt|story|poem|script|letter|email|post)\b"
)
_DENIAL = _cue(rf"{negation('stop', 'instead')}|\bover\b")
_CUE_TERMS = frozenset(terms("no nope ever stop wait anymore longer instead rather prefer using told done"))


class Found(NamedTuple):
    passage: Passage
    proposal: RuleProposal
    trigger: str | None


def likely_rules(view: View, entries: Iterable[Entry]) -> list[Found]:
    """In those turns that no model has read, and that nothing has been drawn from."""
    worded = {one.position: one for one in entries if rules.is_users_turn(one) and _cued(Turn.of(one).typed)}
    return [
        _found(view, entry, sentence, is_sure)
        for entry in rules.unread(view, worded.values())
        if not rules.drawn_from(view, entry)
        for sentence, is_sure in _cued(Turn.of(entry).typed)
    ]


def outright_rules(view: View, entries: Iterable[Entry]) -> list[Found]:
    """From turns that do nothing but give a rule or end one. Beside a task, an order may be for that task alone."""
    found = likely_rules(view, entries)
    held = [one.payload["text"] for one in rules.rules_held(view) if one.is_rule] if found else []
    outright = []
    for _, together in groupby(found, lambda one: one.passage.entry.position):
        own = list(together)
        beside = len(own[0].passage.text.split()) - sum(len(one.proposal.quotes[0].split()) for one in own)
        is_sure = any(one.proposal.sure or any(_opposes(one.proposal.text, rule) for rule in held) for one in own)
        outright += own if is_sure and beside <= _BESIDE_A_RULE else []
    return outright


def keep_quoted(tx: Transaction, author: Author, found: Sequence[Found]) -> rules.Kept:
    kept = rules.Kept()
    for passage, proposal, trigger in found:
        if not rules.is_users_turn(tx.entries.get(passage.entry.position)):
            continue  # it was corrected or erased meanwhile
        held, before = rules.rules_held(tx.view()), len(kept.written)
        if opposed := [one for one in held if _opposes(proposal.text, one.payload["text"])]:
            is_sure = proposal.sure or bool(_NO_MORE.search(proposal.text))
            proposal = proposal.model_copy(update={"replaces": opposed[0].payload["text"], "sure": is_sure})
        rival = None if opposed else _rival(proposal.text, passage.entry, held)
        mark: rules.Mark | None = "rival" if rival else "fact" if _is_a_fact(proposal) else None
        rules.keep_one(tx, author, proposal, [passage], QUOTED_RULES.method, kept, trigger, mark)
        for rule in kept.written[before:]:
            if rival and rule.is_rule:  # words cannot tell a change from an addition, so a person is asked
                doubt = Defeater(text=f"The later rule {rule.id} differs in one word, and may replace it.")
                commands.respond(tx, author, rival, doubt, method=QUOTED_RULES.method)
    return kept


def _rival(text: str, turn: Entry, held: Sequence[Entry]) -> Entry | None:
    """The latest earlier rule that differs in one word, unless this very rule was given after it."""
    for rule in reversed([one for one in held if one.is_rule and one.event.at <= turn.event.at]):
        if same_order(text, rule.payload["text"]):
            break
        if differ_in_one_thing(text, rule.payload["text"]):
            return rule
    return None


def _is_a_fact(proposal: RuleProposal) -> bool:
    return bool(_ANNOUNCED.match(proposal.quotes[0])) and not is_order(proposal.text)


def _cued(typed: str) -> list[tuple[str, bool]]:
    """The sentences that seem to give a rule, each with whether it unmistakably does."""
    masked = _IN_QUOTES.sub(lambda said: said[0].replace(" ", "\0"), typed)
    sentences = quotable_sentences(masked)
    plain = [one.replace("’", "'") for one in sentences]
    if plain and _ANNOUNCED.fullmatch(plain[0]):  # it heads a list
        items = [one for one in sentences[1:] if re.search(rf"(?m)^\s*(?:[-*•]|\d+[.)]) +{re.escape(one)}", masked)]
        return [(one.replace("\0", " "), not _FOR_NOW.search(one)) for one in items]
    found: list[tuple[str, bool]] = []
    for index, one in enumerate(sentences):
        if (is_sure := _reading(plain, index, masked)) is not None:
            sentence = one.replace("\0", " ")
            # "Don't use tabs. Always use spaces." is one rule, but two that each stand alone are two.
            if found and not found[-1][1] and f"{found[-1][0]} {sentence}" in typed:
                sentence = f"{found.pop()[0]} {sentence}"
            found.append((sentence, is_sure))
    return found


def _reading(sentences: Sequence[str], index: int, turn: str) -> bool | None:
    """True if that sentence unmistakably gives a rule, False if it seems to, and otherwise None."""
    said, is_brief = sentences[index], len(sentences) <= _MOST_SENTENCES
    announced, is_for_good = _ANNOUNCED.match(said), bool(_FOR_GOOD.match(said))
    if said.count('"') % 2 or said.endswith(("?", ":")) or not (is_brief or index in (0, len(sentences) - 1)):
        return None
    if announced:
        if re.fullmatch(r"[!-~]*", said[announced.end() :]):  # one word is a setting's value
            return None
        is_sure = not _FOR_NOW.search(said)
    elif _FOR_NOW.search(said) or not (is_for_good or (is_brief and not _A_HOLD.search(said))):
        return None
    elif is_for_good or _WITHOUT_EXCEPTION.match(said):
        is_for_the_work_in_hand = not is_for_good and re.search(r"(?i)\bthis\b", _THE_PROJECT.sub("", said))
        is_sure = _stands_alone(said) and not is_for_the_work_in_hand
    elif _LIKELY.search(said):
        is_sure = False
    else:
        return None
    others = [*sentences[:index], *sentences[index + 1 :], "" if announced else said.partition(":")[0]]
    if any(map(_ATTRIBUTES.search, others)):
        return False if announced or is_for_good else None
    end = turn.replace("’", "'").find(said) + len(said)
    is_meant = with_its_retraction(turn, end) == end and not any(map(_MAKE_BELIEVE.search, sentences[:index]))
    return is_sure and is_meant and not _may_be_pasted(sentences, index, turn)


def _may_be_pasted(sentences: Sequence[str], index: int, turn: str) -> bool:
    """Whether something leads up to that sentence, or other lines that give no rule stand on both sides of it."""
    leads_up = any(_INTRODUCES.search(_ANNOUNCED.sub("", one)) for one in sentences[:index])
    lines = turn.replace("’", "'").splitlines()
    is_enclosed = not any(sentences[index] in one or _WITHOUT_EXCEPTION.match(one) for one in (lines[0], lines[-1]))
    lead = re.split(rf"(?i){HENCEFORTH}", sentences[index], maxsplit=1)
    return leads_up or is_enclosed or (len(lead) > 1 and ":" in _ANNOUNCED.sub("", lead[0]))


def _found(view: View, entry: Entry, sentence: str, is_sure: bool) -> Found:
    calls = [turn for turn in latest_reply(view, entry) if turn.refused or (turn.tool and not turn.only_reads)]
    named = [turn for turn in calls if _subject(sentence) & set(terms(turn.bare_command or turn.file))]
    text, call = _ANNOUNCED.sub("", sentence), named[-1] if named else None
    if calls and not (is_sure or _stands_alone(sentence)):
        # "Don't do that" means nothing without the action, and something else after each.
        call = max(reversed(calls), key=lambda turn: turn.refused)
        text = f"{_action(call)} was corrected: “{sentence}”"
    action, step = (_action(call), (call.entry,)) if call else ("", ())
    passage = Passage(entry, "user", Turn.of(entry).typed, before=action, step=step)
    proposal = RuleProposal(quotes=[sentence], text=text, sure=is_sure, personal=bool(_OF_THEMSELVES.search(text)))
    return Found(passage, proposal, action or None)


def _action(call: Turn) -> str:
    return Turn(call.entry, call.role, "", call.tool, acting_part(call.command), call.file).action


def _stands_alone(sentence: str) -> bool:
    first_clause = _THE_PROJECT.sub("", re.split(r"\b(?:because|since|or)\b|;", sentence)[0])
    return len(_subject(sentence)) >= (4 if _POINTS.search(first_clause) else 1)


def _subject(text: str) -> set[str]:
    return particulars(text) - _CUE_TERMS


def _opposes(new: str, old: str) -> bool:
    """Whether one denies just what the other asks for. To deny it only in some cases is to narrow it."""
    (asked, denied), (was_asked, was_denied) = _stances(new), _stances(old)
    return bool(
        denied and denied <= was_asked and not denied & asked and (denied == was_asked or _NO_MORE.search(new))
    ) or bool(asked and asked == was_denied - was_asked)


def _stances(text: str) -> tuple[set[str], set[str]]:
    asked: set[str] = set()
    denied: set[str] = set()
    for clause in re.split(r"[,;:] |\bbut\b", text.replace("’", "'")):
        before, *after = _DENIAL.split(clause)
        asked |= _subject(before)
        denied.update(*map(_subject, after))
    return asked, denied


def _quote_rules(night: JobContext) -> None:
    again = night.view.entries(rules.to_read_again(night.view, night.cursor)).values()
    if found := likely_rules(night.view, chain(again, night.new())):
        night.write(lambda tx: keep_quoted(tx, night.author, found), "The user's words give a rule, or seem to.")


QUOTED_RULES = Job("quoted-rules", 1, _quote_rules)
